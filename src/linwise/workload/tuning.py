"""Tunes a workload, costliest problem first, saving as it goes."""

import math
import time
from collections.abc import Iterator

from linwise.backends import Candidate
from linwise.core.family import Family
from linwise.planning import measuring
from linwise.planning.chooser import Chooser
from linwise.planning.explanation import Explanation, explain, explain_range
from linwise.planning.ranking import Ranking
from linwise.timing.failures import OutOfTime, TransientFailure
from linwise.timing.problem import TuningProblem
from linwise.workload import ranges
from linwise.workload.forecast import Forecast
from linwise.workload.reader import Item, Workload


def costliest_first(chooser: Chooser, workload: Workload) -> list[Item]:
    """Refuses the whole workload, before anything is allocated, if a problem is too large."""
    costs = {}
    for item, calls in workload.items():
        largest = ranges.member(item, item.sizes[-1]) if isinstance(item, Family) else item
        tuning = chooser.tuning_problem(largest)
        tuning.require_room()
        members = len(item.sizes) / 2 if isinstance(item, Family) else 1
        costs[item] = tuning.rough_seconds * calls * members
    return sorted(costs, key=lambda item: -costs[item])


class BulkTuner:
    """What is known already is not timed again, unless it came from another machine."""

    def __init__(
        self, chooser: Chooser, time_limit: float | None, forecast: Forecast | None = None
    ) -> None:
        self._chooser, self._forecast = chooser, forecast
        self._deadline = time.monotonic() + (time_limit or math.inf)
        self.had_transient_failures = False

    def outcomes(self, items: list[Item]) -> Iterator[Explanation]:
        """Of each one that is reached in time."""
        try:
            for item in items:
                if self._forecast:
                    self._forecast.begin(item)
                if isinstance(item, Family):
                    yield self._tune_range(item)
                else:
                    tuning = self._chooser.tuning_problem(item)
                    yield explain(self._chooser, tuning, self._tune(tuning))
        except OutOfTime:
            return

    def _own_ranking(self, tuning: TuningProblem) -> Ranking:
        self._chooser.store.refresh()
        entry = self._chooser.view.own_entry(tuning.key)
        timed_here = {name: record for name, record in entry.items() if not record.adopted}
        return Ranking(tuning, timed_here, self._chooser.settings)

    def _tune(self, tuning: TuningProblem) -> bool:
        ranking = self._own_ranking(tuning)
        untried = measuring.untried(self._chooser.settings, ranking)
        measured = bool(untried) and self._measure(ranking, untried)
        if self._forecast:
            self._forecast.note(tuning.problem, measured)
        return measured

    def _measure(self, ranking: Ranking, field: list[Candidate]) -> bool:
        chooser, tuning = self._chooser, ranking.tuning
        if (left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        try:
            return measuring.measure(chooser, ranking, field, left)
        finally:
            self.had_transient_failures |= any(
                type(why) is TransientFailure for why in tuning.failures.values()
            )
            chooser.store.save(strict=True)

    def _probe(self, family: Family, sizes: list[int], rankings: dict[int, Ranking]) -> bool:
        """Adds those sizes, and more between any that disagree. Tells whether it measured."""
        measured = False
        while sizes:
            for size in sizes:
                tuning = self._chooser.tuning_problem(ranges.member(family, size))
                measured |= self._tune(tuning)
                rankings[size] = self._own_ranking(tuning)
            sizes = list(ranges.further_probes(family, rankings))
        return measured

    def _tune_range(self, family: Family) -> Explanation:
        """The range itself is stored last, since that lets its members speak for one another."""
        chooser, rankings = self._chooser, dict[int, Ranking]()
        known = filter(family.spans, chooser.view.sizes(family.template))
        measured = self._probe(family, sorted({*ranges.first_probes(family), *known}), rankings)
        for size, rival in list(ranges.islands(rankings)) if measured else ():
            tuning = rankings[size].tuning
            self._measure(rankings[size], list(filter(None, [tuning.candidate(rival)])))
            rankings[size] = self._own_ranking(tuning)
        # Timing again may have made new neighbours disagree, so those are settled now too.
        measured |= self._probe(family, list(ranges.further_probes(family, rankings)), rankings)
        outcome = explain_range(chooser, family, rankings, measured)
        if outcome.winner and str(family) not in chooser.store.keys(chooser.profile):
            chooser.view.learn(str(family), {})
            chooser.store.save(strict=True)
        return outcome
