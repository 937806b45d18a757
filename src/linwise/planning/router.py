"""Chooses once for each problem or size class, and keeps that algorithm for the process's life."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from linwise.core import blas, interlock
from linwise.core.effort import Effort
from linwise.core.errors import LinwiseError
from linwise.core.problem import Array, Problem
from linwise.executor.route import Members, Route, Source
from linwise.planning import measuring
from linwise.planning.chooser import Choice, Chooser
from linwise.planning.late_race import LateRace
from linwise.planning.many_cores import may_trail_library
from linwise.planning.ranking import Ranking
from linwise.planning.size_class import SizeClass
from linwise.timing.op_problem import OpProblem
from linwise.timing.problem import TuningProblem

MOST_ROUTES = 4096

# A problem and the BLAS's thread count. For a size class, also the nearest problem with wisdom.
Key = tuple[Any, ...]


class Observer(Protocol):
    """Is told of each problem before it is decided, and of its routes afterwards."""

    def meet(self, problem: Problem) -> None: ...

    def follow(self, route: Route) -> None: ...


class Router:
    """For a planner's own calls, or for routed ones, whose original takes what has no route."""

    def __init__(self, chooser: Chooser, observer: Observer | None, is_routed: bool) -> None:
        self._chooser, self._observer, self._is_routed = chooser, observer, is_routed
        self.routes: dict[Key, Route] = {}
        self.misses: list[Array] = []  # The meters of routed problems that have no route.
        self._choices: dict[Key, Choice] = {}  # They outlast the routes, which are bounded.

    @property
    def measures(self) -> bool:
        settings = self._chooser.settings
        return settings.measures and (settings.is_effort_named or not self._is_routed)

    def current(self, key: Key) -> Route | None:
        route = self.routes.get(key)
        return route if route and not route.is_retired else None

    def route(self, problem: Problem, make: Callable[[], TuningProblem] | None = None) -> Route:
        """Safe from any thread. A user's function makes its own tuning problem."""
        key = problem, blas.thread_counter()()
        if route := self.current(key):
            return route
        with self._chooser.lock:
            if route := self.current(key):
                return route
            if self._observer:
                self._observer.meet(problem)
            if make:  # Users' own code belongs to the caller's thread.
                return self.add(key, self._chooser.build(*self._choose(make())))
            return interlock.undisturbed(functools.partial(self._new_route, *key))

    def _new_route(self, problem: Problem, threads: int) -> Route:
        shared = self._size_class(problem)
        key = (shared.largest.problem, threads, shared.known) if shared else (problem, threads)
        if route := self.current(key):
            return route
        if self._is_routed and not self.measures:
            ranking, choices = self._choose_by_snapshot(problem, shared)
        else:
            tuning = self._chooser.tuning_problem(problem)
            ranking, choices = self._choose(tuning, is_chosen=key in self._choices)
        route = self._build(problem, shared, ranking, self._kept(key, ranking, choices))
        route.problem = problem
        if shared and route.tuning is shared.largest and not self._observer:
            route.members = Members.admitting(shared.admits)
        else:
            key = problem, threads  # The class shares its choice, but not this route.
        if self.measures:
            self._watch(route, key, ranking)
        return self.add(key, route)

    def _size_class(self, problem: Problem) -> SizeClass | None:
        """None where each problem is chosen for by itself."""
        settings = self._chooser.settings
        if self.measures and settings.measures_at_once:
            return None
        shared = SizeClass.of(self._chooser, problem)
        will_raise = shared and not shared.known and settings.wisdom_only and not self._is_routed
        return None if will_raise else shared

    def _choose_by_snapshot(
        self, problem: Problem, shared: SizeClass | None
    ) -> tuple[Ranking, Iterator[Choice]]:
        """By nothing that the order of a program's calls could change."""
        chooser, view = self._chooser, self._chooser.snapshot
        if shared:
            ranking = chooser.ranking_by_nearest(shared.largest, shared.known, view.entry)
        else:
            ranking = chooser.ranking(chooser.tuning_problem(problem), view)
        choices, tuning = chooser.choices(ranking, view, is_routed=True), ranking.tuning
        is_free = not (chooser.settings.backends or tuning.incumbent)
        if (
            is_free
            and isinstance(tuning, OpProblem)
            and may_trail_library(tuning.task, tuning.threads)
        ):
            choices = (choice for choice in choices if choice.source != "estimate")
        return ranking, choices

    def _choose(
        self, tuning: TuningProblem, is_chosen: bool = False
    ) -> tuple[Ranking, Iterator[Choice]]:
        """Races first, if that is due."""
        chooser, settings, measured = self._chooser, self._chooser.settings, False
        ranking = chooser.ranking(tuning)
        if not self.measures or is_chosen:
            pass
        elif settings.measures_at_once or tuning.problem.is_users:
            measured = bool(measuring.untried(settings, ranking)) and self.tune(tuning)
        elif not next(chooser.choices(ranking, chooser.view), Choice("", "estimate")).basis:
            field = measuring.field_in_a_program(settings, ranking, is_busy=False)
            measured = measuring.measure_if_affordable(
                chooser, ranking, field, tuning.rough_seconds
            )
        ranking = chooser.ranking(tuning) if measured else ranking
        source: Source = "measured" if measured else "wisdom"
        return ranking, chooser.choices(ranking, chooser.view, source, self._is_routed)

    def tune(self, tuning: TuningProblem) -> bool:
        """Times whatever is untried, and tells whether it did."""
        ranking = self._chooser.ranking(tuning, exact=True)
        field = measuring.untried(self._chooser.settings, ranking)
        return bool(field) and measuring.measure(self._chooser, ranking, field)

    def _kept(self, key: Key, ranking: Ranking, choices: Iterator[Choice]) -> Iterator[Choice]:
        """The first choice that was ever made for the key goes first, for as long as it can run."""
        if (kept := self._choices.get(key)) is None:
            if (kept := next(choices, None)) is None:
                return choices
            self._choices[key] = kept
        elif Ranking(ranking.tuning, {}, self._chooser.settings).obstacle(kept.candidate):
            return choices
        return itertools.chain([kept], choices)

    def _build(
        self,
        problem: Problem,
        shared: SizeClass | None,
        ranking: Ranking,
        choices: Iterator[Choice],
    ) -> Route:
        """For the whole class, if the first choice takes any size."""
        first, largest = list(itertools.islice(choices, 1)), shared.largest if shared else None
        winner = largest.candidate(first[0].candidate) if largest and first else None
        if largest and winner and winner.takes_any_size and largest.is_resizable:
            ranking = ranking.on(largest)
        elif first and ranking.tuning.problem != problem:
            ranking = ranking.on(self._chooser.tuning_problem(problem))
        try:
            return self._chooser.build(ranking, itertools.chain(first, choices))
        except LinwiseError:
            if not self._is_routed:
                raise
        route = Route(ranking.tuning, "original", "missing", None)
        self.misses.append(route.meter)
        return route

    def _watch(self, route: Route, key: Key, ranking: Ranking) -> None:
        """For the first call, and for the problem to prove busy."""
        if route.run is None or self._chooser.settings.measures_at_once:
            return
        route.on_review = LateRace(self._chooser, functools.partial(self.add, key))
        route.review_after(2)
        if route.source == "estimate":
            route.on_first_call = functools.partial(self._note_first_call, route, ranking.tuning)

    def _note_first_call(self, route: Route, tuning: TuningProblem, call: Callable[[], Any]) -> Any:
        start = self._chooser.clock.now()
        result = call()
        route.timings = {route.candidate: self._chooser.clock.now() - start}
        self.note_call(tuning, route.candidate, route.seconds)
        return result

    def note_call(self, tuning: TuningProblem, candidate: str, seconds: float) -> None:
        """So that `wisdom_only` serves whatever a program has run."""
        facts = {candidate: {"seconds": max(seconds, 1e-9)}}
        with self._chooser.lock:
            if self.measures:
                records = tuning.records(Effort.MEASURE, facts, "call")
                interlock.undisturbed(lambda: self._chooser.view.learn(tuning.key, records))

    def add(self, key: Key, route: Route) -> Route:
        if old := self.routes.pop(key, None):
            route.succeed(old)
        elif len(self.routes) >= MOST_ROUTES:
            self.routes.pop(next(iter(self.routes))).retire()
        self.routes[key] = route
        if self._observer:
            self._observer.follow(route)
        return route

    def retire(self, is_affected: Callable[[Problem], bool], forgets: bool = True) -> None:
        """Their next calls get new routes, and unless it `forgets`, by the same choices."""
        for route in [route for route in list(self.routes.values()) if is_affected(route.problem)]:
            route.retire()
        for key in [key for key in list(self._choices) if forgets and is_affected(key[0])]:
            self._choices.pop(key, None)

    def served(self) -> Iterator[tuple[str, Route, int]]:
        """Each problem, its latest route and the calls of all its routes."""
        latest, calls = dict[str, Route](), Counter[str]()
        for route in [route for route in list(self.routes.values()) if route.run]:
            for key, count in route.calls_by_problem().items():
                latest[key] = route
                calls[key] += count
        return ((key, route, calls[key]) for key, route in latest.items())
