"""Races a problem once it has proved busy. The verdict is for the next process."""

import functools
from collections.abc import Callable

from linwise.core import interlock
from linwise.executor.route import Route
from linwise.planning import measuring
from linwise.planning.chooser import Chooser

_BUSY_SECONDS = 0.02  # Of a problem's own calls.
_LEAST_AGE = 0.2  # By then the threads of the program's set-up have stopped spinning.


class LateRace:
    """A route's `on_review`. `replace` is given its successor, if other threads are faster."""

    def __init__(self, chooser: Chooser, replace: Callable[[Route], object]) -> None:
        self._chooser, self._replace, self._start = chooser, replace, chooser.clock.now()

    def __call__(self, route: Route) -> None:
        age = self._chooser.clock.now() - self._start
        worked = min(route.calls * route.seconds, age)
        is_due = worked >= _BUSY_SECONDS and age >= _LEAST_AGE
        # A call does not wait for another thread's planning.
        if is_due and (lock := self._chooser.lock).acquire(blocking=False):
            try:
                interlock.undisturbed(functools.partial(self._race, route, worked))
            finally:
                lock.release()

    def _race(self, route: Route, worked: float) -> None:
        chooser = self._chooser
        ranking = chooser.ranking(tuning := chooser.tuning_problem(route.problem), exact=True)
        field = measuring.field_in_a_program(chooser.settings, ranking, is_busy=True)
        if field and not measuring.measure_if_affordable(
            chooser, ranking, field, route.seconds, worked
        ):
            return
        route.on_review, current = None, route.tuning.candidate(route.candidate)
        ranked = filter(None, map(route.tuning.candidate, chooser.ranking(tuning).serving_order()))
        best = next((c for c in ranked if current and c.algorithm == current.algorithm), None)
        if best and best.name != route.candidate and not route.is_retired:
            self._replace(route.served_by(best))
