"""How long the rest of a workload will take to tune, going by the part that is done."""

import time
from collections.abc import Iterable

from linwise.core.effort import Effort
from linwise.core.family import Family
from linwise.core.problem import Problem
from linwise.planning.chooser import Chooser
from linwise.workload import ranges
from linwise.workload.reader import Item

# Beside the calls themselves, tuning a problem takes about as long as one call of this many seconds
# would add: the bursts of short calls, and the waits for other libraries' threads.
_OVERHEAD = {Effort.MEASURE: 2e-3, Effort.PATIENT: 2e-2, Effort.EXHAUSTIVE: 4e-2}


class Forecast:
    def __init__(
        self, chooser: Chooser, items: Iterable[Item], passes: int, deadline: float
    ) -> None:
        self._chooser, self._deadline = chooser, deadline
        self._weights = {item: self._weight(item) for item in items}
        self._waiting = passes * sum(self._weights.values())
        self._under_way = 0.0  # The weight that is left of the item in hand.
        self._done = self._spent = 0.0
        self._last_ended = time.monotonic()

    def begin(self, item: Item) -> None:
        self._under_way = self._weights[item]
        self._waiting -= self._under_way

    def note(self, problem: Problem, was_timed: bool) -> None:
        """An item, or a member of one. What was known already says nothing of the pace."""
        now, weight = time.monotonic(), self._weights.get(problem) or self._weight(problem)
        self._under_way = max(self._under_way - weight, 0)
        if was_timed:
            self._done += weight
            self._spent += now - self._last_ended
        self._last_ended = now

    def seconds_left(self) -> float | None:
        if not self._done:
            return None
        rest = (self._waiting + self._under_way) * self._spent / self._done
        return max(min(self._last_ended + rest, self._deadline) - time.monotonic(), 0)

    def _weight(self, item: Item) -> float:
        if isinstance(item, Family):
            return sum(self._weight(ranges.member(item, n)) for n in ranges.first_probes(item))
        return (
            _OVERHEAD[self._chooser.settings.effort]
            + self._chooser.tuning_problem(item).rough_seconds
        )
