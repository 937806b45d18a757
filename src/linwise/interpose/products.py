"""Finds routes for the loop behind `@`, and serves the calls that need Python.

The loop itself is in src/native/executor/product_router.cpp.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Array, Operand, Problem
from linwise.executor.route import new_meter
from linwise.interpose.routes import routed
from linwise.planning.decider import Decider
from linwise.tasks.base import Runner

# Wisdom for a product can reach those of a coarse key whose sizes are within this factor.
_REACH_OF_WISDOM = 4


class Verdict(NamedTuple):
    # For products with this key. The loop runs a native kernel itself, and for None NumPy's loop.
    run: Runner | None
    meter: Array
    is_by_size: bool = False  # The key is too coarse, and the loop must ask with the fine one.
    is_done: bool = False  # By a runner in Python.


def operands_of(a: Array, b: Array) -> tuple[Array, Array]:
    """The loop's stacks as the program probably had them: what repeats is one matrix."""
    if len(a) == 1 or not b.strides[0]:
        return a[0] if len(a) == 1 else a, b[0]
    return a if a.strides[0] else a[0], b


def problem_of(a: Array, b: Array) -> Problem:
    return Problem("matmul", (Operand.of(a), Operand.of(b)))


class ProductServer:
    def __init__(self, decider: Decider) -> None:
        self._decider, self._route_for = decider, functools.partial(routed, decider)

    def serve(self, a: Array, b: Array, product: Array, key: tuple[int, ...]) -> Verdict:
        """`key` tells whether it is coarse, and has the rounded length and three sizes."""
        (a, b), (is_coarse, count, m, k, n) = operands_of(a, b), key
        # Every product with the key must get the same route, whichever comes first.
        met = problem_of(a, b)
        shapes = (count, m, k)[-a.ndim :], (count, k, n)[-b.ndim :]
        layouts = ["C" if is_coarse else operand.layout for operand in met.operands]
        problem = Problem("matmul", tuple(map(Operand, [a.dtype] * 2, shapes, layouts)))
        if is_coarse and self._tells_sizes_apart(problem):
            return Verdict(None, new_meter(), is_by_size=True)
        # A recording must have the sizes that the program used.
        route = self._route_for(met if self._decider.observer else problem)
        if route.run and route.backend not in ("cpp", "numpy"):
            route = self._route_for(met)
        elif not route.calls:
            route.label = met
        route.review_if_due()
        route.count_call()
        if route.run is None or route.backend in ("cpp", "numpy"):
            return Verdict(route.run if route.backend == "cpp" else None, route.meter)
        return Verdict(route.run, route.meter, is_done=_ran_cleanly(route.run, a, b, product))

    def _tells_sizes_apart(self, problem: Problem) -> bool:
        decider = self._decider
        if decider.observer or decider.may_refuse() or decider.routed.measures:
            return True
        with decider.lock:
            if not (view := decider.snapshot).knows_any_like(str(problem)):
                return False
            layouts = itertools.product(("", ".F", ".strided"), repeat=2)
            keys = (f"matmul({problem.args[0]}{x}, {problem.args[1]}{y})" for x, y in layouts)
            return any(view.near(key, _REACH_OF_WISDOM) for key in keys)


def _ran_cleanly(run: Runner, a: Array, b: Array, product: Array) -> bool:
    """Whatever `np.errstate` could hear of is left to NumPy's loop."""
    if np.geterr()["under"] != "ignore":
        return False
    troubles: list[object] = []
    with np.errstate(over="call", invalid="call", call=lambda *trouble: troubles.append(trouble)):
        try:
            result = run(a, b)
        except unless_interrupted(MemoryError):
            return False
    if troubles or type(result) is not np.ndarray:
        return False
    product[...] = result
    return True
