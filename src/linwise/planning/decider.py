"""A planner's routers, and the explicit acts that make them choose again."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from linwise.core import blas, interlock, system
from linwise.core.effort import Effort
from linwise.core.problem import Problem
from linwise.executor.route import Route, Source
from linwise.planning.chooser import Choice, Chooser
from linwise.planning.ranking import Ranking
from linwise.planning.router import Observer, Router
from linwise.planning.settings import Settings
from linwise.timing.problem import TuningProblem
from linwise.wisdom.store import Store

_deciders: "weakref.WeakSet[Decider]" = weakref.WeakSet()
_imposers: set[int] = set()


class Decider(Chooser):
    """Its own methods are safe from any thread."""

    def __init__(
        self, settings: Settings, observer: Observer | None = None, store: Store | None = None
    ) -> None:
        super().__init__(settings, store)
        self._given, self.observer = settings, observer
        self.direct = Router(self, observer, is_routed=False)
        self.routed = Router(self, observer, is_routed=True)
        self._obey_imposers()
        _deciders.add(self)

    def _obey_imposers(self) -> None:
        self.settings = self._given._replace(wisdom_only=True) if _imposers else self._given

    def may_refuse(self) -> bool:
        """Whether a problem can be left without a route."""
        return self.settings.wisdom_only or bool(self.settings.backends)

    def route(self, problem: Problem, make: Callable[[], TuningProblem] | None = None) -> Route:
        if self.settings.only_reads_named_wisdom and not self.direct.routes:
            with self.lock:
                self.store.warn_if_absent()
        return self.direct.route(problem, make)

    def plan(self, problem: Problem) -> Route:
        """Tunes it now, unless it is known. The route keeps its candidate for good."""
        with self.lock:
            if self.observer:
                self.observer.meet(problem)
            if self.settings.only_reads_named_wisdom:
                self.store.warn_if_absent()
            route = interlock.undisturbed(functools.partial(self._tuned, problem))
            if route.source == "measured":
                self.choose_again(lambda other: other.op == problem.op)
            return self.direct.add((problem, route.candidate), route)

    def _tuned(self, problem: Problem) -> Route:
        measured = self.direct.tune(tuning := self.tuning_problem(problem))
        return self._best(tuning, "measured" if measured else "wisdom")

    def _best(self, tuning: TuningProblem, source: Source = "wisdom") -> Route:
        ranking = self.ranking(tuning)
        return self.build(ranking, self.choices(ranking, self.view, source))

    def pinned(self, problem: Problem, candidate: str) -> Route:
        """A plan's route. Another candidate serves only where that one cannot, as after a fork."""

        def again() -> Route:
            old = self.direct.routes.get(key)
            tuning = old.tuning if old else self.tuning_problem(problem)
            if Ranking(tuning, {}, self.settings).obstacle(candidate):
                return self._best(tuning)
            choice = Choice(candidate, old.source if old else "wisdom")
            return self.build(self.ranking(tuning), [choice])

        if route := self.direct.current(key := (problem, candidate)):
            return route
        with self.lock:
            return self.direct.add(key, interlock.undisturbed(again))

    def conclude(self, tuning: TuningProblem, timings: Mapping[str, Any]) -> Route:
        """Takes the outcome of a race on a training step's own calls."""
        with self.lock, interlock.holding_off_forks():
            self.view.learn(tuning.key, tuning.records(Effort.MEASURE, timings, "program"))
            route = self._best(tuning, "measured")
            return self.direct.add((tuning.problem, blas.thread_counter()()), route)

    def untuned(self, tuning: TuningProblem, candidate: str) -> Route:
        """For a user's function that runs in its usual way, so that its calls are counted."""
        route = Route(tuning, candidate, "untuned", tuning.reference)
        with self.lock:
            return self.direct.add((tuning.problem, blas.thread_counter()()), route)

    def choose_again(self, is_affected: Callable[[Problem], bool] = bool) -> None:
        """By the wisdom as it is now."""
        self._snapshot = None
        self.direct.retire(is_affected)
        self.routed.retire(is_affected)

    def served(self) -> Iterator[tuple[str, Route, int]]:
        """Each problem, its latest route, and its calls."""
        found = {key: (route, calls) for key, route, calls in self.routed.served()}
        for key, route, calls in self.direct.served():
            found[key] = route, calls + found.get(key, (route, 0))[1]
        return ((key, *row) for key, row in found.items())


def impose_wisdom_only(imposer: int, is_imposed: bool) -> None:
    """On every planner in the process, as for a cluster's worker. They all choose again."""
    (_imposers.add if is_imposed else _imposers.discard)(imposer)
    for decider in list(_deciders):
        decider._obey_imposers()
        decider.choose_again()


def _start_afresh_in_child() -> None:
    """Another thread may have held the lock, and some backends do not survive a fork."""
    for decider in _deciders:
        decider.lock, decider.routed.misses = threading.RLock(), []
        decider.direct.retire(bool, forgets=False)
        decider.routed.retire(bool, forgets=False)


system.after_fork(_start_afresh_in_child)
