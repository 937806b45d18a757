"""Which of a run's problems are worth tuning, and what tuning them saved."""

import statistics
from collections import Counter, defaultdict

from linwise.core import size_classes
from linwise.core.effort import Effort
from linwise.core.family import Family
from linwise.core.problem import Problem
from linwise.ops.reading import read_problem
from linwise.planning.chooser import Chooser
from linwise.planning.settings import Settings
from linwise.workload import ranges
from linwise.workload.reader import Item, Workload

_LEAST_SHARE = 1e-3  # Of the run, going by a guess at each call's time.


def _members(item: Item) -> list[Problem]:
    """Of a range, a few that are spread evenly over it."""
    if not isinstance(item, Family):
        return [item]
    return [ranges.member(item, size) for size in item.sizes[:: len(item.sizes) // 8 + 1]]


def _size(item: Item) -> int:
    return len(item.sizes) if isinstance(item, Family) else 1


def worth_tuning(chooser: Chooser, workload: Workload, run_seconds: float) -> Workload:
    def is_worth_it(item: Item, calls: int) -> bool:
        members = list(map(chooser.tuning_problem, _members(item)))
        seconds = calls * _size(item) * statistics.mean(x.rough_seconds for x in members)
        return seconds >= _LEAST_SHARE * run_seconds and members[-1].has_room

    # The largest of a size class's minor problems is tuned for them all, as their nearest wisdom.
    costly, minor = Counter[Item](), defaultdict[Problem, Counter[Problem]](Counter)
    for item, calls in workload.items():
        if isinstance(item, Problem) and item.is_users:
            continue
        if is_worth_it(item, calls):
            costly[item] = calls
        elif isinstance(item, Problem):
            minor[size_classes.largest_problem(item)][item] = calls
    for members in minor.values():
        largest = max(members, key=size_classes.large_sizes)
        if is_worth_it(largest, members.total()):
            costly[largest] = members.total()
    return costly


class RoutedChoices:
    """Those of a routed program that starts with the wisdom as it is now."""

    def __init__(self, settings: Settings) -> None:
        self._chooser = Chooser(settings._replace(effort=Effort.ESTIMATE))
        self._view = self._chooser.snapshot

    def saving(self, tuned: Chooser, item: Item) -> float:
        """In seconds, for one call of each member."""
        return _size(item) * statistics.mean(self._saving(tuned, x) for x in _members(item))

    def _saving(self, tuned: Chooser, problem: Problem) -> float:
        ranking = tuned.ranking(tuning := tuned.tuning_problem(problem))
        earlier = self._chooser.ranking(tuning, self._view)
        choices = self._chooser.choices(earlier, self._view, is_routed=True)
        old, new = next(choices, None), next(ranking.serving_order(), None)
        if not (old and new and old.candidate in ranking.costs):
            return 0
        timed = tuned.tuning_problem(read_problem(ranking.basis)) if ranking.basis else tuning
        scale = tuning.rough_seconds / timed.rough_seconds
        return (ranking.costs[old.candidate] - ranking.costs[new]) * scale
