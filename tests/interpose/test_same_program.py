"""Each script is run by Python and by `linwise run`, and all that comes of it must be the same."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

LINWISE = str(Path(sys.executable).with_name("linwise"))
WORK = "import numpy as np; print(np.linalg.inv(np.eye(3) + 1).round(3)[0], flush=True)"
SINGULAR = "import numpy as np, scipy.linalg as sl; a = np.ones((3, 3))"
# linwise imports all of these, or its libraries try to, and NumPy none.
NAMES = "signal statistics uuid json random shutil decimal tempfile bisect heapq msgspec filelock"
NAMES = [*NAMES.split(), "platformdirs", "threadpoolctl", "secrets", "asyncio", "typing_extensions"]
BESIDE = {f"{name}.py": f"print('ran {name}'); MINE = True" for name in NAMES}
IMPORTS = "\n".join(f"import {name}; print({name}.MINE)" for name in NAMES)


class Case(NamedTuple):
    script: str  # WORK in it stands for a routed call.
    arguments: str | list[str] = "s.py"
    files: dict[str, str] = {}
    environment: dict[str, str] = {}


WHERE = """
    import sys
    main = sys.modules["__main__"]
    print(sys.argv, sys.orig_argv[1:], sys.path, sys.flags, sys._xoptions, sys.warnoptions)
    print(sorted(vars(main)), getattr(main, "__file__", None), main.__package__)
    print(type(main.__loader__).__name__, sys._getframe().f_back is None)
    WORK
"""
CASES = {
    "a script": Case(WHERE, "s.py --profile -q -- x"),
    "a script after two dashes": Case(WHERE, "-- s.py -h"),
    "a module": Case(WHERE, "-m s -q"),
    "a module joined to its option": Case(WHERE, "-ms -q --tune"),
    "a command": Case("", ["-c", f"import sys; print(sys.argv, sys.path[0]); {WORK}", "-q"]),
    "standard input": Case(WHERE, "- x"),
    "a folder": Case("", "app", {"app/__main__.py": WHERE}),
    "options": Case(WHERE, "-u -B -X dev -Xutf8 -W error -OO s.py"),
    "isolated mode": Case(WHERE, "-I s.py"),
    "a safe path": Case("import mine; WORK", "s.py", {"lib/mine.py": ""}, {"PYTHONSAFEPATH": "1"}),
    "no such script": Case("", "absent.py"),
    "no such module": Case("", "-m absent"),
    "a syntax error": Case("def f(:"),
    "an exit status": Case("WORK; raise SystemExit(7)"),
    "an exit message": Case("WORK; raise SystemExit('enough')"),
    "an interruption": Case("WORK; raise KeyboardInterrupt"),
    "a signal": Case("WORK; import os; os.kill(os.getpid(), 15)"),
    "signals' handlers": Case("WORK; import signal; print(*map(signal.getsignal, (2, 13, 15)))"),
    "NumPy's error": Case(f"WORK; {SINGULAR}; np.linalg.solve(a, a)"),
    "SciPy's error": Case(f"WORK; {SINGULAR}; sl.cholesky(-a)"),
    "a wrong argument": Case(f"WORK; {SINGULAR}; sl.solve(a, a, colour=1)"),
    "an error below matrix_rank": Case(f"WORK; {SINGULAR}; np.linalg.matrix_rank(a * np.nan)"),
    "an error below cond": Case(f"WORK; {SINGULAR}; np.linalg.cond(a[0])"),
    "warnings": Case(
        f"WORK; {SINGULAR}; sl.lu_factor(a); sl.solve(np.diag([1, 1, 1e-30]) + 1e-40, a)"
    ),
    "a broken numpy.py": Case("import numpy", files={"numpy.py": "raise ValueError('mine')"}),
    "a numpy.py": Case("import numpy; print(numpy.x)", files={"numpy.py": "x = 1"}),
    "files that are not imported": Case("WORK", files=BESIDE),
    "files that are imported first": Case(f"{IMPORTS}\nWORK\n{IMPORTS}", files=BESIDE),
    "files that are imported later": Case(f"WORK\n{IMPORTS}", files=BESIDE),
    "files beside a module": Case(f"WORK\n{IMPORTS}", "-m s", BESIDE),
    "files, and no NumPy": Case(IMPORTS, files=BESIDE),
    "a package": Case(
        "import json.decoder; WORK; import json.decoder as d; print(d.MINE, json.decoder is d)",
        files={"json/__init__.py": "", "json/decoder.py": "MINE = 1"},
    ),
    "a file that another thread uses meanwhile": Case(
        """
        import code as mine, sys, threading, numpy
        def work(): WORK
        (thread := threading.Thread(target=work)).start()
        while thread.is_alive():
            import code
            assert code is mine
        """,
        files={"code.py": "print('ran')"},
    ),
    "a file that a signal's handler imports meanwhile": Case(
        """
        import signal, sys, numpy
        def handle(*_): import mine
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == "msgspec": signal.raise_signal(10)
        signal.signal(10, handle), sys.addaudithook(interrupt)
        WORK
        handle()
        """,
        files={"mine.py": ""},
    ),
    "a deleted working folder": Case(
        """
        import os, sys
        sys.path.append("relative"), os.mkdir("gone"), os.chdir("gone"), os.rmdir("../gone")
        import scipy.linalg; WORK
        """
    ),
    "deep recursion": Case(
        """
        import numpy, sys
        def descend(n): return descend(n - 1) if n else numpy.linalg.det([[2.0]])
        print(descend(sys.getrecursionlimit() - 12)); WORK
        """
    ),
    "a folder of data": Case("WORK; import json; print(json.dumps(1))", files={"json/a.txt": ""}),
    "a script called statistics": Case("", "statistics.py", {"statistics.py": "WORK"}),
    "a debug log": Case("import logging; logging.basicConfig(level=0); WORK"),
    "a pool's pending jobs": Case(
        """
        from concurrent.futures import ProcessPoolExecutor
        def f(x): return x * x
        if __name__ == "__main__":
            pool = ProcessPoolExecutor(1)
            pool.submit(f, 3).add_done_callback(lambda job: print(job.result()))
        """,
        "-m s",
    ),
    "pickling at exit": Case(
        """
        import atexit, pickle
        class State: pass
        atexit.register(lambda: print(pickle.dumps(State())))
        WORK
        """,
        "-m s",
    ),
    "settings before NumPy": Case(
        """
        import os
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        os.environ["NPY_PROMOTION_STATE"], os.environ["NUMPY_MADVISE_HUGEPAGE"] = "weak", "0"
        WORK
        print(np._core.multiarray._get_madvise_hugepage(), len(os.listdir("/proc/self/task")))
        """
    ),
    "sources": Case(
        """
        import inspect, joblib.func_inspect, scipy.linalg as sl
        WORK
        for f in (sl.pinv, sl.solve, np.linalg.inv._implementation):
            print(inspect.getsource(f), inspect.signature(f), joblib.func_inspect.get_func_code(f))
        """
    ),
    "a tracer": Case(
        f"""
        import sys; WORK; {SINGULAR}
        sl.inv(a + np.eye(3))
        frames = []
        def trace(frame, event, _):
            assert event == "call" or frame is frames[-1]
            frames.append(frame) if event == "call" else event == "return" and frames.pop()
            return trace
        sys.settrace(trace)
        sl.inv(a + np.eye(3))
        try: sl.inv(a)
        except ValueError: print(frames)
        sys.settrace(None)
        """
    ),
    "pdb": Case("WORK", ["-m", "pdb", "-c", "next", "-c", "p np.e", "-c", "quit", "s.py"]),
    "pytest": Case("def test_it():\n    WORK", "-m pytest -qq -s -p no:cacheprovider s.py"),
    "coverage": Case(
        f"""
        import coverage
        WORK; {SINGULAR}
        try: sl.inv(a)
        except ValueError: pass
        print(sorted(coverage.Coverage.current().get_data().lines(__file__)))
        """,
        "-m coverage run s.py",
    ),
}


def outcome(command, case, **environment):
    arguments = case.arguments.split() if isinstance(case.arguments, str) else case.arguments
    done = subprocess.run(
        [*command, *arguments],
        input=Path("s.py").read_text() if arguments[0] == "-" else "",
        env=os.environ | {"PYTHONPATH": "lib"} | case.environment | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("name", CASES)
def test_all_output_is_the_same(name):
    case = CASES[name]
    for file, text in (case.files | {"s.py": case.script}).items():
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(textwrap.dedent(text).replace("WORK", WORK))
    plain = outcome([sys.executable], case)
    assert outcome([LINWISE, "run"], case) == plain
    if "WORK" in repr(case) or WORK in repr(case):
        assert "0.75" in plain[1]
        # Racing and recording import much more, and show that the call was routed.
        busy = {"LINWISE_RECORD": str(Path("met.txt").absolute()), "LINWISE_EFFORT": "measure"}
        assert outcome([LINWISE, "run"], case, **busy) == plain
        assert "inv(f64[3,3]" in Path("met.txt").read_text()


@pytest.mark.parametrize("option", ["--profile", "--compare", "--tune"])
@pytest.mark.parametrize("name", ["files that are imported later", "warnings", "an exit message"])
def test_a_report_only_follows_the_programs_own_output(name, option):
    case = CASES[name]
    for file, text in (case.files | {"s.py": case.script}).items():
        Path(file).write_text(text.replace("WORK", WORK))
    plain, reported = outcome([sys.executable], case), outcome([LINWISE, "run", option], case)
    assert reported[:2] == plain[:2] and reported[2].startswith(plain[2])
    assert ("linwise: " if option == "--tune" else "inv(f64[3,3]") in reported[2]


@pytest.mark.parametrize(
    ("change", "news"),
    [
        ("open('w.json', 'w').write('junk')", "linwise: warning: "),
        ("os.environ['LINWISE_EFFORT'] = 'most'", "linwise: nothing is routed: unknown effort"),
        ("sys.modules['msgspec'] = None", "linwise: nothing is routed: ModuleNotFoundError"),
    ],
)
def test_our_own_trouble_is_one_line_that_the_program_cannot_hear(change, news):
    start = "import io, os, sys, warnings; warnings.simplefilter('error', UserWarning)"
    products = "print((np.ones((9, 2, 2)) @ np.eye(2)).sum(), np.linalg.det(np.eye(2)))"
    steps = start, change, "sys.stderr = io.StringIO()", WORK, products, "print(sys.stderr.tell())"
    Path("s.py").write_text("\n".join(steps))
    case = Case("", environment={"LINWISE_WISDOM": "w.json"})
    plain, routed = outcome([sys.executable], case), outcome([LINWISE, "run"], case)
    assert routed[:2] == plain[:2] and plain[0] == 0
    assert routed[2].startswith(news) and routed[2].count("\n") == 1


def test_a_mistyped_setting_stops_the_launcher_before_the_program_starts():
    Path("s.py").write_text("print('started')")
    status, output, errors = outcome([LINWISE, "run"], Case(""), LINWISE_THREADS="many")
    assert (status, output) == (2, "") and "'many'" in errors
