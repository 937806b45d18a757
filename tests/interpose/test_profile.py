"""`linwise run --profile`."""

import os
import re
from pathlib import Path

import pytest
from support import linwise, python

from linwise.interpose.run_summary import Run

EVERY_KIND = """
    import numpy as np, scipy.linalg
    from numpy import dot
    stack = np.random.default_rng(0).random((2000, 3, 3))
    a = stack[0]
    for _ in range(7):
        results = [
            stack @ stack, a @ a, a.astype(int) @ a.astype(int), dot(a, a),
            np.einsum("ij,ij", a, a), np.linalg.eigh(stack)[1], np.linalg.eigvals(a),
            np.linalg.inv(np.asmatrix(a)), np.linalg.matrix_power(stack, -1),
            scipy.linalg.hessenberg(a), np.einsum("nij,njk", stack, stack),
        ]
    print([np.asarray(x).tobytes()[:40] for x in results])
"""


def rows_of(report):
    rows = [re.split(r"\s\s+", line.strip()) for line in report.splitlines()]
    return {row[0]: (row[1], *row[3:]) for row in rows if len(row) == 6}


def test_it_changes_no_result_and_gives_each_call_its_count_and_reason(write):
    done = linwise("run", "--profile", write(EVERY_KIND), COLUMNS="250")
    assert done.stdout == python(EVERY_KIND).stdout
    rows = rows_of(done.stderr)
    for call, reason in {
        "matmul(f64[2000,3,3], f64[2000,3,3])": "yes",
        "inv(f64[2000,3,3], check_finite=False)": "yes",
        "matmul(f64[3,3], f64[3,3])": "no: too small",
        "matmul(i64[3,3], i64[3,3])": "no: int64 products",
        "numpy.dot(f64[3,3], f64[3,3])": "no: it does not go through the loop",
        "einsum('ij,ij', f64[3,3], f64[3,3])": "no: too small",
        "einsum('nij,njk', f64[2000,3,3], f64[2000,3,3])": "yes",
        "eigh(f64[2000,3,3], check_finite=False)": "yes",
        "eigvals(f64[3,3], check_finite=False)": "yes",
        "scipy.linalg.hessenberg(f64[3,3])": "no: linwise has no op",
        "numpy.linalg.inv(f64[3,3])": "no: an operand is a matrix",
    }.items():
        assert rows[call][0] == "7" and rows[call][2].startswith(reason), call
    assert "--any-signs" not in done.stderr


def test_over_another_lapack_it_says_what_any_signs_would_route(write):
    write("import numpy, linwise.core.blas as blas\nblas.is_openblas = lambda _: False", "other.py")
    script = write(f"\n    import other{EVERY_KIND}")
    done = linwise("run", "--profile", script, COLUMNS="250")
    assert "no: this library's signs" in done.stderr and "would route another" in done.stderr
    done = linwise("run", "--profile", "--any-signs", "--workload", "load.txt", script)
    assert "would route another" not in done.stderr
    ops = sorted(line.partition("(")[0] for line in Path("load.txt").read_text().splitlines())
    assert ops == ["eigh", "eigvals", "einsum", "inv", "matmul"]


def test_it_reports_shares_and_writes_the_workload_that_run_meets(write):
    write("import numpy as np\nfor _ in range(25): np.linalg.cholesky(np.eye(3))")
    done = linwise("run", "--profile", "--workload", "load.txt", "program.py")
    assert "25 calls on 1 problem " in done.stderr and "--compare" in done.stderr
    assert Path("load.txt").read_text() == "cholesky(f64[3,3].F, check_finite=False) * 25\n"
    linwise("tune", "--workload", "load.txt", "--effort", "measure")
    linwise("run", "program.py", LINWISE_WISDOM_ONLY="1")


def test_a_program_that_installs_linwise_itself_is_still_counted(write):
    write("import linwise, numpy as np\nwith linwise.install(): np.linalg.det(np.eye(3))")
    assert "1 call on 1 problem" in linwise("run", "--profile", "program.py").stderr


def test_recording_never_adds_to_a_file_that_is_no_workload(write):
    source = "import numpy as np\nnp.linalg.inv(np.eye(3))\n"
    done = linwise("run", "--profile", "--workload", write(source), "program.py")
    assert "not a workload file" in done.stderr and Path("program.py").read_text() == source


def test_each_row_names_the_programs_line_and_the_library_between(write):
    write("import numpy as np\ndef f(a):\n    return np.linalg.det(a)", "mine.py")
    source = """\
        import mine, numpy as np, sklearn.covariance
        a = np.random.default_rng(0).random((30, 4))
        mine.f(a[:4]), np.linalg.norm(a), np.linalg.trace(a)
        np.polyfit(a[:, 0], a[:, 1], 2)
        sklearn.covariance.EmpiricalCovariance().fit(a)
        for n in range(2, 9): np.linalg.inv(np.eye(n))
    """
    report = linwise("run", "--profile", write(source)).stderr
    rows = rows_of(report)
    callers = {call.partition("(")[0].split(".")[-1]: row[3] for call, row in rows.items()}
    assert callers["det"] == "mine.py:3" and callers["lstsq"] == "program.py:4 via numpy"
    assert callers["pinvh"] == "program.py:5 via sklearn"
    assert [row[0] for call, row in rows.items() if call.endswith("and 6 others")] == ["7"]
    assert not re.search(r"norm|trace|\de[-+]\d", report)


def test_shares_leave_out_the_imports_of_libraries_but_not_of_the_programs_own_files(write):
    Path("site-packages").mkdir()
    write("import time; time.sleep(1000)", "site-packages/slow.py")
    write("import time; time.sleep(2000); import slow", "mine.py")
    clock = """
        import time
        real, slept = time.perf_counter, []
        time.sleep = slept.append
        import linwise.interpose.run_clock as run_clock
        run_clock.perf_counter = lambda: real() + sum(slept)
        import mine, numpy
        numpy.linalg.det(numpy.eye(2))
    """
    report = linwise("run", "--profile", write(clock), PYTHONPATH="site-packages").stderr
    assert re.search(r"of 2,0\d\d s \(0%\), not counting 1,0\d\d s of imports", report)


def test_it_says_what_it_cannot_see_and_promises_no_limit(write):
    write("", "torch.py")
    report = linwise("run", "--profile", "-c", "import torch").stderr
    assert "No call was seen" in report and "cannot see" in report and "PyTorch's" in report


@pytest.mark.parametrize(
    ("threads", "blas_spins", "said"),
    [
        ([(0.7, 0.3)] * 3, True, "`linwise run` stops that"),
        ([(0.7, 0.3)] * 3, False, "OMP_NUM_THREADS"),
        ([(0.5, 0.5)] * 2 + [(0.01, 0.01)], True, None),
        ([(0.6, 0.01)] * 3, True, None),
    ],
)
def test_only_more_busy_threads_than_cores_that_wait_are_a_stall(threads, blas_spins, said):
    lines = Run(1, 0, 1, threads, 2, blas_spins, [], False).about_stalls()
    assert [said in line for line in lines] == [True] * bool(said)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one core")
def test_threads_that_share_a_core_are_seen_to_stall(write):
    source = """
        import os, time, numpy as np
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), {min(os.sched_getaffinity(0))})
        a = np.ones((300, 300))
        while time.process_time() < 2: a @ a
    """
    del os.environ["OPENBLAS_THREAD_TIMEOUT"]
    report = linwise("run", "--profile", write(source), OPENBLAS_NUM_THREADS="2").stderr
    assert "stalling each other: 2 were busy on 1 core" in report
