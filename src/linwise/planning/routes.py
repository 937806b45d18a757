"""The routes of the problems met lately, and the calls that they have served."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from linwise.core.family import Template
from linwise.core.problem import Problem
from linwise.executor.route import Route, new_meter, retire

MOST_ROUTES = 4096

# A problem, and the BLAS's thread count at its calls or the candidate that a plan is pinned to.
Key: TypeAlias = tuple[Problem, int | str]


class Routes(dict[Key, Route]):
    def __init__(self) -> None:
        super().__init__()
        self._banded: dict[tuple[Template, int | str], dict[int, Route]] = defaultdict(dict)
        self.refusals = new_meter()  # For the entries of calls that are left to their originals.

    def add(self, key: Key, route: Route) -> None:
        if old := self.pop(key, None):
            route.succeed(old)
        elif len(self) >= MOST_ROUTES:
            self.pop(next(iter(self))).retire()
        self[key] = route
        if route.band and (length := route.tuning.length):
            self._banded[length.template, key[1]][length.size] = route

    def _bands(self, template: Template, circumstance: int | str) -> list[Route]:
        routes = self._banded.get((template, circumstance), {})
        return [route for route in routes.values() if not route.is_retired]

    def spanning(self, template: Template, size: int, circumstance: int | str) -> Route | None:
        """The newest that serves this length, as in the executor's table."""
        routes = reversed(self._bands(template, circumstance))
        return next((route for route in routes if route.spans(size)), None)

    def retire_bands(self, template: Template, circumstance: int | str) -> None:
        for route in self._bands(template, circumstance):
            route.retire()

    def expire_all(self) -> None:
        """The next call of each problem chooses again."""
        for route in list(self.values()):
            route.retire()
        expired, self.refusals = self.refusals, new_meter()
        retire(expired)

    def served(self) -> Iterator[tuple[str, Route, int]]:
        """Each problem, its latest route and the calls of all its routes."""
        latest, calls = dict[str, Route](), Counter[str]()
        for route in list(self.values()):
            for key, count in route.calls_by_problem().items():
                latest[key] = route
                calls[key] += count
        return ((key, route, calls[key]) for key, route in latest.items())
