"""Stores that are not plain writable files, held locks, and files with hostile contents."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import filelock
import numpy as np
import pytest
from support import linwise, python

from linwise import Planner, TooLargeError, UsageError, WisdomError, WisdomMiss, WisdomWarning

KEY, OTHER = "inv(f64[3,3])", "det(f64[5,5])"


def edited(edit=lambda machine: None):
    """A store of two problems."""
    planner, path = Planner(wisdom=":memory:"), Path("w.json")
    planner.plan(KEY), planner.plan(OTHER), planner.export_wisdom(path)
    document = json.loads(path.read_text())
    edit(document["machines"][0])
    path.write_text(json.dumps(document))
    return path


def make_device(path):
    try:
        os.mknod(path, stat.S_IFCHR | 0o666, Path(os.devnull).stat().st_rdev)
    except PermissionError:
        pytest.skip("only the superuser can make a device")


@pytest.mark.parametrize(
    "make",
    [make_device, os.mkfifo, Path.mkdir, lambda path: path.symlink_to(path)],
    ids=["device", "pipe", "folder", "loop of links"],
)
def test_a_store_that_is_no_file_is_left_alone_with_one_warning(make):
    make(path := Path("w.json"))
    before, planner = path.lstat(), Planner(wisdom=path)
    with pytest.warns(WisdomWarning, match=r"w\.json") as caught:
        assert [planner.plan(key).source for key in (KEY, OTHER)] == ["measured"] * 2
    with pytest.raises(WisdomError, match="cannot write"):
        planner.forget_wisdom()
    assert len(caught) == 1 and path.lstat()[:2] == before[:2]
    assert list(Path().iterdir()) == [path]


def test_export_writes_into_a_pipe():
    planner = Planner(wisdom=edited())
    os.mkfifo("pipe")
    with pytest.raises(WisdomError, match="cannot write pipe"):
        planner.export_wisdom("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        planner.export_wisdom("pipe")
        assert KEY in json.load(reader)["machines"][0]["problems"] and Path("pipe").is_fifo()


@pytest.mark.parametrize("contents", [None, "damaged"])
def test_a_read_only_file_is_never_replaced(contents):
    path = edited()
    path.write_text(before := contents or path.read_text())
    path.chmod(0o444)
    with pytest.warns(WisdomWarning):
        assert Planner(wisdom=path).plan("inv(f64[9,9])").source == "measured"
    with pytest.raises(WisdomError, match="read-only"):
        Planner(wisdom=":memory:").export_wisdom(path)
    assert path.read_text() == before


def test_a_held_lock_stalls_no_computation_and_loses_nothing():
    script = """
        import filelock, time, numpy as np, linwise
        def never(seconds):
            raise SystemExit("it waited")
        with filelock.FileLock("w.json.lock"), filelock.FileLock("load.txt.lock"):
            sleep, time.sleep = time.sleep, never
            linwise.Planner(wisdom="w.json").inv(np.eye(3))
            time.sleep = sleep
    """
    assert python(script, LINWISE_RECORD="load.txt").stderr == ""
    assert KEY in Path("w.json").read_text() and Path("load.txt").read_text() == f"{KEY} * 1\n"


def test_a_lock_held_for_good_costs_a_warning_at_exit():
    script = "import linwise; [linwise.Planner(wisdom='w.json').inv([[2.0]]) for _ in range(20)]"
    with filelock.FileLock("w.json.lock"):
        assert "another process holds" in python(script, timeout=30).stderr


def test_an_import_that_waits_for_the_lock_holds_up_no_other_thread():
    planner, source = Planner(wisdom="store.json"), edited()
    with ThreadPoolExecutor(1) as pool, filelock.FileLock("store.json.lock"):
        importing = pool.submit(planner.import_wisdom, source)
        wait([importing], timeout=0.3)
        assert planner.det(np.eye(2)) == 1 and not importing.done()
    assert importing.result().applicable == 2


def test_threads_can_export_to_one_file():
    planners = [Planner(wisdom=edited()) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda planner: planner.export_wisdom("out.json"), planners * 50))
    assert Planner(wisdom="out.json", wisdom_only=True).plan(KEY).source == "wisdom"


def test_new_timings_replace_a_record_dated_in_the_future():
    def edit(machine):
        for record in machine["problems"][KEY].values():
            record.update(version="old", date="2999-01-01T00:00:00Z")

    path = edited(edit)
    assert [Planner(wisdom=path).plan(KEY).source for _ in range(2)] == ["measured", "wisdom"]


@pytest.mark.parametrize(
    "damage", [{"seconds": 0}, {"seconds": np.nan}, {"date": "today"}, {"effort": "\ud800"}]
)
def test_one_bad_record_costs_only_itself(damage):
    path = edited(lambda machine: machine["problems"][KEY]["numpy.inv"].update(damage))
    with pytest.warns(WisdomWarning, match="damaged (entry for inv|value)"):
        timings = Planner(wisdom=path, wisdom_only=True).plan(KEY).timings
    assert "scipy.getrf" in timings and "numpy.inv" not in timings
    with pytest.warns(WisdomWarning):
        Planner(wisdom=path).plan(KEY)
    repaired = Planner(wisdom=path, wisdom_only=True)
    assert "numpy.inv" in repaired.plan(KEY).timings and repaired.plan(OTHER).source == "wisdom"


def test_one_bad_machine_costs_only_itself():
    document = json.loads(edited().read_text())
    document["machines"].append(stranger := {"profile": {"cpu": 7}, "problems": {}})
    Path("w.json").write_text(json.dumps(document))
    planner = Planner(wisdom="w.json")
    with pytest.warns(WisdomWarning, match="damaged machine"):
        assert [planner.plan(key).source for key in (KEY, "inv(f64[9,9])")] == [
            "wisdom",
            "measured",
        ]
    assert stranger in json.loads(Path("w.json").read_text())["machines"]


HOSTILE = "\x1b[2J\x9b2J\u202e\r"


@pytest.mark.parametrize("field", ["problem", "candidate", "rejected", "version", "cpu"])
def test_text_from_wisdom_stays_text(field):
    def edit(machine):
        entry = machine["problems"][KEY]
        for record in entry.values():
            if field == "rejected":
                del record["seconds"]
            record.update({field: HOSTILE} if field in ("rejected", "version") else {})
        if field == "candidate":
            machine["problems"][KEY] = {HOSTILE: entry["numpy.inv"]}
        machine["problems"] |= {HOSTILE: entry} if field == "problem" else {}
        machine["profile"] |= {"cpu": HOSTILE} if field == "cpu" else {}

    path = edited(edit)
    script = f"""
        import contextlib, sys
        from linwise.cli import main
        for command in ("show", "explain {KEY}", "check {KEY}", "import w.json"):
            for form in ([], ["--json"]):
                sys.argv[1:] = [*command.split(), "--wisdom", "w.json", *form]
                with contextlib.suppress(SystemExit):
                    main()
    """
    done = python(script)
    shown = done.stdout + done.stderr + Planner(wisdom=path).explain(KEY)
    if field in ("candidate", "cpu"):
        with pytest.raises(WisdomMiss) as miss:
            Planner(wisdom=path, wisdom_only=True).plan(KEY)
        shown += str(miss.value)
    assert "\\x1b[2J" in shown and shown.replace("\n", "").isprintable()


def test_a_workload_that_repeats_itself_is_not_written_out():
    Path("load.txt").write_text("inv(f64[2,2]) for n in range(99999)\n" * 200)
    done = linwise("check", "--workload", "load.txt", check=False)
    assert "0 of 1 problems" in done.stdout


def test_a_huge_workload_is_refused_before_any_of_it_is_expanded():
    # Expanding the first line would fail.
    lines = ["inv(f64[n,n,0]) for n in range(1, 99999)", "det(f64[n,n]) for n in range(1, 99)"]
    Path("load.txt").write_text("\n".join(lines))
    done = linwise("check", "--workload", "load.txt", check=False)
    assert done.returncode == 2 and "line 2: a workload may hold 100,000" in done.stderr


@pytest.mark.parametrize("shape", [[9 * 10**18] * 20, [2**31, 2**31]])
def test_an_absurd_shape_is_refused(shape):
    for error in (UsageError, TooLargeError):
        with pytest.raises(error, match="larger than any array"):
            Planner(effort="estimate").plan(f"inv(f64{shape})")
    done = linwise("explain", f"inv(f64{shape})", check=False)
    assert done.returncode == 2 and "Traceback" not in done.stderr


def test_an_absurd_result_is_refused():
    with pytest.raises(TooLargeError, match="larger than any array"):
        Planner(effort="estimate").plan(f"matmul(f64[{10**12},1,2,2], f64[1,{10**12},2,2])")


def test_a_save_by_the_superuser_keeps_the_owner():
    if os.geteuid():
        pytest.skip("only the superuser can give a file away")
    os.chown(path := edited(), 12345, 12345)
    Planner(wisdom=path).inv(np.eye(9))
    assert "inv(f64[9,9])" in path.read_text() and path.stat().st_uid == 12345
