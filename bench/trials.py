"""The parts of the benchmarks that need a process of their own. Imports are timed too."""

import json
import sys
from pathlib import Path
from time import perf_counter

import numpy as np


def _library(name):
    if name == "scipy":
        import scipy.linalg

        return scipy.linalg
    from linwise import planner

    return planner


def first_call(library):
    start = perf_counter()
    _library(library).solve(np.eye(50) + 0.01, np.ones(50))
    return perf_counter() - start


def alternation(n):
    """For each op at the default effort, a turn of the loop over the sum of its parts."""
    from cases import OPS, Case, scipy_style_call
    from timing import burst, medians

    A = np.random.default_rng(0).standard_normal((int(n), int(n)))

    def slowdown(call):
        def loop():
            for _ in range(10):
                A @ A, call()

        trials = {"loop": loop, "product": lambda: A @ A, "op": call}
        times = medians({name: lambda f=f: burst(f, 0.1) for name, f in trials.items()}, 3)
        return times["loop"] / 10 / (times["product"] + times["op"])

    cases = [Case(op, int(n), None) for op in OPS.split() if op != "matmul"]
    calls = {c.op: scipy_style_call(_library("linwise"), c, c.operands()) for c in cases}
    (definite,) = Case("cholesky", int(n), None).operands()
    calls["scipy"] = lambda: _library("scipy").cho_factor(definite)
    return {name: slowdown(call) for name, call in calls.items()}


def _held(call):
    """Its result, its time and the memory that it adds at its peak."""

    def resident(field):
        return 1024 * int(Path("/proc/self/status").read_text().partition(field)[2].split()[0])

    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = resident("VmRSS:"), perf_counter()
    result = call()
    return result, perf_counter() - start, resident("VmHWM:") - before


def orthogonal_memory(library, number):
    """Of a problem's first call, at the default settings."""
    from orthogonal_cases import LARGE

    case = LARGE[int(number)]
    function = getattr(_library(library), case.op)
    warm_up = case._replace(m=min(case.m, 300), n=min(case.n, 300), stack=min(case.stack, 1000))
    function(*warm_up.operands(), **case.keywords)
    operands = case.operands()
    return _held(lambda: function(*operands, **case.keywords))[2]


def memory(op, stack, n, backend):
    """A call's time, the memory that it adds at its peak, and the size of result and operands."""
    from cases import Case, scipy_style_call

    from linwise import Planner

    planner = Planner(wisdom=":memory:", effort="estimate", backends=[backend])
    case = Case(op, int(n), None, int(stack), columns=0 if op == "matmul" else 1)
    # Loading the libraries and starting their threads is no part of a call's memory.
    warm_up = case._replace(n=min(case.n, 1500), stack=min(case.stack, 1000))
    scipy_style_call(planner, warm_up, warm_up.operands())()
    operands = case.operands()
    result, seconds, held = _held(scipy_style_call(planner, case, operands))
    return seconds, held, sum(x.nbytes for x in (result, *operands))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
