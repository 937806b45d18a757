"""Ranges of lengths and sizes, from the command line to a program under `wisdom_only`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import linwise, python, stored

from linwise import Planner, WisdomError, WisdomMiss, WisdomWarning
from linwise.planning.decider import Decider
from linwise.planning.settings import Settings
from linwise.timing.stopwatch import Stopwatch
from linwise.workload.reader import read_line
from linwise.workload.tuning import BulkTuner

LENGTHS = "inv(f32[k,5,5]) for k in range(1, 5001)"
SIZES = "solve(f64[n,n], f64[n]) for n in range(2, 121)"


def tune(*arguments):
    return linwise("tune", *arguments, "--effort", "measure", "--wisdom", "w.json").stdout


def check(*arguments):
    return linwise("check", *arguments, "--wisdom", "w.json", check=False)


def test_a_range_of_lengths_is_small_and_serves_every_member():
    assert check(LENGTHS).returncode == 1
    assert LENGTHS in tune(LENGTHS)
    assert Path("w.json").stat().st_size < 100_000 and check(LENGTHS).returncode == 0
    planner = Planner(wisdom="w.json", wisdom_only=True)
    stack = (np.eye(5) + np.random.default_rng(0).random((10_001, 5, 5)) / 9).astype(np.float32)
    expected = np.linalg.inv(stack)
    for length in range(1, 5001):
        inverses = planner.inv(stack[:length])
        assert len(inverses) == length and abs(inverses[-1] - expected[length - 1]).max() < 1e-5
    with pytest.raises(WisdomMiss):
        planner.inv(stack)
    assert "at k = 10001" in check(LENGTHS.replace("5001", "20001")).stdout

    assert "going by inv(f32[" in planner.explain("inv(f32[3,5,5])")
    assert "take a range" in linwise("explain", LENGTHS, check=False).stderr

    before = Path("w.json").read_bytes()
    assert json.loads(tune(LENGTHS, "--json"))[0]["source"] == "wisdom"
    assert Path("w.json").read_bytes() == before
    linwise("forget", LENGTHS.replace("(1,", "(10,"), "--wisdom", "w.json")
    assert check("inv(f32[3000,5,5])").returncode == 1
    assert check("inv(f32[3,5,5])").returncode == 0
    linwise("forget", LENGTHS, "--wisdom", "w.json")
    assert stored("w.json") == {}


def test_a_spell_of_noise_leaves_no_island_in_a_range(monkeypatch):
    def seconds(stopwatch, name, duration):
        key = stopwatch._tuning.key
        is_spoilt = key == "inv(f32[16,5,5])" and first.setdefault(key, stopwatch) is stopwatch
        return 2e-6 if "lanes" not in name else 4e-6 if is_spoilt else 1e-6

    first = {}
    monkeypatch.setattr(Stopwatch, "time", seconds)
    decider = Decider(Settings.resolve("w.json", backends=["cpp"], threads=1))
    (outcome,) = BulkTuner(decider, None).outcomes([*read_line(LENGTHS.replace("5001", "65"))])
    assert [stretch.candidate for stretch in outcome.stretches] == ["cpp.lanes(threads=1)"]
    assert 11 in outcome.stretches[0].timed


def test_a_family_of_sizes_serves_its_members_and_no_others():
    tune(SIZES)
    assert check(SIZES).returncode == 0 and len(stored("w.json")) < 50
    linwise("export", "out.json", "--wisdom", "w.json")
    planner = Planner(wisdom=":memory:", wisdom_only=True)
    planner.import_wisdom("out.json")
    for n in range(2, 121):
        a = np.eye(n) + 0.1
        np.testing.assert_allclose(a @ planner.solve(a, np.ones(n)), 1)
    with pytest.raises(WisdomMiss):
        planner.solve(np.eye(121), np.ones(121))


@pytest.mark.parametrize(
    ("bounds", "message"),
    [("5001, 1", r"reversed.*write range\(1, 5001\)"), ("7, 7", "empty"), ("1, 5001 x", "range")],
)
def test_a_bad_range_names_its_line(bounds, message):
    short = "inv(f32[k,5,5]) for k in range(1, 40)"
    bad = short.replace("1, 40", bounds)
    Path("load.txt").write_text(f"det(f64[2,2])\n\n{bad}\n")
    done = check("--workload", "load.txt")
    assert done.returncode == 2 and re.search(f"load.txt, line 3: .*{message}", done.stderr)

    tune(short)
    text = Path("w.json").read_text()
    line = text.count("\n", 0, text.index(short)) + 1
    Path("w.json").write_text(text.replace(short, bad))
    with pytest.raises(WisdomError, match=f"w.json, line {line} has a damaged range.*{message}"):
        Planner().import_wisdom("w.json")
    with pytest.warns(WisdomWarning, match=f"line {line}"):
        Planner(wisdom="w.json", wisdom_only=True).inv(np.eye(5, dtype=np.float32)[None])


def test_the_recorder_folds_lengths_and_sizes_across_processes():
    script = """
        import sys, numpy as np
        from linwise import planner
        first, last = map(int, sys.argv[1:])
        for k in range(first, last, 3):
            planner.inv(np.tile(np.eye(3), (k, 1, 1))), planner.det(np.eye(k))
        for n in (4, 9):
            planner.cholesky(np.eye(n)), planner.cholesky(np.tile(np.eye(2), (n, 1, 1)))
    """
    for bounds in ((20, 141), (100, 161)):
        python(script, *bounds, LINWISE_RECORD="load.txt", LINWISE_EFFORT="estimate")
    assert Path("load.txt").read_text().splitlines() == [
        "cholesky(f64[4,2,2]) * 2",
        "cholesky(f64[4,4]) * 2",
        "cholesky(f64[9,2,2]) * 2",
        "cholesky(f64[9,9]) * 2",
        "det(f64[n,n]) * 1 for n in range(20, 161)",
        "inv(f64[k,3,3]) * 1 for k in range(20, 161)",
    ]
    tune("--workload", "load.txt")
    python(script, 21, 160, LINWISE_WISDOM="w.json", LINWISE_WISDOM_ONLY="1")
