"""A route: the ready callable for one problem or size class, and how it came to be chosen."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from linwise.backends import Candidate
from linwise.core import size_classes
from linwise.core.problem import Problem
from linwise.core.size_classes import Sizes
from linwise.ops.base import USUAL, CallOptions
from linwise.tasks.base import Runner
from linwise.timing.problem import TuningProblem
from linwise.wisdom.records import backend_of

Source: TypeAlias = Literal["measured", "wisdom", "nearby", "estimate", "untuned", "missing"]

_NEVER = 2**62
_RETIRED = -1


def new_meter(is_retired: bool = False) -> "np.ndarray[tuple[int], np.dtype[np.int64]]":
    """The calls so far, and the count at which to review. meter.hpp reads them."""
    return np.array((0, _RETIRED if is_retired else _NEVER), np.int64)


class Members(NamedTuple):
    """The problems of a size class that a route serves."""

    calls: dict[Sizes, int]
    admit: Callable[[Sizes], None]  # Adds those sizes to `calls`, if the route serves them.

    @classmethod
    def admitting(cls, admits: Callable[[Sizes], bool]) -> Self:
        calls: dict[Sizes, int] = {}

        def admit(sizes: Sizes) -> None:
            if admits(sizes):
                calls.setdefault(sizes, 0)

        return cls(calls, admit)


class Route:
    """With no runner, a routed function's original serves."""

    members: Members | None = None
    label: Problem | None = None  # The first that was met, if its sizes were rounded.
    on_review: Callable[["Route"], None] | None = None
    on_count: Callable[["Route"], None] | None = None  # For a recorder, at each review.
    # It is given the call, and makes it.
    on_first_call: Callable[[Callable[[], Any]], Any] | None = None

    def __init__(
        self, tuning: TuningProblem, candidate: str, source: Source, run: Runner | None
    ) -> None:
        self.problem = tuning.problem  # Of a size class, the first that was met.
        self.tuning, self.candidate, self.source = tuning, candidate, source
        self.run, self.reference = run, tuning.reference
        self.timings: dict[str, float] = {}
        self._earlier_calls: dict[str, int] = {}  # Those of the routes that it replaced.
        self.meter = new_meter()
        self._counts = self.meter.data  # Python reads a memoryview several times faster.

    def runner_with(self, options: CallOptions) -> Runner | None:
        return self.run if options == USUAL or not self.run else self._other_runners(options)

    @functools.cached_property
    def _other_runners(self) -> Callable[[CallOptions], Runner]:
        return functools.lru_cache(16)(
            functools.partial(self.tuning.build_with, name=self.candidate)
        )

    def served_by(self, candidate: Candidate) -> "Route":
        """A new route for the same problems."""
        route = Route(self.tuning, candidate.name, "measured", self.tuning.build(candidate))
        route.problem, route.label = self.problem, self.label
        if old := self.members:
            route.members = Members.admitting(lambda sizes: old.admit(sizes) or sizes in old.calls)
        return route

    def succeed(self, old: "Route") -> None:
        old.retire()
        self._earlier_calls = old.calls_by_problem()

    def count_call(self, problem: Problem | None = None) -> None:
        self._counts[0] += 1
        if self.members and problem and problem != self.problem:
            sizes = size_classes.large_sizes(problem)
            self.members.calls[sizes] = self.members.calls.get(sizes, 0) + 1

    def calls_by_problem(self) -> Counter[str]:
        calls, own = Counter(self._earlier_calls), size_classes.large_sizes(self.problem)
        others = self.members.calls.copy() if self.members else {}
        calls[str(self.label or self.problem)] += self.calls - sum(others.values())
        for sizes, count in others.items():
            member = size_classes.resized(self.problem, dict(zip(own, sizes, strict=True)))
            calls[str(member)] += count
        return calls

    @property
    def seconds(self) -> float:
        """A call's time, measured or guessed."""
        return self.timings.get(self.candidate, self.tuning.rough_seconds)

    @property
    def backend(self) -> str:
        return backend_of(self.candidate)

    @property
    def calls(self) -> int:
        return self._counts[0]

    @property
    def is_retired(self) -> bool:
        return self._counts[1] == _RETIRED

    def review_after(self, calls: int) -> None:
        # No other thread can run between the test and the assignment, so no retirement is lost.
        limit = self.calls + calls
        if self._counts[1] != _RETIRED:
            self._counts[1] = limit

    def review_if_due(self) -> None:
        """It sets the next review first, so that one that is interrupted is tried again."""
        if self._counts[0] >= self._counts[1] != _RETIRED:
            listeners = [*filter(None, (self.on_count, self.on_review))]
            self.review_after(self.calls // 4 + 1 if listeners else _NEVER)
            for listener in listeners:
                listener(self)

    def retire(self) -> None:
        """The executor's entries for it then go back to the planner."""
        self._counts[1] = _RETIRED
