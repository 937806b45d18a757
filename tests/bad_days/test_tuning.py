"""Tuning leaves the caller's program as it was, and a passing accident leaves no trace."""

import ctypes
import json
import signal
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import linwise, python

from linwise import NoBackendError, Planner, WisdomWarning
from linwise.core import system

KEY, A = "matmul(f64[9,9], f64[9,9])", np.eye(9) + 1


def records(path="w.json"):
    machines = json.loads(Path(path).read_text())["machines"] if Path(path).exists() else []
    entries = [entry for machine in machines for entry in machine["problems"].values()]
    return {name: record for entry in entries for name, record in entry.items()}


def rejections(path="w.json"):
    return {name: r["rejected"] for name, r in records(path).items() if "rejected" in r}


class DeadlineError(Exception):
    pass


@pytest.fixture
def on_signal():
    def install(error):
        def handler(*_):
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # As many timeouts do.
            raise error

        signal.signal(signal.SIGUSR1, handler)

    yield install
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)


@pytest.mark.parametrize("error", [TimeoutError, DeadlineError, MemoryError, KeyboardInterrupt])
@pytest.mark.parametrize("call_number", [1, 2], ids=["in a check", "in a timing"])
def test_a_signal_handlers_exception_reaches_the_caller(
    plug_ins, monkeypatch, on_signal, error, call_number
):
    plug_ins("moody")
    on_signal(error("the request's deadline"))
    monkeypatch.setenv("TRIAL_MOOD", "signal.raise_signal(signal.SIGUSR1)")
    monkeypatch.setenv("TRIAL_FROM", str(call_number))
    with pytest.raises(error, match="deadline"):
        Planner(wisdom="w.json", backends=["cpp", "moody"]).matmul(A, A)
    assert records() and "moody.only" not in records()
    assert "moody.only" in Planner(wisdom="w.json", backends=["moody"]).plan(KEY).timings


def test_an_interruption_that_a_library_wraps_reaches_the_caller(plug_ins, monkeypatch, on_signal):
    plug_ins("moody")
    on_signal(DeadlineError("late"))
    mood = "try: signal.raise_signal(signal.SIGUSR1)\nexcept Exception: raise TypeError('wrapped')"
    monkeypatch.setenv("TRIAL_MOOD", mood)
    with pytest.raises(TypeError, match="wrapped"):
        Planner(backends=["cpp", "moody"]).matmul(A, A)


def test_a_signal_anywhere_in_a_first_call_reaches_the_caller(on_signal):
    def first_call(path, signal_at):
        entered = 0

        def count(frame, event, _):
            nonlocal entered
            # Python itself drops what is raised while a generator is being closed.
            is_ours = "linwise" in frame.f_code.co_filename and not frame.f_code.co_flags & 0x20
            entered += event == "call" and is_ours
            if entered == signal_at:
                signal.raise_signal(signal.SIGUSR1)

        planner = Planner(wisdom=path, backends=["cpp"])
        sys.setprofile(count)
        try:
            planner.plan("inv", A)
        finally:
            sys.setprofile(None)
        return entered

    first_call("warm.json", None)
    for step in range(1, int(0.7 * first_call("count.json", None)), 5):
        on_signal(TimeoutError("the request's deadline"))
        with pytest.raises(TimeoutError):
            first_call(f"{step}.json", step)
        assert not rejections(f"{step}.json")


def test_an_exception_sent_by_another_thread_reaches_the_caller(plug_ins, monkeypatch):
    plug_ins("moody")
    target, kind = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(DeadlineError)
    send = ctypes.pythonapi.PyThreadState_SetAsyncExc
    monkeypatch.setattr(sys, "interrupt", lambda: (send(target, kind), sum([])), raising=False)
    monkeypatch.setenv("TRIAL_MOOD", "import sys; sys.interrupt()")
    with pytest.raises(DeadlineError):
        Planner(wisdom="w.json", backends=["moody"]).plan(KEY)
    assert not records()


@pytest.mark.parametrize(
    ("backend", "mood"),
    [
        ("moody", "raise MemoryError"),
        ("moody", "np.empty(2**58)"),
        ("moody", "raise OSError(24, 'Too many open files')"),
        ("moody", "raise RuntimeError('cannot allocate memory')"),
        # The first timed call. If that one is slow, as on a busy core, there is no other.
        ("moody", "if self.calls == 2: raise RuntimeError('only once')"),
        ("distant", "os.kill(os.getpid(), signal.SIGKILL)"),
    ],
)
def test_a_failure_that_may_pass_is_not_stored(plug_ins, monkeypatch, backend, mood):
    plug_ins(backend)
    monkeypatch.setenv("TRIAL_MOOD", mood)
    assert Planner(wisdom="w.json", backends=[backend, "cpp"]).plan(KEY).backend == "cpp"
    assert f"{backend}.only" not in records()
    monkeypatch.delenv("TRIAL_MOOD")
    assert f"{backend}.only" in Planner(wisdom="w.json", backends=[backend]).plan(KEY).timings


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), signal.SIGSEGV)", "raise MemoryError"])
def test_a_worker_worn_out_by_earlier_problems_is_replaced(plug_ins, end):
    plug_ins("distant")
    script = """
        from linwise import Planner
        planner = Planner(wisdom="w.json", backends=["distant", "numpy"])
        for n in (8, 9):
            assert "distant.only" in planner.plan(f"matmul(f64[{n},{n}], f64[{n},{n}])").timings
    """
    python(script, TRIAL_MOOD=f"if vars(self).setdefault('first', len(a)) != len(a): {end}")
    assert rejections() == {}


def test_xla_never_takes_the_last_memory_mappings(tmp_path, monkeypatch):
    tf = pytest.importorskip("tensorflow")
    planner, eye = Planner(wisdom="w.json", effort="patient"), tf.eye(5)
    serving = Planner(effort="estimate", backends=["tf_xla"])
    inverse = serving.inv(A)
    # The real limit may be in the millions, so this process is shown one that it has nearly met.
    (tmp_path / "proc/sys/vm").mkdir(parents=True)
    (tmp_path / "proc/self").symlink_to("/proc/self")
    in_use = Path("/proc/self/maps").read_bytes().count(b"\n")
    (tmp_path / "proc/sys/vm/max_map_count").write_text(f"{in_use + 100}\n")
    monkeypatch.setattr(system, "_ROOT", tmp_path)

    np.testing.assert_allclose(planner.function(lambda x: x + x)(eye), 2 * eye)
    assert {name.partition(".")[0] for name in records()} == {"tf_eager", "tf_function"}
    np.testing.assert_allclose(serving.inv(A, errors="nan"), inverse, atol=1e-14)
    assert np.isnan(serving.inv(A * np.inf, errors="nan")).all()
    only_xla = Planner(effort="estimate", backends=["tf_xla"])
    with pytest.warns(WisdomWarning), pytest.raises(NoBackendError, match="max_map_count"):
        only_xla.inv(A)
    with pytest.raises(NoBackendError, match="max_map_count"):
        only_xla.cholesky(eye)


def test_an_error_that_repeats_is_stored(plug_ins, monkeypatch):
    plug_ins("moody")
    monkeypatch.setenv("TRIAL_MOOD", "raise TypeError('a bug')")
    with pytest.raises(NoBackendError, match="TypeError: a bug"):
        Planner(wisdom="w.json", backends=["moody"]).plan(KEY)
    assert rejections() == {"moody.only": "TypeError: a bug"}


def test_tune_names_a_failure_that_may_pass(plug_ins):
    plug_ins("moody")
    done = linwise("tune", KEY, "--backends", "moody,numpy", TRIAL_MOOD="raise MemoryError")
    assert "failed this time: MemoryError" in done.stdout and "may pass" in done.stderr


def test_a_real_shortage_of_memory_is_not_stored():
    script = """
        import os, resource, signal, sys, numpy as np, scipy.linalg
        from linwise import Planner
        a = np.eye(700) + 0.001
        Planner(wisdom="warm.json").plan("inv(f64[2,2])"), scipy.linalg.inv(a), np.linalg.inv(a @ a)
        for megabytes in range(2, 32, 6):
            if os.fork() == 0:
                signal.alarm(20)
                planner = Planner(wisdom=f"{megabytes}.json")
                planner.explain("inv", a)
                used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
                resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20, -1))
                print(planner.plan("inv", a).source, flush=True)
                sys.exit()
            os.wait()
    """
    # Otherwise glibc would serve the matrices from memory that it already holds.
    done = python(script, OPENBLAS_NUM_THREADS="1", MALLOC_MMAP_THRESHOLD_="65536")
    assert "estimate" in done.stdout
    assert not any(map(rejections, Path().glob("*.json")))


def condemn(reason, only=""):
    Planner(wisdom="w.json").plan(KEY)
    document = json.loads(Path("w.json").read_text())
    for name, record in document["machines"][0]["problems"][KEY].items():
        if name.startswith(only):
            del record["seconds"]
            record["rejected"] = reason
    Path("w.json").write_text(json.dumps(document))


@pytest.mark.parametrize("settings", [{}, {"effort": "estimate"}, {"wisdom_only": True}])
def test_stored_rejections_never_leave_a_problem_unserved(settings):
    condemn("it hung")
    before = rejections()
    np.testing.assert_allclose(Planner(wisdom="w.json", **settings).matmul(A, A), A @ A)
    assert rejections() == before if settings else rejections().keys() < before.keys()


def test_a_passing_failure_stored_by_the_first_release_is_tried_again():
    condemn("MemoryError: Unable to allocate 3.74 MiB", only="cpp")
    assert Planner(wisdom="w.json").plan(KEY).source == "measured" and not rejections()


def test_planning_never_touches_the_warning_filters():
    Planner(wisdom=":memory:").plan(KEY)
    filters, seen = warnings.filters, set()
    before = list(filters)
    sys.setprofile(lambda *_: seen.add(warnings.filters is filters and filters == before))
    try:
        Planner(wisdom="w.json").plan(KEY)
    finally:
        sys.setprofile(None)
    assert seen == {True}


def test_plans_can_be_made_in_many_threads():
    script = """
        import sys, warnings
        from concurrent.futures import ThreadPoolExecutor
        from linwise import Planner
        def plan(_):
            return Planner(wisdom=":memory:", effort="estimate").plan("solve(f64[8,8], f64[8])")
        plan(0)
        before = list(warnings.filters)
        sys.setswitchinterval(1e-5)
        list(ThreadPoolExecutor(8).map(plan, range(300)))
        print(warnings.filters == before)
    """
    assert python(script).stdout.strip() == "True"
