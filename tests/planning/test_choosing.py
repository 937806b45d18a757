"""Who wins, with made-up timings and with backends that misbehave."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support import installed_backends, python, record, stored, write_wisdom

from linwise import NoBackendError, Planner, WisdomWarning
from linwise.backends import backend_named, lapack
from linwise.core import native
from linwise.timing.stopwatch import Stopwatch

KEY = "matmul(f64[90,90], f64[90,90])"
ONE, TWO = "cpp.blocked(threads=1)", "cpp.blocked(threads=2)"


def serving(entry, **settings):
    planner = Planner(wisdom=write_wisdom("w.json", {KEY: entry}), wisdom_only=True, **settings)
    planner.plan(KEY)
    return planner.stats()[KEY]["candidate"], planner.explain(KEY)


def test_a_wrong_but_fast_backend_never_wins(plug_ins):
    plug_ins("liar", "vandal", "honest")
    plan = Planner(wisdom="w.json").plan(KEY)
    entry = stored("w.json")[KEY]
    assert "wrong result" in entry["liar.only"].rejected
    assert "wrote to its input" in entry["vandal.only"].rejected
    assert "honest.only" in plan.timings and "liar.only" not in plan.timings
    for effort in ("measure", "estimate"):
        with pytest.raises(NoBackendError, match="wrong result"):
            Planner(wisdom="w.json", backends=["liar"], effort=effort).plan(KEY)


def test_a_crash_or_hang_is_recorded_and_tuning_goes_on(plug_ins, capfd):
    plug_ins("crasher", "sleeper", "chatty")
    plan = Planner(wisdom="w.json", backends=["crasher", "sleeper", "chatty", "cpp"]).plan(KEY)
    entry = stored("w.json")[KEY]
    assert "crashed the worker: Segmentation fault" in entry["crasher.only"].rejected
    assert "hung" in entry["sleeper.only"].rejected
    assert {"chatty.only", ONE} <= set(plan.timings)
    assert capfd.readouterr() == ("", "")


def test_a_time_limit_keeps_what_was_finished_and_blames_nobody(plug_ins):
    plug_ins("slowpoke")
    Planner(wisdom="w.json", backends=["cpp", "slowpoke"], time_limit=2).plan(KEY)
    assert "slowpoke.only" not in stored("w.json")[KEY]
    assert Planner(wisdom="w.json", wisdom_only=True).plan(KEY).backend == "cpp"


def test_a_broken_plug_in_is_reported_and_skipped(plug_ins):
    plug_ins("unloadable", "honest")
    with pytest.warns(WisdomWarning, match="'unloadable'.*library is missing"):
        assert "honest.only" in Planner().plan(KEY).timings


def test_an_upgraded_backend_is_timed_against_the_leaders_alone(plug_ins, monkeypatch):
    plug_ins("honest")
    entry = {"numpy.matmul": 1.5, "numpy.gemm": 9, "honest.only": 9}
    settings = {"wisdom": write_wisdom("w.json", {KEY: entry}), "backends": ["numpy", "honest"]}
    assert Planner(**settings).plan(KEY).source == "wisdom"
    monkeypatch.setenv("TRIAL_VERSION", "2")
    timed = set()
    monkeypatch.setattr(Stopwatch, "time", lambda _, name, __: timed.add(name) or 1e-4)
    assert Planner(**settings).plan(KEY).source == "measured"
    assert timed == {"numpy.matmul", "honest.only"}


def test_expired_wisdom_serves_wisdom_only_with_one_warning():
    entries = {key: {"scipy.gemm": record(1e-6, "0.1")} for key in (KEY, KEY.replace("90", "80"))}
    planner = Planner(wisdom=write_wisdom("w.json", entries), wisdom_only=True)
    with pytest.warns(WisdomWarning, match="predates an upgrade") as caught:
        assert [planner.plan(key).backend for key in entries] == ["scipy", "scipy"]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gone.fast", "not installed"),
        ("os.system('true')", "not installed"),
        ("cpp.blocked(threads=9999)", "does not offer"),
    ],
)
def test_a_winner_that_is_not_offered_falls_to_the_runner_up(name, reason):
    winner, explanation = serving({name: record(1e-9), "scipy.gemm": 1e-3, ONE: 2e-3})
    assert winner == "scipy.gemm" and reason in explanation


def test_a_candidate_that_collapses_beside_numpy_is_passed_over():
    fragile = record(1e-4, backend_named("scipy").version(), contended=8e-3)
    winner, explanation = serving({"scipy.gemm": fragile, ONE: 3e-4})
    assert winner == ONE and "80 times slower after a NumPy product" in explanation


def test_a_heavy_backend_must_win_clearly_unless_loaded_or_named(monkeypatch):
    pytest.importorskip("numba")
    close = {"numba.loops": 1.0e-4, ONE: 1.2e-4}
    assert serving(close, backends=["numba", "cpp"])[0] == "numba.loops"
    assert serving(close)[0] == "numba.loops"
    monkeypatch.delitem(sys.modules, "numba")
    winner, explanation = serving(close)
    assert winner == ONE and "not 1.25 times as fast" in explanation
    assert serving(close | {ONE: 1.3e-4})[0] == "numba.loops"


@pytest.mark.skipif("tf_eager" not in installed_backends(), reason="needs TensorFlow")
def test_after_a_fork_the_runner_up_serves_in_place_of_tensorflow():
    write_wisdom("w.json", {KEY: {"tf_eager.raw_ops": 1e-6, ONE: 1e-3}})
    script = """
        import os, signal, numpy as np, linwise
        planner, a = linwise.Planner(wisdom="w.json", wisdom_only=True), np.ones((90, 90))
        plan = planner.plan("matmul", a, a)
        def report():
            for call in (plan, planner.matmul) * 2:
                assert (call(a, a) == 90).all()
            print(*(row["backend"] for row in planner.stats().values()), flush=True)
        report()
        if os.fork() == 0:
            signal.alarm(60)
            report()
            os._exit(0)
        os.wait()
    """
    assert python(script).stdout.split() == ["tf_eager", "cpp"]


def test_patient_times_every_heavy_backend_without_importing_it_here():
    script = """
        import sys, linwise
        plan = linwise.Planner(effort="patient").plan("solve_triangular(f64[8,8], f64[8])")
        assert not {"tensorflow", "numba", "torch"} & set(sys.modules)
        print(*{name.partition(".")[0] for name in plan.timings})
    """
    done = python(script)
    assert set(done.stdout.split()) == set(installed_backends()) - {"xla_aot", "tvm"}
    assert done.stderr == ""


def test_a_damaged_numba_cache_costs_one_warning(tmp_path):
    pytest.importorskip("numba")
    script = """
        import numpy as np, linwise
        planner = linwise.Planner(backends=["numba"], effort="estimate")
        print(*planner.solve([[2.0, 1], [1, 3]], [3, 4]).round(9))
    """
    python(script, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    files = list(Path("cache").rglob("*.nb?"))
    for file in files:
        file.write_bytes(file.read_bytes()[:30])
    done = python(script, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert files and done.stdout.split() == ["1.0", "1.0"]
    assert done.stderr.count("WisdomWarning:") == 1


@pytest.mark.skipif("xla_aot" not in installed_backends(), reason="needs TensorFlow")
def test_xla_aot_runs_without_tensorflow_and_survives_a_damaged_cache(tmp_path):
    from linwise.backends.aot.build import cache_folder

    key = "solve_triangular(f64[2,2], f64[2,1])"
    write_wisdom("w.json", {key: {"xla_aot.library": 1e-9, "scipy.trsv": 1e-3}})
    script = """
        import sys, numpy as np, linwise
        planner = linwise.Planner(wisdom="w.json", wisdom_only=True)
        assert (planner.solve_triangular(2 * np.eye(2), np.ones((2, 1))) == 0.5).all()
        print(*(row["backend"] for row in planner.stats().values()), "tensorflow" in sys.modules)
    """
    assert python(script).stdout.split() == ["xla_aot", "False"]
    copy = tmp_path / "cache/linwise/xla_aot" / cache_folder().name
    copy.mkdir(parents=True)
    for library in cache_folder().glob("*.so"):
        (copy / library.name).write_bytes(library.read_bytes()[:5000])
    # With a compiler that fails, the library cannot be rebuilt either.
    done = python(script, XDG_CACHE_HOME=str(tmp_path / "cache"), CXX="false")
    assert done.stdout.split() == ["scipy", "False"]
    assert done.stderr.count("WisdomWarning:") == 1


@pytest.mark.skipif("xla_aot" not in installed_backends(), reason="needs TensorFlow")
def test_xla_aot_stands_aside_without_a_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(NoBackendError, match="no C\\+\\+ compiler"):
        Planner(backends=["xla_aot"]).matmul(np.eye(2), np.eye(2))


@pytest.mark.parametrize(("beside_numpy", "winner"), [(1e-4, "scipy"), (9e-3, "cpp")])
def test_a_winner_with_threads_of_its_own_is_timed_beside_numpy(monkeypatch, beside_numpy, winner):
    monkeypatch.setattr(Stopwatch, "time", lambda _, name, __: 1e-4 if "scipy" in name else 2e-4)
    monkeypatch.setattr(Stopwatch, "contended", lambda _, name: beside_numpy)
    assert Planner(wisdom=":memory:", backends=["cpp", "scipy"]).plan(KEY).backend == winner


def test_a_plug_in_cannot_take_a_built_in_name(plug_ins):
    plug_ins("honest", "tvm")
    with pytest.warns(WisdomWarning, match="'tvm'.*built-in"):
        assert "honest.only" in Planner().plan(KEY).timings


def test_a_lapack_that_lacks_a_routine_loses_only_the_tasks_that_call_it():
    addresses = dict.fromkeys(native.extension.lapack_routines, 1) | {"gesdd": None}
    assert lapack.suffices(addresses, "inv") and not lapack.suffices(addresses, "svd")
