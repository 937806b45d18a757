"""The table behind one op of a planner, for NumPy arrays."""

import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from linwise.core.errors import TriangleWarning, Unplanned
from linwise.core.problem import Problem
from linwise.executor.route import Route
from linwise.executor.table import CallTable, Posed, Steps
from linwise.ops.base import Call, Flags, Op, ResultAdapter
from linwise.ops.recovery import recovery, warn_caller
from linwise.tasks.base import Runner

AdapterFor = Callable[[Call], ResultAdapter | None]


class Executor(CallTable):
    """`function` has the op's signature."""

    def __init__(self, op: Op, route_for: Callable[[Problem], Route]) -> None:
        super().__init__(route_for)
        self.op = op
        self._start("numpy", op.result_adapter)

    def _start(self, kind: str, adapter_for: AdapterFor) -> None:
        self._kind, self._adapter_for, self.function = kind, adapter_for, self.dispatcher()
        self._counter_for = functools.lru_cache(4096)(lambda *spelling: itertools.count())

    def for_views(self, kind: str, adapter_for: AdapterFor) -> Self:
        """One that takes NumPy arrays for views of that kind's tensors."""
        twin = copy.copy(self)
        twin._start(kind, adapter_for)
        return twin

    def bind(self, args: Sequence[Any], kwargs: Flags) -> Call:
        return self.op.bound(args, kwargs)

    def needs_advice(self, args: Sequence[Any], kwargs: Flags) -> bool:
        return self.op.needs_advice(args, kwargs)

    def pose(self, args: Sequence[Any], kwargs: Flags) -> Posed:
        op, call = self.op, self.bind(args, kwargs)
        problem, arrays = op.problem_of(call, self._kind)
        if call.out is not None:
            (result,) = op.task(op.call_of(problem)).results
            if (call.out.shape, call.out.dtype) != (result.shape, result.dtype):
                raise Unplanned("casting and broadcasting into `out` have rules of their own")
        needs_advice, options = self.needs_advice(args, kwargs), op.call_options(call)

        def steps(route: Route) -> Steps:
            is_new = needs_advice and not next(self._counter_for(problem, len(args), *kwargs))
            if is_new and (advice := op.advise(call._replace(operands=tuple(arrays)))):
                warn_caller(advice, TriangleWarning)
            reference = functools.partial(route.reference, **dict(options.tolerances))
            recover = recovery(op, call, reference)
            return Steps(route.runner_with(options), recover, self._adapter_for(call))

        return Posed(call, problem, arrays, steps, may_share=not needs_advice)

    def unplanned(self, call: Call, reason: Unplanned) -> Runner:
        reference = functools.partial(self.op.reference, **call.flags)
        if not self.op.can_fail:
            return reference
        return functools.partial(recovery(self.op, call, reference), None)

    def serve_unplanned(self, reason: Unplanned, args: Sequence[Any], kwargs: Flags) -> Any:
        run = self.unplanned(call := self.bind(args, kwargs), reason)
        if call.out is not None:
            return run(*call.operands, out=call.out)
        steps = Steps(run, _as_returned, self._adapter_for(call))
        # The table hands on plain arrays, which would not do for a subclass.
        are_plain = all(type(operand) in (np.ndarray, list, tuple) for operand in call.operands)
        if are_plain and len({*map(id, call.operands)}) == len(call.operands):
            self.remember_unplanned(steps, args, kwargs, call.operands)
        return self.serve(steps, call.operands)


def _as_returned(result: None, *operands: Any) -> None:
    return result
