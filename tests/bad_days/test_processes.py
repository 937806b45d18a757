"""Forks, exits, threads with little stack, and memory."""

import platform
import sys
from pathlib import Path

import pytest
from support import installed_backends, python, record, write_wisdom


@pytest.mark.parametrize(
    "backend", sorted({*installed_backends()} - {"tf_function", "tf_xla", "xla_aot", "tvm"})
)
def test_fork_after_use(backend):
    script = """
        import os, signal, sys, numpy as np, linwise
        planner = linwise.Planner(wisdom=":memory:", effort="estimate", backends=[sys.argv[1]])
        a, b = np.random.default_rng(0).standard_normal((200, 200)), np.ones(200)
        def is_right():
            return np.allclose(a @ planner.solve(a, b), b)
        assert is_right()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                os._exit(0 if is_right() else 1)
            except linwise.NoBackendError as error:
                os._exit(3 if "forked" in str(error) else 1)
        assert is_right()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    stands_aside = backend in ("tf_eager", "torch")
    assert python(script, backend).stdout.strip() == ("3" if stands_aside else "0")


def test_forks_during_another_threads_first_calls():
    script = """
        import os, signal, threading, numpy as np, linwise
        planner = linwise.Planner(wisdom="w.json")
        def work():
            for n in (2, 3, 5, 9, 15, 24, 30):
                planner.inv(np.eye(n) + 0.1j)
        (thread := threading.Thread(target=work)).start()
        while thread.is_alive():
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(int(planner.inv(np.eye(1) / 7j)[0, 0].imag.round()))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert set(python(script, timeout=60).stdout.split()) == {"7"}


@pytest.mark.parametrize(
    ("settings", "n"),
    [
        ("backends=['cpp']", 100),
        ("backends=['scipy']", 400),
        ("effort='patient', backends=['scipy']", 200),
    ],
)
def test_exit_while_a_daemon_thread_computes_or_tunes(settings, n):
    script = f"""
        import threading, time, numpy as np, scipy.linalg, linwise
        planner, a = linwise.Planner(wisdom=":memory:", {settings}), np.eye({n}) + 0.1
        def work():
            while True:
                planner.inv(a)
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.4)
    """
    for _ in range(2):
        assert python(script, timeout=60, PYTHONMALLOC="debug").stderr == ""


@pytest.mark.parametrize("kibibytes", [32 if sys.version_info < (3, 14) else 52, 64, 256])
def test_threads_with_small_stacks(kibibytes):
    script = f"""
        import threading, numpy as np, linwise
        planners = [linwise.Planner(backends=b) for b in (None, ["scipy"], ["numpy"])]
        matrices = [np.eye(3) + 0.1j, np.eye(8) + 0.1, np.eye(300) + np.tri(300) / 300 + 0.1]
        inverses, errors = [], []
        def work():
            for planner in planners:
                inverses.extend(planner.inv(a) for a in matrices * 2)
            try:
                planner.inv(np.ones((3, 3)))
            except np.linalg.LinAlgError as error:
                errors.append(error)
        threading.stack_size({kibibytes} * 1024)
        (thread := threading.Thread(target=work)).start(), thread.join()
        pairs = zip(matrices * 6, inverses, strict=True)
        print(len(errors), all(np.allclose(a @ x, np.eye(len(a))) for a, x in pairs))
    """
    assert python(script, timeout=60).stdout.split() == ["1", "True"]


def test_a_dropped_planner_frees_its_wisdom_and_still_saves():
    known = {f"inv(f64[{n},{n}])": {"x.y": record(rejected=9999 * "x")} for n in range(300)}
    size = Path(write_wisdom("w.json", known)).stat().st_size
    script = """
        import gc, tracemalloc, linwise
        def plan(n):
            linwise.Planner(wisdom="w.json", backends=["cpp"]).plan(f"det(f64[{n},{n}])")
        plan(1)
        tracemalloc.start()
        [plan(n) for n in range(2, 8)], gc.collect()
        print(tracemalloc.get_traced_memory()[0])
    """
    assert int(python(script).stdout) < size
    assert Path("w.json").read_text().count("det(") == 7


def test_a_small_call_costs_a_thread_little_memory():
    script = """
        import sys, threading, numpy as np, linwise
        def resident():
            return int(open("/proc/self/status").read().partition("VmRSS:")[2].split()[0]) / 1024
        planner = linwise.Planner(effort="estimate", backends=["cpp"])
        a, barrier = np.eye(30) + 0.1, threading.Barrier(101)
        def work():
            sys.argv[1:] and planner.solve(a, a[0]), barrier.wait(), barrier.wait()
        planner.solve(a, a[0])
        before = resident()
        for _ in range(100):
            threading.Thread(target=work).start()
        barrier.wait(), print(resident() - before), barrier.wait()
    """
    assert float(python(script, "solving").stdout) - float(python(script).stdout) < 27


def test_workers_compute_in_the_callers_floating_point_mode():
    if platform.machine() != "x86_64":
        pytest.skip("it sets x86's control register")
    script = """
        import ctypes, numpy as np, linwise
        libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        def flush_to_zero(is_on):
            libm.fegetenv(environment)
            environment[7] = environment[7] & ~0x8040 | 0x8040 * is_on
            libm.fesetenv(environment)
        planner = linwise.Planner(wisdom=":memory:", effort="estimate", backends=["cpp"])
        a, b = np.eye(333), np.full((333, 333), 5e-324)
        for is_on in (True, False, True):
            flush_to_zero(is_on)
            print(*{np.count_nonzero(planner.matmul(a, b).view(np.int64)) for _ in range(10)})
    """
    assert python(script).stdout.split() == ["0", str(333**2), "0"]


def test_forks_during_another_threads_first_routed_call():
    script = """
        import os, signal, sys, threading, time, linwise, numpy as np
        linwise.install()
        def linger(event, arguments):  # While it holds the lock of a module that is loading.
            if event == "import" and arguments[0] == "linwise.backends.kernels" and not forked:
                loading.set(), time.sleep(0.5)
        forked, loading = False, threading.Event()
        sys.addaudithook(linger)
        threading.Thread(target=np.linalg.inv, args=[np.eye(3)]).start()
        loading.wait()
        if (child := os.fork()) == 0:
            forked = signal.alarm(20) == 0
            os._exit(int(np.linalg.inv(np.eye(2) / 7)[0, 0].round()))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(script, timeout=60).stdout == "7\n"
