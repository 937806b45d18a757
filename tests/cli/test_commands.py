import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import linwise, python, record, stored, write_wisdom

KEY = "solve_triangular(f64[20,20], f64[20,1], lower=True)"


def as_json(*arguments):
    return json.loads(linwise(*arguments, "--json").stdout)


def test_tuned_exported_and_imported_wisdom_serves_without_timing():
    table = linwise("tune", KEY, "--backends", "cpp,scipy", "--wisdom", "made.json").stdout
    assert all(word in table for word in (KEY, "spread", "ratio", "scipy.trsv", "winner"))
    linwise("export", "shipped.json", "--wisdom", "made.json")
    assert "1 of 1 entries apply here" in linwise("import", "shipped.json").stdout
    script = """
        import sys, numpy as np, linwise
        planner = linwise.Planner(wisdom_only=True)
        assert (planner.solve_triangular(2 * np.eye(20), np.ones((20, 1)), lower=True) == 0.5).all()
        print(*(row["source"] for row in planner.stats().values()))
        assert "linwise.timing.stopwatch" not in sys.modules
    """
    assert python(script).stdout.strip() == "wisdom"
    assert [row["problem"] for row in as_json("show")] == [KEY]
    assert as_json("explain", KEY)["source"] == "wisdom"
    assert as_json("forget", "inv(f64[2,2])") == {"entries": 0}
    assert as_json("forget") == {"entries": 1}
    assert as_json("show") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune", "slove(f64[4,4])"], "unknown op 'slove'; choose from solve_triangular"),
        (["tune", "inv(f64[4,4]"], "cannot read"),
        (["tune", KEY, "--backends", "cpp,cuda"], "unknown backend 'cuda'; choose from cpp"),
        (["tune", KEY, "--effort", "max"], "unknown effort 'max'; choose from"),
        (["tune", KEY, "inv(f64[900000,900000])"], "GiB of memory"),
        (["tune", "--workload", "nowhere"], "stock workloads are dense, small, stacks"),
        (["tune"], "give a problem"),
        (["explain", "inv(f64[3,4])"], "square"),
        (["import", "nowhere.json"], "cannot read nowhere.json"),
        (["export", "no/such/folder.json"], "cannot write"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    done = linwise(*arguments, check=False)
    assert done.returncode and message in done.stderr and len(done.stderr.splitlines()) == 1
    assert not Path("user").exists()


def test_several_files_import_all_or_nothing():
    write_wisdom("good.json", {KEY: {"scipy.trsv": 1e-6}})
    Path("bad.json").write_text("{")
    assert "bad.json" in linwise("import", "good.json", "bad.json", check=False).stderr
    assert as_json("show") == []


def test_backends_says_how_to_get_what_is_missing():
    script = """
        from linwise.backends import base
        from linwise.cli import main
        base._installed_version = lambda distribution: None
        main()
    """
    assert 'pip install ".[tensorflow]"' in python(script, "backends").stdout
    assert {"name": "cpp", "available": True}.items() <= as_json("backends")[0].items()


def test_a_workload_goes_costliest_first_and_resumes_after_ctrl_c(plug_ins):
    plug_ins("slowpoke")
    product = "matmul(f64[3,3], f64[3,3])"
    Path("load.txt").write_text(f"inv(f64[9,9])\n{product} * 50\ndet(f64[2,2]) * 9000\n")
    common = ["tune", "--workload", "load.txt", "--wisdom", "w.json", "--effort", "measure"]
    command = [sys.executable, "-m", "linwise", *common, "--backends", "cpp,slowpoke"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert run.stderr.readline().startswith("[1/3] det")
        assert run.stderr.readline().startswith("[2/3] matmul")
        run.send_signal(signal.SIGINT)
        assert "what was finished is saved" in run.stderr.read()
    assert run.returncode == 130
    finished = stored("w.json")["det(f64[2,2])"]
    assert linwise("check", "--workload", "load.txt", "--wisdom", "w.json", check=False).returncode
    outcomes = as_json(*common, "--backends", "cpp")
    assert [outcomes[0]["source"], outcomes[-1]["source"]] == ["wisdom", "measured"]
    assert stored("w.json")["det(f64[2,2])"] == finished
    assert "3 of 3" in linwise("check", "--workload", "load.txt", "--wisdom", "w.json").stdout


def test_the_time_limit_covers_the_whole_run():
    problems = "matmul(f64[m,3], f64[3,n]) for m in range(2, 22) for n in range(2, 12)"
    done = linwise("tune", problems, "--backends=cpp", "--time-limit=1", "--wisdom=w.json")
    assert "out of time" in done.stderr and 0 < len(stored("w.json")) < 200


def test_check_finds_expiry_and_drift():
    write_wisdom("old.json", {KEY: {"scipy.trsv": record(1e-6, "0.1")}})
    assert "expired" in linwise("check", KEY, "--wisdom", "old.json", check=False).stdout
    key = "inv(f64[500,3,3])"
    write_wisdom("w.json", {key: {"numpy.inv": 1e-7, "cpp.lanes(threads=1)": 1e-3}})
    linwise("check", key, "--wisdom", "w.json")
    done = linwise("check", key, "--wisdom", "w.json", "--retime", check=False)
    assert done.returncode == 1 and "drifted: numpy.inv" in done.stdout


def test_the_report_is_self_contained_and_keeps_text_as_text():
    pytest.importorskip("matplotlib")
    odd = "<script>$\\frac$.x"
    entries = {
        f"inv(f64[{n},{n}])": {"scipy.getrf": n * 1e-6, "numpy.inv": 2e-5, odd: record(1.0)}
        for n in (4, 8, 64)
    }
    write_wisdom("w.json", entries | {"<img>(f64[2])": {odd: record(1.0)}})
    linwise("report", "page.html", "--wisdom", "w.json")
    page = Path("page.html").read_text()
    assert "<b>scipy</b> at n = 4 to 8, then <b>numpy</b> at n = 64" in page
    assert page.count("<svg") == 1
    assert not any(tag in page for tag in ("<script", "<img", "<link", "src="))


def test_exporting_a_mistyped_store_leaves_the_target_alone():
    Path("fleet.json").write_text("precious")
    done = linwise("export", "fleet.json", "--wisdom", "typo.json", check=False)
    assert done.returncode == 2 and "typo.json" in done.stderr
    assert Path("fleet.json").read_text() == "precious"
