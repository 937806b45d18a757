"""Replacements that run the planner's winner, and the original on anything out of the ordinary."""

import copy
import threading
from typing import Any

import numpy as np

# Imported now, so that it holds NumPy's own functions rather than their replacements.
import linwise.backends.numpy_backend  # noqa: F401
from linwise.executor import Executor
from linwise.interpose.targets import Function, Target, replace_all
from linwise.ops.base import Call, Op, Unplanned
from linwise.planning.route import Route
from linwise.planning.router import Router
from linwise.problem import Problem
from linwise.task import Runner


class _Planning(threading.local):
    under_way = False


_planning = _Planning()


def _defer(*operands: Any, **options: Any) -> Any:
    return NotImplemented


def is_ordinary(op: Op, args: Any, kwargs: Any) -> bool:
    try:
        return all(type(operand) is np.ndarray for operand in op.bound(args, kwargs).operands)
    except (TypeError, ValueError):
        return False


class _Deferring(Executor):
    """Returns NotImplemented wherever the planner would raise, warn or call its reference."""

    def __init__(self, op: Op, router: Router) -> None:
        def route_for(problem: Problem) -> Route:
            # Checking a candidate calls the very functions that were replaced.
            _planning.under_way = True
            try:
                route = copy.copy(router.route(problem))
            finally:
                _planning.under_way = False
            route.rerun = _defer
            return route

        super().__init__(op, route_for)

    def miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if _planning.under_way or not is_ordinary(self.op, args, kwargs):
            return NotImplemented
        return super().miss(*args, **kwargs)

    def unplanned(self, call: Call, reason: Unplanned) -> Runner:
        return _defer

    def advise(self, *arguments: Any) -> None:
        """The program's author never asked for linwise's advice."""


def install(router: Router) -> None:
    def replacement(target: Target, original: Function) -> Function:
        planned = target.adapt(_Deferring(target.op, router).function)

        def routed(*args: Any, **kwargs: Any) -> Any:
            result = planned(*args, **kwargs)
            return original(*args, **kwargs) if result is NotImplemented else result

        return routed

    replace_all(replacement)
