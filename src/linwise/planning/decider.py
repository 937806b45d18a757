"""Decides what serves a problem: by wisdom, by measuring, by a neighbour's wisdom or by a guess."""

import itertools
import math
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from linwise.backends import Candidate
from linwise.core import interlock, native, system
from linwise.core.effort import Effort
from linwise.core.errors import NoBackendError, WisdomMiss, WisdomWarning, one_line
from linwise.core.interruptions import own
from linwise.core.problem import Problem
from linwise.executor.route import Route, Source
from linwise.planning import allowance
from linwise.planning.ranking import Ranking
from linwise.planning.routes import Routes
from linwise.planning.settings import Settings
from linwise.timing.contest import Contest
from linwise.timing.contests import contest_for, needs_callers_thread
from linwise.timing.failures import Setback
from linwise.wisdom import shipped
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry

_CLOSE = 1.2  # A problem whose sizes are all within this factor lends its choice.
_INDICATIVE = 4.0  # Within this factor it still beats a guess.

_deciders: "weakref.WeakSet[Decider]" = weakref.WeakSet()


class Choice(NamedTuple):
    candidate: str
    source: Source
    basis: str | None = None  # The problem whose wisdom was borrowed.


class Observer(Protocol):
    """Hears of each problem before it is decided, and of its route afterwards."""

    def meet(self, problem: Problem) -> None: ...

    def follow(self, route: Route) -> None: ...


class Decider:
    """`route` is safe from any thread. The rest needs `lock` if the decider is shared."""

    def __init__(self, settings: Settings, observer: Observer | None = None) -> None:
        self.settings, self.store, self.routes = settings, settings.open_store(), Routes()
        self.lock = threading.RLock()
        self.progress: Callable[[str], None] = lambda step: None
        self._observer, self._has_warned = observer, False
        self._profile: Profile | None = None
        _deciders.add(self)

    # Not `functools.cached_property`: in Python 3.11 a forked child can inherit its lock, held.
    @property
    def profile(self) -> Profile:
        if self._profile is None:
            self._profile = Profile.here(self.settings.threads)
        return self._profile

    def entry(self, key: str) -> Entry:
        self.store.refresh()
        return self.store.entry(self.profile, key)

    def contest(self, problem: Problem) -> Contest:
        return contest_for(problem, self.profile.threads, self.entry)

    def ranking(self, contest: Contest) -> Ranking:
        accepts_expired = self.settings.wisdom_only and contest.trusts_expired_checks
        return Ranking(contest, self.entry(contest.key), self.settings.backends, accepts_expired)

    def route(
        self, problem: Problem, at_once: bool = False, contest: Callable[[], Contest] | None = None
    ) -> Route:
        """An ordinary call measures only what the allowance pays for; `at_once` is for `plan`."""
        old = self.routes.get(problem)
        if old and not old.has_expired and not at_once:
            return old
        with self.lock:
            if (newer := self.routes.get(problem)) and newer is not old and not at_once:
                return newer
            if self._observer:
                self._observer.meet(problem)
            # Users' own code and a framework's tapes belong to the caller's thread.
            if contest:
                route = self._decide(contest(), at_once)
            elif needs_callers_thread(problem):
                route = self._decide_for_op(problem, at_once)
            else:
                route = native.call_with_room(self._decide_for_op, problem, at_once)
            self.routes.add(route)
            if self._observer:
                self._observer.follow(route)
            return route

    def _decide_for_op(self, problem: Problem, at_once: bool) -> Route:
        with interlock.holding_off_forks():
            return self._decide(self.contest(problem), at_once)

    def _decide(self, contest: Contest, at_once: bool) -> Route:
        ranking, measured, shortfall = self.ranking(contest), False, 0.0
        if untried := self.untried(ranking, in_haste=not at_once):
            if at_once or not self._is_casual(contest):
                measured = self.measure(ranking, untried, self.settings.time_limit)
            elif ranking.entry or not any(self._borrowed(contest, _CLOSE)):
                measured, shortfall = self._measure_if_affordable(ranking, untried)
            ranking = self.ranking(contest) if measured else ranking
        route = self._build_first(ranking, measured)
        if shortfall:
            route.expire_after(1 + shortfall / allowance.SHARE_OF_WORK / route.seconds)
        return route

    def untried(self, ranking: Ranking, in_haste: bool = False) -> list[Candidate]:
        effort = self.settings.effort
        if self.settings.wisdom_only or effort == Effort.ESTIMATE:
            return []
        # Looking for plug-ins is slow, so a call waits until there is something else to measure.
        is_worth_looking = not in_haste or ranking.untried(effort, with_plug_ins=False)
        if is_worth_looking and (untried := ranking.untried(effort)):
            return untried
        return [] if any(ranking.serving_order()) else ranking.condemned_on_hearsay()

    def measure(self, ranking: Ranking, untried: list[Candidate], limit: float | None) -> bool:
        """Times the untried against the standing winner and records what was finished."""
        from linwise.timing.tuner import Tuner

        contest = ranking.contest
        contest.require_room()
        effort = max(self.settings.effort, Effort.MEASURE)
        winner = next(ranking.serving_order(), None)
        if winner and ranking.is_at_hand(winner) and (holder := contest.candidate(winner)):
            untried = untried if winner in (c.name for c in untried) else [holder, *untried]
        tuner = Tuner(contest, effort, time.monotonic() + (limit or math.inf), self.progress)
        try:
            tuner.run(untried)
        finally:
            if results := tuner.results():
                self.store.learn(self.profile, contest.key, results)
        return bool(results)

    def _is_casual(self, contest: Contest) -> bool:
        """Naming a heavy backend is consent to wait for it."""
        named = [contest.backend(name) for name in self.settings.backends or ()]
        wants_heavy = any(backend and backend.is_heavy for backend in named)
        casual = self.settings.effort == Effort.MEASURE and not wants_heavy
        return casual and contest.draws_on_allowance

    def _measure_if_affordable(
        self, ranking: Ranking, untried: list[Candidate]
    ) -> tuple[bool, float]:
        """Whether it measured, and how far the allowance fell short."""
        contest = ranking.contest
        cost = allowance.cost_of(len(untried), contest.rough_seconds, contest.nbytes)
        cost += len(untried) * contest.setup_seconds
        balance = allowance.balance(cost, self.routes.seconds_worked)
        if cost > balance or not contest.has_room:
            return False, max(cost - balance, cost / 2)
        start = time.monotonic()
        try:
            limit = min(self.settings.time_limit or math.inf, balance + cost + 0.25)
            return self.measure(ranking, untried, limit), 0
        finally:
            allowance.spend(time.monotonic() - start)

    def choices(self, ranking: Ranking, measured: bool = False) -> Iterator[Choice]:
        """Everyone who could serve, best first."""
        for name in ranking.serving_order():
            yield Choice(name, "measured" if measured else "wisdom")
        if self.settings.wisdom_only:
            return
        for choice in self._guesses(ranking.contest):
            record = ranking.entry.get(choice.candidate)
            is_rejected = record and record.rejected and not ranking.has_expired(choice.candidate)
            if not is_rejected and choice.candidate not in ranking.contest.failures:
                yield choice

    def _guesses(self, contest: Contest) -> Iterator[Choice]:
        yield from self._borrowed(contest, _INDICATIVE)
        if self.settings.effort == Effort.ESTIMATE:
            for key, entry in shipped.near(contest.key, _INDICATIVE):
                theirs = Ranking(contest, entry, self.settings.backends, accepts_expired=True)
                for name in filter(theirs.is_at_hand, theirs.serving_order()):
                    yield Choice(name, "estimate", key)
        for name in Ranking(contest, {}, self.settings.backends).by_prior(self.settings.effort):
            yield Choice(name, "estimate")

    def _borrowed(self, contest: Contest, factor: float) -> Iterator[Choice]:
        for key, entry in self.store.near(self.profile, contest.key, factor):
            theirs = Ranking(contest, entry, self.settings.backends)
            for name in filter(theirs.is_at_hand, theirs.serving_order()):
                yield Choice(name, "nearby", key)

    def _last_resorts(self, ranking: Ranking) -> Iterator[Choice]:
        """Neither a stored rejection nor a passing failure may leave a problem unserved."""
        from linwise.timing.tuner import Tuner

        contest = ranking.contest
        for candidate in ranking.condemned_on_hearsay():
            if Tuner(contest, Effort.MEASURE, math.inf, self.progress).passes_check(candidate):
                yield Choice(candidate.name, "estimate")
        for name, failure in contest.failures.items():
            if isinstance(failure, Setback) and ranking.is_at_hand(name):
                yield Choice(name, "estimate")

    def _build_first(self, ranking: Ranking, measured: bool) -> Route:
        contest, failures = ranking.contest, dict[str, str]()
        choices = itertools.chain(self.choices(ranking, measured), self._last_resorts(ranking))
        for name, source, _ in choices:
            if name in failures or (candidate := contest.candidate(name)) is None:
                continue
            try:
                run = contest.build(candidate)
            except own(Exception) as error:
                failures[name] = one_line(error)
                self._warn_once(f"{name} could not be loaded ({failures[name]}); using the next")
                continue
            if source == "wisdom" and ranking.has_expired(name):
                self._warn_once(f"the wisdom for {contest.key} predates an upgrade; tune it again")
            timings = {n: r.seconds for n, r in ranking.entry.items() if r.seconds is not None}
            seconds = timings.get(name, contest.rough_seconds) or 1e-6
            route = Route(contest, name, source, run, seconds)
            route.timings = dict(sorted(timings.items(), key=lambda item: item[1]))
            return route
        if self.settings.wisdom_only:
            raise WisdomMiss(f"no wisdom for {contest.key}: {self.why_missing(ranking, failures)}")
        lately = {name: str(failure) for name, failure in contest.failures.items()}
        reasons = ranking.declined(self.settings.effort) | ranking.objections() | lately | failures
        raise NoBackendError(f"no backend takes {contest.key}: {_listed(reasons)}")

    def why_missing(self, ranking: Ranking, failures: dict[str, str] | None = None) -> str:
        if ranking.entry:
            return _listed(ranking.objections() | (failures or {}))
        return self.store.why_unknown(self.profile, ranking.contest.key)

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, WisdomWarning, stacklevel=2)


def _listed(reasons: dict[str, str]) -> str:
    return "; ".join(f"{name}: {reason}" for name, reason in reasons.items())


def expire_every_route() -> None:
    for decider in list(_deciders):
        decider.routes.expire_all()


def _start_afresh_in_child() -> None:
    """Another thread may have held the lock, and some backends do not survive a fork."""
    for decider in _deciders:
        decider.lock = threading.RLock()
    expire_every_route()


system.after_fork(_start_afresh_in_child)
