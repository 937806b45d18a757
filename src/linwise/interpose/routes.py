"""The route for a routed call, and the count of those that `wisdom_only` leaves without one."""

import os

from linwise.core import isolation, system
from linwise.core.problem import Problem
from linwise.executor.route import Route
from linwise.planning.decider import Decider

_reporting: set[tuple[int, Decider]] = set()  # The processes and deciders that report at exit.


def routed(decider: Decider, problem: Problem) -> Route:
    route = decider.routed.route(problem)
    is_miss = route.run is None and decider.settings.wisdom_only
    if is_miss and (reporter := (os.getpid(), decider)) not in _reporting:
        _reporting.add(reporter)
        system.at_exit(_report_misses)
    return route


def _report_misses() -> None:
    deciders = [decider for process, decider in _reporting if process == os.getpid()]
    _reporting.clear()
    if calls := sum(int(meter[0]) for decider in deciders for meter in decider.routed.misses):
        news = f"{calls:,} routed call{'s' * (calls > 1)} had no wisdom, and went to NumPy or SciPy"
        isolation.say(news)
