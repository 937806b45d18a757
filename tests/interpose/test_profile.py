"""`linwise run --profile`."""

import re
from pathlib import Path

from support import linwise, python

EVERY_KIND = """
    import numpy as np, scipy.linalg
    from numpy import dot
    stack = np.random.default_rng(0).random((2000, 3, 3))
    a = stack[0]
    for _ in range(7):
        results = [
            stack @ stack, a @ a, a.astype(int) @ a.astype(int), dot(a, a),
            np.einsum("ij,ij", a, a), np.linalg.eigh(stack)[1], np.linalg.eigvals(a),
            np.linalg.inv(np.asmatrix(a)), np.linalg.matrix_power(stack, -1), scipy.linalg.expm(a),
        ]
    print([np.asarray(x).tobytes()[:40] for x in results])
"""


def rows_of(report):
    rows = [re.split(r"\s\s+", line.strip()) for line in report.splitlines()]
    return {row[0]: (row[1], row[4]) for row in rows if len(row) == 5}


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
        "numpy.einsum(f64[3,3], f64[3,3])": "no: it does not go through the loop",
        "eigh(f64[2000,3,3], check_finite=False)": "no: its vectors' signs",
        "numpy.linalg.eigvals(f64[3,3])": "no: linwise has no op",
        "scipy.linalg.expm(f64[3,3])": "no: linwise has no op",
        "numpy.linalg.inv(f64[3,3])": "no: an operand is a matrix",
    }.items():
        assert rows[call][0] == "7" and rows[call][1].startswith(reason), call
    assert "--any-signs would route another" in done.stderr


def test_with_any_signs_the_workload_has_what_that_would_route(write):
    done = linwise("run", "--profile", "--any-signs", "--workload", "load.txt", write(EVERY_KIND))
    assert "would route another" not in done.stderr
    ops = sorted(line.partition("(")[0] for line in Path("load.txt").read_text().splitlines())
    assert ops == ["eigh", "inv", "matmul"]


def test_it_reports_shares_and_writes_the_workload_that_run_meets(write):
    write("import numpy as np\nfor _ in range(25): np.linalg.cholesky(np.eye(3))")
    done = linwise("run", "--profile", "--workload", "load.txt", "program.py")
    assert "25 calls on 1 problems" in done.stderr and "the most that linwise" in done.stderr
    assert Path("load.txt").read_text() == "cholesky(f64[3,3].F, check_finite=False) * 25\n"
    linwise("tune", "--workload", "load.txt", "--effort", "measure")
    linwise("run", "program.py", LINWISE_WISDOM_ONLY="1")


def test_a_program_that_installs_linwise_itself_is_still_counted(write):
    write("import linwise, numpy as np\nwith linwise.install(): np.linalg.det(np.eye(3))")
    assert "1 calls on 1 problems" in linwise("run", "--profile", "program.py").stderr


def test_recording_never_adds_to_a_file_that_is_no_workload(write):
    source = "import numpy as np\nnp.linalg.inv(np.eye(3))\n"
    done = linwise("run", "--profile", "--workload", write(source), "program.py")
    assert "not a workload file" in done.stderr and Path("program.py").read_text() == source
