"""A plan: the choice for one problem, as users see it."""

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from linwise.core.errors import UsageError
from linwise.core.problem import Problem
from linwise.executor.calls import Executor
from linwise.executor.route import Route
from linwise.ops import op_named
from linwise.ops.base import Call, Flags, Unplanned
from linwise.tasks.base import Runner

if TYPE_CHECKING:
    from linwise.api.planner import Planner


class _PlanExecutor(Executor):
    """Supplies the problem's flags and refuses every other problem."""

    def __init__(
        self, problem: Problem, route_for: Callable[[Problem], Route], kind: str = "numpy"
    ) -> None:
        def route_if_same(posed: Problem) -> Route:
            if posed != problem:
                raise UsageError(f"this plan is for {problem}, not {posed}")
            return route_for(problem)

        super().__init__(op_named(problem.op), route_if_same, kind)
        self._problem = problem
        self.gives_advice = True

    def for_kind(self, kind: str) -> Executor:
        executor = _PlanExecutor(self._problem, self._route_for, kind)
        executor.gives_advice = self.gives_advice
        return executor

    def needs_advice(self, args: Sequence[Any], kwargs: Flags) -> bool:
        return self.gives_advice and super().needs_advice(args, kwargs)

    def bind(self, args: Sequence[Any], kwargs: Flags) -> Call:
        positional = list(inspect.signature(self.op.bind).parameters)[: len(args)]
        flags = {name: value for name, value in self._problem.keywords if name not in positional}
        return super().bind(args, {**flags, **kwargs})

    def unplanned(self, call: Call, reason: Unplanned) -> Runner:
        raise UsageError(f"this plan is for {self._problem}, but {reason}")


class Plan:
    """Call it with the op's operands; the flags are the ones it was made with.

    `backend` names the winner and `timings` maps candidates to seconds, fastest first. `source` is
    "measured", "wisdom", "nearby" or "estimate". Operands of another dtype, shape or layout raise
    `UsageError`.
    """

    def __init__(
        self,
        planner: "Planner",
        route: Route,
        route_for: Callable[[Problem], Route],
        needs_advice: bool = False,
    ) -> None:
        self.problem = str(route.problem)
        self.backend, self.source, self.timings = route.backend, route.source, dict(route.timings)
        self._planner = planner
        self._executor = _PlanExecutor(route.problem, route_for)
        self._executor.gives_advice = needs_advice
        self._function = self._executor.function

    def __call__(self, *operands: Any, **options: Any) -> Any:
        return self._function(*operands, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._planner.plan, (self.problem,), {"gives_advice": self._executor.gives_advice}

    def __setstate__(self, state: dict[str, bool]) -> None:
        """A problem's notation does not say whether a default was chosen or left."""
        self._executor.gives_advice = state["gives_advice"]

    def __repr__(self) -> str:
        return f"<Plan {self.problem} on {self.backend} ({self.source})>"
