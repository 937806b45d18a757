"""Finds routes for the loop behind `@`, and serves the calls that need Python.

The loop itself is in src/native/executor/product_router.cpp.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linwise.core import blas
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Array, Operand, Problem
from linwise.executor.route import Route
from linwise.executor.stand_in import Source
from linwise.tasks.base import Runner

_MOST_KEPT = 256


class Verdict(NamedTuple):
    # For products like this one. The loop runs a native kernel itself, and for None NumPy's loop.
    run: Runner | None
    meter: Array
    is_done: bool = False  # Otherwise the loop does so now, with NumPy's for any other runner.
    on_time: Callable[[float], None] | None = None  # Is told how long that took.


def operands_of(a: Array, b: Array) -> tuple[Array, Array]:
    """The loop's stacks as the program probably had them: what repeats is one matrix."""
    if len(a) == 1 or not b.strides[0]:
        return a[0] if len(a) == 1 else a, b[0]
    return a if a.strides[0] else a[0], b


def problem_of(a: Array, b: Array) -> Problem:
    return Problem("matmul", (Operand.of(a), Operand.of(b)))


class ProductServer:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._in_python: dict[tuple[Any, ...], Route] = {}  # Those that come here at every call.

    def serve(self, a: Array, b: Array, product: Array) -> Verdict:
        try:
            return self._serve(*operands_of(a, b), product)
        except Exception:
            # The loop can pass an exception only to the main thread.
            if threading.current_thread() is threading.main_thread():
                raise
            return Verdict(None, self._source.refusals)

    def _serve(self, a: Array, b: Array, product: Array) -> Verdict:
        key = a.dtype, a.shape, a.strides, b.shape, b.strides, blas.thread_counter()()
        if not (route := self._in_python.get(key)) or route.is_due:
            refusals = self._source.refusals
            if not (route := self._source.route(problem_of(a, b), (a, b))):
                return Verdict(None, refusals)
        route.count_call()
        if not route.is_trial and route.backend in ("cpp", "numpy"):
            listener, route.on_first_call = route.on_first_call, None
            return Verdict(
                route.run if route.backend == "cpp" else None, route.meter, False, listener
            )
        if len(self._in_python) >= _MOST_KEPT:
            self._in_python.clear()
        self._in_python[key] = route
        return Verdict(route.run, route.meter, _ran_cleanly(route, a, b, product))


def _ran_cleanly(route: Route, a: Array, b: Array, product: Array) -> bool:
    """Whatever `np.errstate` could hear of is left to NumPy's loop."""
    if np.geterr()["under"] != "ignore":
        return False
    troubles: list[object] = []
    with np.errstate(over="call", invalid="call", call=lambda *trouble: troubles.append(trouble)):
        try:
            result = route.timed_if_first(lambda operands: route.run(*operands), (a, b))
        except unless_interrupted(MemoryError):
            return False
    if troubles or type(result) is not np.ndarray:
        return False
    product[...] = result
    return True
