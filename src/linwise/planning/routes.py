"""The routes of the problems met lately, and the work that they have done."""

import time

from linwise.core.problem import Problem
from linwise.executor.route import Route

MOST_ROUTES = 4096
_PAUSE_A_ROUTE = 2e-5


class Routes(dict[Problem, Route]):
    _retired_seconds = _counted_seconds = _recount_at = 0.0

    def add(self, route: Route) -> None:
        if old := self.pop(route.problem, None):
            route.succeed(old)
        elif len(self) >= MOST_ROUTES:
            retired = self.pop(next(iter(self)))
            retired.expire_after(0)
            self._retired_seconds += retired.calls * retired.seconds
        self[route.problem] = route

    def expire_all(self) -> None:
        """The next call of each problem chooses again."""
        for route in list(self.values()):
            route.expire_after(0)

    def seconds_worked(self) -> float:
        """A program that keeps meeting new problems would spend its time adding this up."""
        if time.monotonic() >= self._recount_at:
            served = sum(route.calls * route.seconds for route in self.values())
            self._counted_seconds = self._retired_seconds + served
            self._recount_at = time.monotonic() + len(self) * _PAUSE_A_ROUTE
        return self._counted_seconds
