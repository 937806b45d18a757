"""Gives each problem its route, measuring first where the settings and the allowance say so."""

import functools
import itertools
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

from linwise.core import blas, interlock, native, system
from linwise.core.effort import Effort
from linwise.core.errors import NoBackendError, WisdomMiss, WisdomWarning, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Problem
from linwise.executor.route import Route
from linwise.planning import choices, lending, measuring
from linwise.planning.choices import Choice
from linwise.planning.learning import Learner
from linwise.planning.ranking import Ranking
from linwise.planning.routes import Key, Routes
from linwise.planning.settings import Settings
from linwise.timing.problem import TuningProblem
from linwise.timing.problems import tuning_problem_for
from linwise.wisdom.profile import Profile
from linwise.wisdom.view import View, Views

_Result = TypeVar("_Result")

_deciders: "weakref.WeakSet[Decider]" = weakref.WeakSet()
_imposers: set[int] = set()


class Observer(Protocol):
    """Hears of each problem before it is decided, and of its routes afterwards."""

    def meet(self, problem: Problem) -> None: ...

    def follow(self, route: Route) -> None: ...


class Decider:
    """`route` and `pinned` are safe from any thread. The rest needs `lock` if it is shared."""

    def __init__(
        self, settings: Settings, observer: Observer | None = None, is_tuning: bool = False
    ) -> None:
        self._settings, self.store, self.routes = settings, settings.open_store(), Routes()
        self._is_tuning = is_tuning  # On request, whatever is imposed on the process's planners.
        self.lock = threading.RLock()
        self.progress: Callable[[str], None] = lambda step: None
        self._observer, self._has_warned = observer, False
        self._views = Views(self.store, settings.threads)
        _deciders.add(self)

    @property
    def settings(self) -> Settings:
        is_imposed = _imposers and not self._is_tuning
        return self._settings._replace(wisdom_only=True) if is_imposed else self._settings

    @property
    def is_observed(self) -> bool:
        return self._observer is not None

    @property
    def view(self) -> View:
        return self._views.current()

    @property
    def profile(self) -> Profile:
        return self.view.profile

    def may_refuse(self) -> bool:
        """Whether a problem can be left without a route."""
        return self.settings.wisdom_only or bool(self.settings.backends)

    def tuning_problem(self, problem: Problem, is_routed: bool = False) -> TuningProblem:
        tuning = tuning_problem_for(problem, self.profile.threads, self.view)
        if self.settings.wisdom_only and (most := self.view.profiles[-1].threads) > tuning.threads:
            # Wisdom tuned without regard to a limit may know only candidates that exceed it.
            ranking = self.ranking(tuning)
            if ranking.entry and not any(ranking.serving_order()):
                return tuning_problem_for(problem, most, self.view)
        # Naming backends is asking for linwise, and they are checked before they serve.
        tuning.is_routed = is_routed and not self.settings.backends and self._is_casual(tuning)
        return tuning

    def ranking(
        self, tuning: TuningProblem, view: View | None = None, exact: bool = False
    ) -> Ranking:
        """Its own records, or else those of a problem that speaks for it.

        With `exact` only a tuned range may speak for it, and no other profile.
        """
        self.store.refresh()
        view = view or self.view
        entry_of = view.own_entry if exact else view.entry
        accepts_expired = self.settings.wisdom_only and tuning.trusts_expired_checks
        ranking_by = functools.partial(
            Ranking, tuning, named=self.settings.backends, accepts_expired=accepts_expired
        )
        for key in tuning.keys:
            if entry := entry_of(key):
                return ranking_by(entry)
        similar = () if exact else lending.of_similar_length(view, tuning)
        for key in itertools.chain(lending.in_tuned_ranges(view, tuning), similar):
            if any((lent := ranking_by(entry_of(key), basis=key)).serving_order()):
                return lent
        return ranking_by({})

    def route(
        self,
        problem: Problem,
        tuning: Callable[[], TuningProblem] | None = None,
        is_routed: bool = False,
    ) -> Route:
        """For an ordinary call, which measures only what the allowance pays for."""
        key = problem, blas.thread_counter()()
        if route := self._standing(key):
            return route
        with self.lock:
            if route := self._standing(key):
                return route
            self._meet(problem, is_routed)
            # Users' own code belongs to the caller's thread.
            if tuning:
                return self._decide(key, tuning())
            return _safely(lambda: self._decide(key, self.tuning_problem(problem, is_routed)))

    def _meet(self, problem: Problem, is_routed: bool = False) -> None:
        if self._observer:
            self._observer.meet(problem)
        if self.settings.only_reads_named_wisdom and not is_routed:
            self.store.warn_if_absent()

    def current_route(self, problem: Problem) -> Route | None:
        route = self.routes.get((problem, blas.thread_counter()()))
        return route if route and not route.is_retired else None

    def _standing(self, key: Key) -> Route | None:
        while (route := self.routes.get(key)) and route.is_due and not route.is_retired:
            route.review()
        return route if route and not route.is_retired else None

    def plan(self, problem: Problem) -> Route:
        """Tunes it now, unless it is known. The route keeps its candidate for good."""
        key = problem, blas.thread_counter()()
        with self.lock:
            self._meet(problem)
            route = _safely(lambda: self._tune(key, self.tuning_problem(problem)))
            return self._pin(route)

    def pinned(self, problem: Problem, candidate: str) -> Route:
        """A plan's route. Another serves only where that one cannot, as after some forks."""
        if route := self._standing((problem, candidate)):
            return route
        with self.lock:
            self._meet(problem)
            return self._pin(_safely(lambda: self._again(problem, candidate)), candidate)

    def _again(self, problem: Problem, candidate: str) -> Route:
        old = self.routes.get((problem, candidate))
        tuning = old.tuning if old else self.tuning_problem(problem)
        if Ranking(tuning, {}, self.settings.backends).obstacle(candidate):
            return self.choose(tuning, self.view)
        choice = Choice(candidate, old.source if old else "wisdom")
        return self._build_first(self.ranking(tuning), iter([choice]))

    def _pin(self, route: Route, candidate: str | None = None) -> Route:
        pinned = route.serving_by(route.run, band=None)
        self.install((route.problem, candidate or route.candidate), pinned)
        return pinned

    def _tune(self, key: Key, tuning: TuningProblem) -> Route:
        measured = self._measure_now(tuning)
        if measured and tuning.length:
            self.routes.retire_bands(tuning.length.template, key[1])
        return self._settle(key, self.choose(tuning, self.view, measured))

    def _measure_now(self, tuning: TuningProblem) -> bool:
        ranking = self.ranking(tuning, exact=True)
        untried = measuring.untried(self.settings, ranking)
        return bool(untried) and measuring.measure(self.settings, self.view, ranking, untried)

    def _decide(self, key: Key, tuning: TuningProblem) -> Route:
        ranking = self.ranking(tuning)
        is_known = ranking.entry and not ranking.basis
        if not is_known and (route := self._of_another_length(key, ranking)):
            return route
        return self._decide_by(key, ranking)

    def _of_another_length(self, key: Key, ranking: Ranking) -> Route | None:
        """One route serves a whole band, so that a new length costs nothing."""
        if self._observer or (length := ranking.tuning.length) is None:
            return None
        if route := self.routes.spanning(length.template, length.size, key[1]):
            return route
        if (size := ranking.basis and length.template.size_in(ranking.basis)) and length.size > 1:
            anchor = length.problem_at(size), key[1]
            if not (route := self._standing(anchor)):
                tuning = self.tuning_problem(anchor[0], ranking.tuning.is_routed)
                route = self._decide_by(anchor, self.ranking(tuning))
        return route if route and route.spans(length.size) else None

    def _decide_by(self, key: Key, ranking: Ranking) -> Route:
        tuning, view, measured, is_unknown = ranking.tuning, self.view, False, False
        if not self._is_casual(tuning):
            if measuring.untried(self.settings, ranking, in_haste=True):
                measured = self._measure_now(tuning)
        elif not any(ranking.serving_order()) and not self._has_close_neighbour(ranking):
            is_unknown = not ranking.entry
            measured = not tuning.is_routed and measuring.glance(self.settings, view, ranking)
        route = self.choose(tuning, view, measured, None if measured else ranking)
        if is_unknown and not measured:
            route.on_first_call = functools.partial(self._note_first_call, view, route)
        return self._settle(key, route)

    def _has_close_neighbour(self, ranking: Ranking) -> bool:
        close = choices.borrowed(self.settings, self.view, ranking.tuning, choices.CLOSE)
        return not ranking.entry and any(close)

    def _note_first_call(self, view: View, route: Route, seconds: float) -> None:
        route.seconds = min(seconds, 4 * route.seconds)  # A first call may start threads.
        self.note_call(route.tuning, route.candidate, seconds, view)

    def note_call(
        self, tuning: TuningProblem, candidate: str, seconds: float, view: View | None = None
    ) -> None:
        """So that `wisdom_only` serves whatever a program has run."""
        facts = {candidate: {"seconds": max(seconds, 1e-9)}}
        with self.lock:
            if not self.settings.wisdom_only:
                records = tuning.records(Effort.MEASURE, facts, "call")
                _safely(lambda: (view or self.view).learn(tuning.key, records, tuning.is_routed))

    def conclude(self, tuning: TuningProblem, timings: Mapping[str, Any]) -> Route:
        """Takes the timings that a tuning problem's owner has made on a program's own calls."""
        with self.lock, interlock.holding_off_forks():
            self.view.learn(tuning.key, tuning.records(Effort.MEASURE, timings, "program"))
            route = self.choose(tuning, self.view, measured=True)
            return self._settle((tuning.problem, blas.thread_counter()()), route)

    def untuned(self, tuning: TuningProblem, candidate: str) -> Route:
        """For a user's function that runs in its usual way, so that its calls are counted."""
        route = Route(tuning, candidate, "untuned", tuning.reference, tuning.rough_seconds)
        with self.lock:
            self.install((tuning.problem, blas.thread_counter()()), route)
        return route

    def _settle(self, key: Key, route: Route) -> Route:
        if self._is_casual(route.tuning):
            Learner(self, self.view, key).follow(route)
        self.install(key, route)
        return route

    def install(self, key: Key, route: Route) -> None:
        self.routes.add(key, route)
        if self._observer:
            self._observer.follow(route)

    def between_calls(self, step: Callable[[], None], route: Route) -> None:
        """Leaves it for a later review rather than keep a call waiting for another thread."""
        lock = self.lock
        if lock.acquire(blocking=False):
            try:
                if not route.is_retired:
                    _safely(step)
            finally:
                lock.release()

    def _is_casual(self, tuning: TuningProblem) -> bool:
        """Whether it tunes as it goes. Naming a heavy backend is consent to wait for it."""
        if self.settings.effort != Effort.MEASURE or self.settings.wisdom_only:
            return False
        named = map(tuning.backend, self.settings.backends or ())
        return tuning.draws_on_allowance and not any(b and b.is_heavy for b in named)

    def choices(self, ranking: Ranking, measured: bool = False) -> Iterator[Choice]:
        return choices.choices(self.settings, self.view, ranking, measured)

    def choose(
        self,
        tuning: TuningProblem,
        view: View,
        measured: bool = False,
        ranking: Ranking | None = None,
    ) -> Route:
        """By what is known now."""
        ranking = ranking or self.ranking(tuning, view)
        band = None if self._observer or ranking.basis else lending.band_for(view, tuning)
        known = choices.choices(self.settings, view, ranking, measured)
        route = self._build_first(ranking, itertools.chain(known, choices.last_resorts(ranking)))
        if (winner := tuning.candidate(route.candidate)) and winner.takes_any_length:
            route.band = band
        return route

    def _build_first(self, ranking: Ranking, choices: Iterator[Choice]) -> Route:
        tuning, failures = ranking.tuning, dict[str, str]()
        for name, source, _ in choices:
            if name in failures or (candidate := tuning.candidate(name)) is None:
                continue
            try:
                run = tuning.build(candidate)
            except unless_interrupted(Exception) as error:
                failures[name] = one_line(error)
                self._warn_once(f"{name} could not be loaded ({failures[name]}); using the next")
                continue
            if source == "wisdom" and name in ranking.entry and ranking.has_expired(name):
                self._warn_once(f"the wisdom for {tuning.key} predates an upgrade; tune it again")
            timings = {n: r.seconds for n, r in ranking.entry.items() if r.seconds is not None}
            seconds = timings.get(name, tuning.rough_seconds) or 1e-6
            route = Route(tuning, name, source, run, seconds)
            route.timings = dict(sorted(timings.items(), key=lambda item: item[1]))
            return route
        if self.settings.wisdom_only:
            raise WisdomMiss(f"no wisdom for {tuning.key}: {self.why_missing(ranking, failures)}")
        lately = {name: str(failure) for name, failure in tuning.failures.items()}
        reasons = ranking.declined(self.settings.effort) | ranking.objections() | lately | failures
        raise NoBackendError(f"no backend takes {tuning.key}: {_listed(reasons)}")

    def why_missing(self, ranking: Ranking, failures: dict[str, str] | None = None) -> str:
        if ranking.entry:
            return _listed(ranking.objections() | (failures or {}))
        return self.store.why_unknown(self.profile, ranking.tuning.key) + ranking.tuning.miss_hint

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, WisdomWarning, stacklevel=2)


def _safely(step: Callable[[], _Result]) -> _Result:
    """With room on the stack, and no fork meanwhile."""

    def undisturbed() -> _Result:
        with interlock.holding_off_forks():
            return step()

    result: _Result = native.call_with_stack(undisturbed)
    return result


def _listed(reasons: dict[str, str]) -> str:
    return "; ".join(f"{name}: {reason}" for name, reason in reasons.items())


def impose_wisdom_only(imposer: int, is_imposed: bool) -> None:
    """On every planner in the process, as for a cluster's worker. They all choose again."""
    (_imposers.add if is_imposed else _imposers.discard)(imposer)
    _expire_every_route()


def _expire_every_route() -> None:
    for decider in list(_deciders):
        decider.routes.expire_all()


def _start_afresh_in_child() -> None:
    """Another thread may have held the lock, and some backends do not survive a fork."""
    for decider in _deciders:
        decider.lock = threading.RLock()
    _expire_every_route()


system.after_fork(_start_afresh_in_child)
