"""How work is divided among more threads than this machine may have, by counting."""

import itertools
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from support import python

from linwise.backends.base import threads_in
from linwise.core.effort import Effort
from linwise.ops.reading import read_problem
from linwise.timing.op_problem import OpProblem

MANY = 8, 64, 128
NATIVE = Path(__file__).parents[2] / "src/native"

# The kernels get a pool that runs the tasks itself, and notes how many threads could have had one.
COUNTING = """
    import ctypes, json, sys
    from linwise import _native
    from linwise.backends import kernels
    from linwise.core.effort import Effort
    from linwise.ops.reading import read_problem
    from linwise.timing.op_problem import OpProblem

    Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_ssize_t)

    @ctypes.CFUNCTYPE(None, ctypes.c_ssize_t, ctypes.c_int, Task, ctypes.c_void_p)
    def run_tasks(count, threads, task, context):
        used.append(min(count, threads))
        for number in range(count):
            task(context, number)

    capsule, name = ctypes.pythonapi.PyCapsule_New, b"linwise._native.pool"
    capsule.restype, capsule.argtypes = ctypes.py_object, [ctypes.c_void_p] * 3
    _native.pool = capsule(ctypes.cast(run_tasks, ctypes.c_void_p), name, None)
    for problem, threads in json.loads(sys.argv[1]):
        tuning, used = OpProblem(read_problem(problem), threads), []
        candidate = next(iter(tuning.offer("cpp", Effort.MEASURE).candidates.values()))
        sample = tuning.sample()
        assert tuning.fault(tuning.build(candidate)(*sample), sample) is None
        print(json.dumps(used))
"""

# The threads that the first choice takes at its widest, out of each of MANY: at least and at most.
WIDEST = {
    "inv(f64[4000,3,3])": [(2, 8)] * 3,
    "inv(f64[100,48,48])": [(8, 8), (16, 64), (16, 100)],
    "inv(f64[20,48,48])": [(4, 8), (4, 20), (4, 20)],
    "eigh(f64[6,100,100])": [(6, 6)] * 3,
    "matmul(f64[40,40], f64[40,40])": [(1, 1)] * 3,
    "matmul(f64[150,150], f64[150,150])": [(4, 8), (4, 12), (4, 12)],
    "matmul(f64[1500,1500], f64[1500,1500])": [(8, 8), (56, 64), (112, 128)],
    "matmul(f64[20,20000], f64[20000,20])": [(8, 8), (8, 32), (8, 32)],
    "solve_triangular(f64[1200,1200], f64[1200,1200])": [(8, 8), (30, 64), (30, 128)],
    "cholesky(f64[1500,1500])": [(8, 8), (20, 64), (20, 64)],
    "lu_factor(f64[1500,1500])": [(8, 8), (20, 64), (20, 64)],
    "inv(f64[1200,1200])": [(8, 8), (30, 64), (30, 128)],
    "qr(f64[6000,12], mode='economic')": [(4, 8), (4, 16), (4, 16)],
}


@pytest.fixture(scope="module")
def threads_used():
    cases = list(itertools.product(WIDEST, MANY))
    lines = python(COUNTING, json.dumps(cases)).stdout.splitlines()
    return dict(zip(cases, map(json.loads, lines), strict=True))


@pytest.mark.parametrize("problem", WIDEST)
def test_a_call_takes_the_threads_that_its_work_pays_for(problem, threads_used):
    for threads, (least, most) in zip(MANY, WIDEST[problem], strict=True):
        assert least <= max(threads_used[problem, threads], default=1) <= most, threads


def test_a_stack_shorter_than_the_pool_is_shared_out_once(threads_used):
    assert threads_used["eigh(f64[6,100,100])", 64] == [6]


@pytest.mark.parametrize("threads", MANY)
def test_a_race_tries_counts_between_one_and_all(threads):
    def counts(problem, effort):
        offer = OpProblem(read_problem(problem), threads).offer("cpp", effort)
        return {threads_in(name) for name in offer.candidates}

    for problem in ("inv(f64[4000,3,3])", "inv(f64[300,300])", "inv(f64[3000,3000])"):
        assert 1 in (found := counts(problem, Effort.MEASURE)) and 4 <= len(found) <= 5
        assert counts(problem, Effort.PATIENT) == {2**k for k in range(threads.bit_length())}
    assert threads in found


def compiled(name, *sources):
    source, flags = Path(__file__).with_name(f"{name}.cpp"), ["-std=c++20", "-pthread", "-ldl"]
    subprocess.run(["c++", source, *sources, f"-I{NATIVE}", *flags, "-o", name], check=True)
    return f"./{name}"


def numbers_from(*command, given=""):
    done = subprocess.run(
        command, input=given, capture_output=True, text=True, check=True, timeout=120
    )
    return [list(map(int, line.split())) for line in done.stdout.splitlines()]


def test_cutting_a_product_adds_a_fifth_at_most_and_leaves_few_threads_idle():
    cases = list(itertools.product([24, 150, 700, 3000], [24, 150, 700, 3000], MANY))
    given = "\n".join(" ".join(map(str, case)) for case in cases)
    pieces = numbers_from(compiled("print_grid"), given=given)
    for (rows, cols, threads), (height, width) in zip(cases, pieces, strict=True):
        down, across, padded = math.ceil(rows / height), math.ceil(cols / width), cols + -cols % 8
        work = (rows + 8 * down) * (padded + 4 * across) / ((rows + 8) * (padded + 4))
        assert down * across <= threads and (work <= 1.2 or down * across == 2)
        assert min(rows, cols) < 700 or down * across >= 0.75 * threads


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for a function of the C library")
def test_the_caller_wakes_two_workers_however_many_there_are():
    program = compiled("count_wakes", NATIVE / "executor/pool.cpp")
    for threads in MANY:
        ((wakes, present),) = numbers_from(program, str(threads))
        assert wakes <= 2 and present == threads
