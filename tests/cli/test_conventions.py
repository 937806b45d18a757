"""What people expect of any command: a version, short help, quiet, pipes and news of progress."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import linwise, stored, write_wisdom

import linwise as package
from linwise.core.effort import Effort
from linwise.ops.reading import read_problem
from linwise.planning.decider import Decider
from linwise.planning.settings import Settings
from linwise.workload import forecast

KEY = "inv(f64[3,3])"
QUICK = "--effort", "measure", "--backends", "cpp", "--wisdom", "w.json"


def piped(data, *arguments):
    command = [sys.executable, "-m", "linwise", *arguments]
    return subprocess.run(command, input=data, capture_output=True)


def test_version_and_short_help():
    assert linwise("--version").stdout == f"linwise {package.__version__}\n"
    assert "compile" in linwise("-h").stdout and "--workload" in linwise("tune", "-h").stdout


def test_quiet_leaves_only_what_went_wrong():
    for arguments in [("tune", KEY, *QUICK, "--quiet"), ("-q", "export", "copy.json", *QUICK[-2:])]:
        done = linwise(*arguments)
        assert done.stdout == done.stderr == ""
    assert KEY in stored("copy.json")
    done = linwise("check", KEY, "det(f64[2,2])", "-q", *QUICK[-2:], check=False)
    assert done.returncode == 1 and re.fullmatch(r"det\(f64\[2,2\]\): .*\n", done.stdout)


def test_wisdom_goes_through_pipes():
    write_wisdom("w.json", {KEY: {"numpy.inv": 1e-6}})
    exported = piped(b"", "export", "-", "--wisdom", "w.json").stdout
    done = piped(exported.decode().encode("utf-16"), "import", "-", "--wisdom", "other.json")
    assert b"1 of 1" in done.stdout and stored("other.json") == stored("w.json")
    assert b"standard input" in piped(b"{", "import", "-", "--wisdom", "other.json").stderr
    assert b"must be a file" in piped(b"", "show", "--wisdom", "-").stderr
    assert not Path("-").exists()
    linwise("export", "./-", "--wisdom", "w.json")
    assert KEY in stored("-")


@pytest.mark.parametrize("dash", [["-"], ["--workload", "-"]])
def test_a_workload_from_standard_input(dash):
    text = f"\ufeff{KEY}  # é\r\ndet(f64[2,2])\r\n".encode()
    outcomes = json.loads(piped(text, "tune", *dash, *QUICK, "--json").stdout)
    assert {outcome["problem"] for outcome in outcomes} == {KEY, "det(f64[2,2])"}
    assert b"standard input, line 2" in piped(b"\ninv(", "tune", *dash, *QUICK).stderr


def test_a_problem_and_a_script_from_standard_input():
    assert piped(f"{KEY}\n".encode(), "explain", "-").stdout.startswith(KEY.encode())
    script = b"import sys, numpy as np; np.linalg.inv(np.eye(3)); print(sys.argv)"
    done = piped(script, "run", "--profile", "--workload", "-", "-", "x")
    assert done.stdout.decode().startswith("['-', 'x']\ninv(f64[3,3]")


def test_tuning_gives_the_time_left_and_a_summary():
    linwise("tune", KEY, *QUICK)
    done = linwise("tune", "det(f64[9,9])", "det(f64[8,8])", KEY, *QUICK)
    first, second, _ = done.stderr.splitlines()
    assert first == "[1/3] det(f64[9,9])" and re.fullmatch(r"\[2/3\] \S+ \(.* left\)", second)
    summary = r"tuned 2 in .*; 1 known already; cpp serves 3; saved in .*w\.json"
    assert re.fullmatch(summary, done.stdout.splitlines()[-1])


def test_the_forecast_goes_by_the_pace_of_what_was_timed(monkeypatch):
    now = [0]
    monkeypatch.setattr(forecast.time, "monotonic", lambda: now[0])
    items = [read_problem(f"inv({x}[3,3])") for x in ("f32", "f64", "c64", "c128")]
    decider = Decider(Settings.resolve(":memory:")._replace(effort=Effort.PATIENT))
    outlook = forecast.Forecast(decider, items, passes=2, deadline=60)
    for item, moment, was_timed, left in zip(
        items,
        (0, 5, 40),
        (False, True, True),
        (None, pytest.approx(30, rel=0.01), 20),
        strict=False,
    ):
        outlook.begin(item)
        now[0] = moment
        outlook.note(item, was_timed)
        assert outlook.seconds_left() == left


def test_the_time_limit_names_what_it_left():
    linwise("tune", "inv(f64[9,9])", *QUICK)
    done = linwise("tune", "inv(f64[9,9])", KEY, *QUICK, "--time-limit", "1e-9", "-q")
    news, *names = done.stderr.splitlines()
    assert "out of time with 1 unfinished" in news and names == [f"  {KEY}"]


def test_forgetting_everything_keeps_the_old_file():
    write_wisdom("w.json", {KEY: {"numpy.inv": 1e-6}, "det(f64[2,2])": {"numpy.det": 1e-6}})
    assert "kept" not in linwise("forget", "det(f64[2,2])", "--wisdom", "w.json").stdout
    before = Path("w.json").read_bytes()
    said = linwise("forget", "--wisdom", "w.json").stdout
    assert "kept" not in linwise("forget", "--wisdom", "w.json").stdout
    (kept,) = Path.cwd().glob("w.json.forgotten-*")
    assert str(kept) in said and kept.read_bytes() == before and not stored("w.json")
