"""Chooses once for each problem or size class, and keeps that algorithm for the process's life."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from linwise.core import blas, interlock, size_classes
from linwise.core.effort import Effort
from linwise.core.errors import LinwiseError, Unplanned
from linwise.core.family import SIZE, Template
from linwise.core.problem import Array, Problem
from linwise.core.size_classes import Sizes
from linwise.executor.route import Members, Route, Source
from linwise.planning import measuring, nearest
from linwise.planning.chooser import Choice, Chooser
from linwise.planning.ranking import Ranking
from linwise.timing.problem import TuningProblem
from linwise.wisdom.view import View

MOST_ROUTES = 4096
_BUSY_SECONDS = 0.02  # Of a problem's own calls.
_LEAST_AGE = 0.2  # By then the threads of the program's set-up have stopped spinning.

# A problem and the BLAS's thread count. For a size class, also the nearest problems with wisdom.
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
        chooser, view, sizes = (
            self._chooser,
            self._chooser.snapshot,
            size_classes.large_sizes(problem),
        )
        largest = self._largest_of_class(problem, sizes)
        known = _nearest_known(view, largest, sizes) if largest else None
        if known is None or (not known and chooser.settings.wisdom_only and not self._is_routed):
            largest = None
        key = (largest.problem, threads, known) if largest else (problem, threads)
        if route := self.current(key):
            return route

        if self._is_routed and not self.measures:
            # By nothing but the class and the snapshot, so that the order of calls cannot matter.
            if largest and known is not None:
                ranking = chooser.ranking_by_nearest(largest, known, view.entry)
            else:
                ranking = chooser.ranking(chooser.tuning_problem(problem), view)
            choices = chooser.choices(ranking, view, is_routed=True)
        else:
            ranking, choices = self._choose(chooser.tuning_problem(problem), key in self._choices)
        route = self._build(problem, largest, ranking, self._kept(key, ranking, choices))
        route.problem = problem
        if largest and route.tuning is largest and not self._observer:
            admits = lambda sizes: _nearest_known(view, largest, sizes) == known  # noqa: E731
            route.members = Members.admitting(admits)
        else:
            key = problem, threads
        if self.measures:
            self._watch(route, key, ranking)
        return self.add(key, route)

    def _largest_of_class(self, problem: Problem, sizes: Sizes) -> TuningProblem | None:
        """None where each problem is chosen for by itself."""
        if not sizes or (self.measures and self._chooser.settings.measures_at_once):
            return None
        tops = dict(zip(sizes, size_classes.largest_of_class(sizes), strict=True))
        try:
            return self._chooser.tuning_problem(size_classes.resized(problem, tops))
        except Unplanned:
            return None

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
        largest: TuningProblem | None,
        ranking: Ranking,
        choices: Iterator[Choice],
    ) -> Route:
        """For the whole class, if the first choice takes any size."""
        first = list(itertools.islice(choices, 1))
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
        route.on_review = functools.partial(self._review, key, self._chooser.clock.now())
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

    def _review(self, key: Key, born: float, route: Route) -> None:
        age = self._chooser.clock.now() - born
        worked = min(route.calls * route.seconds, age)
        is_due = worked >= _BUSY_SECONDS and age >= _LEAST_AGE
        # A call does not wait for another thread's planning.
        if is_due and (lock := self._chooser.lock).acquire(blocking=False):
            try:
                interlock.undisturbed(functools.partial(self._race_late, key, route, worked))
            finally:
                lock.release()

    def _race_late(self, key: Key, route: Route, worked: float) -> None:
        """The verdict is for the next process. This one takes only its number of threads."""
        chooser = self._chooser
        ranking = chooser.ranking(tuning := chooser.tuning_problem(route.problem), exact=True)
        field = measuring.field_in_a_program(chooser.settings, ranking, is_busy=True)
        if not field or measuring.measure_if_affordable(
            chooser, ranking, field, route.seconds, worked
        ):
            route.on_review, current = None, route.tuning.candidate(route.candidate)
            ranked = filter(
                None, map(route.tuning.candidate, chooser.ranking(tuning).serving_order())
            )
            best = next((c for c in ranked if current and c.algorithm == current.algorithm), None)
            if best and best.name != route.candidate and not route.is_retired:
                self.add(key, route.served_by(best))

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


def _nearest_known(view: View, largest: TuningProblem, sizes: Sizes) -> tuple[str, ...] | None:
    """For the member of that class with these sizes. None if it has wisdom of its own."""
    if not view.knows_any_like(largest.key):
        return ()
    pairs = zip(size_classes.large_sizes(largest.problem), sizes, strict=True)
    new = {str(top): str(size) for top, size in pairs}
    resized = functools.partial(SIZE.sub, lambda size: new.get(size[0], size[0]))
    if any(view.entry(resized(key)) for key in largest.keys):
        return None
    length = largest.length and Template(resized(largest.length.template.text))
    return nearest.known_problems(view, resized(largest.key), length)
