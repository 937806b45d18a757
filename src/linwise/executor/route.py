"""A route: the ready callable for one problem, and how it came to be chosen."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from linwise.core.problem import Array
from linwise.ops.base import USUAL, CallOptions
from linwise.tasks.base import Runner
from linwise.timing.problem import TuningProblem
from linwise.wisdom.records import backend_of

Source: TypeAlias = Literal["measured", "wisdom", "nearby", "estimate", "untuned"]

MOST_MANNERS = 16  # Whose runners are kept.
_NEVER = 2**62
_RETIRED = -1


def new_meter() -> "np.ndarray[tuple[int], np.dtype[np.int64]]":
    """The calls so far, the count at which to review, and what else `Meter` in meter.hpp keeps."""
    return np.array([0, _NEVER, 0, 0], np.int64)


def retire(meter: Array) -> None:
    """The executor's entries that have it then go back to the planner."""
    meter[1] = _RETIRED


class Band(NamedTuple):
    """The other lengths that a route serves."""

    axes: tuple[int, ...]  # Where each operand has the length, or -1.
    shortest: int
    longest: int
    tally: dict[int, int]  # Calls by length.

    def length_of(self, operands: Sequence[Array]) -> int:
        position = next(i for i, axis in enumerate(self.axes) if axis >= 0)
        return int(operands[position].shape[self.axes[position]])


class Route:
    band: Band | None = None
    is_trial = False  # Then several candidates take turns behind its runner.
    on_review: Callable[["Route"], None] | None = None
    on_first_call: Callable[[float], None] | None = None  # Is told how long it took.

    def __init__(
        self, tuning: TuningProblem, candidate: str, source: Source, run: Runner, seconds: float
    ) -> None:
        self.problem, self.candidate, self.source = tuning.problem, candidate, source
        self.tuning, self.run, self.reference = tuning, run, tuning.reference
        self.runner_for: Callable[[CallOptions], Runner] = functools.partial(
            tuning.build_with, name=candidate
        )
        self._unusual: dict[CallOptions, Runner] = {}
        self.seconds = seconds  # A call's time, measured or guessed.
        self.timings: dict[str, float] = {}
        self._earlier_calls: Counter[str] = Counter()  # Those of the routes that it replaced.
        self.meter = new_meter()
        self._counts = self.meter.data  # Python reads a memoryview several times faster.

    def runner_with(self, options: CallOptions) -> Runner:
        if options == USUAL:
            return self.run
        if (run := self._unusual.get(options)) is None:
            if len(self._unusual) >= MOST_MANNERS:
                self._unusual.clear()
            run = self._unusual[options] = self.runner_for(options)
        return run

    def serving_by(self, run: Runner, band: Band | None) -> "Route":
        """A new route for the same choice."""
        route = Route(self.tuning, self.candidate, self.source, run, self.seconds)
        route.timings, route.band = self.timings, band and band._replace(tally={})
        return route

    def succeed(self, old: "Route") -> None:
        old.retire()
        self._earlier_calls = old.calls_by_problem()

    def spans(self, length: int) -> bool:
        return self.band is not None and self.band.shortest <= length <= self.band.longest

    def calls_by_problem(self) -> Counter[str]:
        calls = self._earlier_calls.copy()
        tally = self.band.tally.copy() if self.band else {}
        if length := self.tuning.length:
            calls.update({length.template.key(n): count for n, count in tally.items()})
        # The loop behind `@` counts calls, but not their lengths.
        if (untallied := self.calls - sum(tally.values())) > 0 or not self.band:
            calls[self.tuning.key] += untallied
        return calls

    @property
    def backend(self) -> str:
        return backend_of(self.candidate)

    @property
    def calls(self) -> int:
        return self._counts[0]

    @property
    def is_due(self) -> bool:
        """For review, unless it is retired."""
        return self._counts[0] >= self._counts[1]

    @property
    def is_retired(self) -> bool:
        return self._counts[1] == _RETIRED

    def count_call(self, operands: Sequence[Array] = ()) -> None:
        self._counts[0] += 1
        if self.band and operands:
            length = self.band.length_of(operands)
            self.band.tally[length] = self.band.tally.get(length, 0) + 1

    def timed_if_first(self, serve: Callable[[Any], Any], operands: Sequence[Array]) -> Any:
        if (listener := self.on_first_call) is None:
            return serve(operands)
        self.on_first_call, start = None, perf_counter()
        result = serve(operands)
        listener(perf_counter() - start)
        return result

    def review_after(self, calls: float) -> None:
        # A retirement by another thread can be lost only between these two steps, which run no
        # code that would let that thread in.
        limit = self.calls + int(min(calls, _NEVER))
        if self._counts[1] != _RETIRED:
            self._counts[1] = limit

    def review(self) -> None:
        """Puts off the next review first, so that one that is interrupted is tried again."""
        self.review_after(max(self.calls, 1) if self.on_review else _NEVER)
        if self.on_review and not self.is_retired:
            self.on_review(self)

    def stop_reviews(self) -> None:
        self.on_review = None
        self.review_after(_NEVER)

    def retire(self) -> None:
        retire(self.meter)
