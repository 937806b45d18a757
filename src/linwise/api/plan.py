"""A plan: the choice for one problem, as users see it."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from linwise.core.errors import Unplanned, UsageError
from linwise.core.native import Forwarder
from linwise.core.problem import Problem
from linwise.executor.route import Route
from linwise.ops import op_named
from linwise.ops.base import Call, Errors, Flags
from linwise.tasks.base import Runner
from linwise.tensors import compiling
from linwise.tensors.context import TensorContext, TensorExecutor


class _PlanExecutor(TensorExecutor):
    """Supplies the problem's flags and refuses every other problem."""

    def __init__(
        self,
        problem: Problem,
        route_for: Callable[[Problem], Route],
        context: TensorContext,
        options: dict[str, Any],
    ) -> None:
        def route_if_same(posed: Problem) -> Route:
            if posed != problem:
                raise UsageError(f"this plan is for {problem}, not {posed}")
            return route_for(problem)

        super().__init__(op_named(problem.op), route_if_same, context)
        self._problem, self._options = problem, options
        self._parameters = list(inspect.signature(self.op.bind).parameters)

    def needs_advice(self, args: Sequence[Any], kwargs: Flags) -> bool:
        return self._options["gives_advice"] and super().needs_advice(args, kwargs)

    def bind(self, args: Sequence[Any], kwargs: Flags) -> Call:
        positional = self._parameters[: len(args)]
        given = (*self._problem.keywords, *self._options["tolerances"])
        flags = {name: value for name, value in given if name not in positional}
        if self.op.can_fail:
            flags["errors"] = self._options["errors"]
        return super().bind(args, {**flags, **kwargs})

    def unplanned(self, call: Call, reason: Unplanned) -> Runner:
        raise UsageError(f"this plan is for {self._problem}, but {reason}")


class Plan(Forwarder):
    """Call it with the op's operands; the flags are the ones it was made with.

    `backend` names the winner and `timings` maps candidates to seconds, fastest first. `source` is
    "measured", "wisdom", "nearby" or "estimate". Operands of another dtype, shape or layout raise
    `UsageError`.
    """

    def __init__(
        self,
        replan: Callable[[str], "Plan"],
        route: Route,
        route_for: Callable[[Problem], Route],
        context: TensorContext,
        gives_advice: bool,
        errors: Errors,
        tolerances: Sequence[tuple[str, float]] = (),
    ) -> None:
        self.problem = str(route.problem)
        self.backend, self.source, self.timings = route.backend, route.source, dict(route.timings)
        self._replan = replan
        # What the problem's notation does not say.
        self._options = {"gives_advice": gives_advice, "errors": errors, "tolerances": tolerances}
        self._function = _PlanExecutor(route.problem, route_for, context, self._options).function
        compiling.make_traceable(self, vars(self._function)["_traced"])

    def __reduce__(self) -> tuple[Any, ...]:
        return self._replan, (self.problem,), self._options

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._options.update(state)

    def __repr__(self) -> str:
        return f"<Plan {self.problem} on {self.backend} ({self.source})>"
