"""`linwise run --compare`."""

import math
import re

import numpy as np
import pytest
from support import linwise, python

from linwise.interpose.differences import differences

PROGRAM = """
    import hashlib, numpy as np, scipy.linalg as sl
    random = np.random.default_rng(0)
    stack, a = random.random((300, 5, 5)), random.random((60, 60))
    for _ in range(4):
        results = [
            stack @ stack, np.linalg.inv(stack), np.linalg.solve(sl.hilbert(9), np.ones(9)),
            sl.cho_factor(a.T.dot(a))[0], sl.det(np.asfortranarray(a), overwrite_a=True),
            sl.lu_solve(sl.lu_factor(a.copy("F"), True), a[0].copy(), overwrite_b=True),
            np.linalg.eigh(stack + stack.mT)[1], np.linalg.cond(a), np.linalg.eigvals(a),
            np.linalg.inv(np.asmatrix(a)), a[:3, :3] @ a[:3, :3], stack[0, :3] @ stack,
        ]
    print([hashlib.md5(np.asarray(x).tobytes()).hexdigest() for x in results])
"""


def rows_of(report):
    rows = [re.split(r"\s\s+", line.strip()) for line in report.splitlines()]
    return {row[0].partition("(")[0]: row for row in rows[1:] if len(row) == 7}


def test_the_program_gets_the_originals_bits_and_the_report_has_each_routed_call(write):
    plain, done = python(PROGRAM), linwise("run", "--compare", write(PROGRAM))
    assert done.stdout == plain.stdout != linwise("run", "program.py").stdout
    rows = rows_of(done.stderr)
    assert {"matmul", "inv", "solve", "cho_factor", "det", "eigh", "lu_solve"} <= set(rows)
    for name, (_, calls, theirs, ours, _, difference, caller) in rows.items():
        assert calls == "4" and caller.startswith("program.py:")
        assert all(re.fullmatch(r"[\d.]+ [nµm]?s", time) for time in (theirs, ours))
        assert difference == "none" or (float(difference) > 1e-10) == (name == "solve"), name
    assert 0 < float(rows["inv"][5]) < 1e-10 < float(rows["solve"][5])


def test_other_signs_are_told_apart_from_other_values(write):
    done = linwise("run", "--compare", "--any-signs", write(PROGRAM))
    assert done.stdout == python(PROGRAM).stdout
    size, signs = rows_of(done.stderr)["eigh"][5].split("; ")
    assert float(size) < 1e-10 and signs == "other signs in 4 calls"


def test_a_program_with_no_routed_call_is_told_so():
    assert "No call was routed" in linwise("run", "--compare", "-c", "import numpy").stderr


STACK = np.array([1e9 * np.eye(2), np.eye(2)])


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "expected"),
    [
        ("inv", STACK + 0.25, STACK, 0.25),
        ("inv", STACK * [1, np.nan], STACK * [1, np.nan], 0),
        ("inv", STACK * [1, np.nan], STACK, math.inf),
        ("det", np.array([3.0, 1.5]), np.array([3.0, 1.0]), 0.5),
        ("slogdet", (np.ones(2), np.full(2, 1e-9)), (np.ones(2), np.zeros(2)), 1e-9),
        ("lu_factor", (STACK, np.array([0, 1])), (STACK, np.array([1, 1])), math.inf),
    ],
)
def test_a_difference_is_relative_to_each_matrix(name, ours, theirs, expected):
    assert differences(name, ours, theirs, STACK) == (False, pytest.approx(expected))


def test_the_report_warns_of_times_that_were_taken_in_threads():
    source = "import threading, numpy; threading.Thread(None, numpy.linalg.inv, args=[[[2]]]).{}()"
    for method in ("start", "run"):
        report = linwise("run", "--compare", "-c", source.format(method)).stderr
        assert "1 routed call" in report and ("the GIL" in report) == (method == "start")
