"""Replacements that run the planner's winner, and the original on anything out of the ordinary."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Problem
from linwise.executor.calls import Executor
from linwise.executor.route import Route
from linwise.interpose.targets import Function, Target, replace_all
from linwise.ops.base import Call, Op
from linwise.planning.decider import Decider
from linwise.tasks.base import Runner

_is_planning = ContextVar("is_planning", default=False)


def _defer(*operands: Any, **options: Any) -> Any:
    return NotImplemented


def is_ordinary(op: Op, args: Any, kwargs: Any) -> bool:
    try:
        # The originals have no `errors`, and must say so.
        operands = type(op).bind(*args, **kwargs).operands
        return all(type(operand) is np.ndarray for operand in operands)
    except (TypeError, ValueError):
        return False


class _Deferring(Executor):
    """Returns NotImplemented wherever the planner would raise, warn or call its reference."""

    def __init__(self, op: Op, decider: Decider) -> None:
        def route_for(problem: Problem) -> Route:
            # A plug-in may call the very functions that were replaced.
            token = _is_planning.set(True)
            try:
                return decider.route(problem)
            finally:
                _is_planning.reset(token)

        super().__init__(op, route_for)

    def miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if _is_planning.get() or not is_ordinary(self.op, args, kwargs):
            return NotImplemented
        return super().miss(*args, **kwargs)

    def recovery(self, call: Call, reference: Runner) -> Runner:
        return _defer

    def unplanned(self, call: Call, reason: Unplanned) -> Runner:
        return _defer

    def advise(self, *arguments: Any) -> None:
        """The program's author never asked for linwise's advice."""


def install(decider: Decider) -> None:
    def replacement(target: Target, original: Function) -> Function:
        planned = target.adapt(_Deferring(target.op, decider).function)

        def routed(*args: Any, **kwargs: Any) -> Any:
            result = planned(*args, **kwargs)
            return original(*args, **kwargs) if result is NotImplemented else result

        return routed

    replace_all(replacement)
