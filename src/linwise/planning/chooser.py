"""Decides who serves a problem: by wisdom, by measuring, by a neighbour's wisdom or by a guess."""

import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from linwise.backends import Candidate
from linwise.core import system
from linwise.core.effort import Effort
from linwise.core.errors import NoBackendError, TooLargeError, WisdomMiss, WisdomWarning, one_line
from linwise.core.interruptions import own
from linwise.executor.route import Route, Source
from linwise.planning import allowance
from linwise.planning.knowledge import Knowledge
from linwise.planning.ranking import FORKED, Ranking
from linwise.planning.settings import Settings
from linwise.timing.contest import Contest
from linwise.timing.failures import Setback

_CLOSE = 1.2  # A problem whose sizes are all within this factor lends its choice.
_INDICATIVE = 4.0  # Within this factor it still beats a guess.
_TUNING_FOOTPRINT = 4  # Operands and results, then copies to work in and to check with.


class Choice(NamedTuple):
    candidate: str
    source: Source
    basis: str | None = None  # The problem whose wisdom was borrowed.


class Chooser:
    def __init__(self, settings: Settings, seconds_worked: Callable[[], float]) -> None:
        self.settings = settings
        self.progress: Callable[[str], None] = lambda step: None
        self._seconds_worked = seconds_worked
        self._has_warned = False
        self._knowledge: Knowledge | None = None

    # Not `functools.cached_property`: in Python 3.11 a forked child can inherit its lock, held.
    @property
    def knowledge(self) -> Knowledge:
        if self._knowledge is None:
            self._knowledge = Knowledge(self.settings)
        return self._knowledge

    def route(self, contest: Contest, at_once: bool) -> Route:
        """An ordinary call measures only what the allowance pays for; `at_once` is for `plan`."""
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

    def ranking(self, contest: Contest) -> Ranking:
        entry = self.knowledge.entry(contest.key)
        named = contest.permits(self.settings.backends)
        accepts_expired = self.settings.wisdom_only and contest.trusts_expired_checks
        return Ranking(contest, entry, named, accepts_expired)

    def backends(self, contest: Contest, with_plug_ins: bool = True) -> Sequence[str]:
        named = contest.permits(self.settings.backends)
        return named or contest.backend_names(self.settings.effort, with_plug_ins)

    def untried(self, ranking: Ranking, in_haste: bool = False) -> list[Candidate]:
        effort, contest = self.settings.effort, ranking.contest
        if self.settings.wisdom_only or effort == Effort.ESTIMATE:
            return []
        # Looking for plug-ins is slow, so a call waits until there is something else to measure.
        is_worth_looking = not in_haste or ranking.untried(self.backends(contest, False), effort)
        if is_worth_looking and (untried := ranking.untried(self.backends(contest), effort)):
            return untried
        return [] if any(ranking.serving_order()) else ranking.condemned_on_hearsay()

    def measure(self, ranking: Ranking, untried: list[Candidate], limit: float | None) -> bool:
        """Times the untried against the standing winner and records what was finished."""
        from linwise.timing.tuner import Tuner

        contest = ranking.contest
        require_room(contest)
        effort = max(self.settings.effort, Effort.MEASURE)
        winner = next(ranking.serving_order(), None)
        if winner and ranking.is_at_hand(winner) and (holder := contest.candidate(winner)):
            untried = untried if winner in (c.name for c in untried) else [holder, *untried]
        tuner = Tuner(contest, effort, time.monotonic() + (limit or math.inf), self.progress)
        try:
            tuner.run(untried)
        finally:
            if results := tuner.results():
                self.knowledge.learn(contest.key, results)
        return bool(results)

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

    def _guesses(self, contest: Contest) -> Iterator[Choice]:
        yield from self._borrowed(contest, _INDICATIVE)
        if self.settings.effort == Effort.ESTIMATE:
            yield from self._borrowed(contest, _INDICATIVE, shipped=True)
        blank = Ranking(contest, {}, contest.permits(self.settings.backends))
        offers = [contest.offer(name, Effort.MEASURE) for name in self.backends(contest, False)]
        offered = [candidate for offer in offers for candidate in offer.candidates.values()]
        for candidate in sorted(offered, key=lambda candidate: candidate.prior):
            if not blank.obstacle(candidate.name):
                yield Choice(candidate.name, "estimate")

    def _borrowed(self, contest: Contest, factor: float, shipped: bool = False) -> Iterator[Choice]:
        named = contest.permits(self.settings.backends)
        for key, entry in self.knowledge.near(contest.key, factor, shipped):
            ranking = Ranking(contest, entry, named, accepts_expired=shipped)
            for name in filter(ranking.is_at_hand, ranking.serving_order()):
                yield Choice(name, "estimate" if shipped else "nearby", key)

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
        balance = allowance.balance(cost, self._seconds_worked)
        if cost > balance or not _has_room(contest):
            return False, max(cost - balance, cost / 2)
        start = time.monotonic()
        try:
            limit = min(self.settings.time_limit or math.inf, balance + cost + 0.25)
            return self.measure(ranking, untried, limit), 0
        finally:
            allowance.spend(time.monotonic() - start)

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
            route = Route(contest.problem, name, source, run, contest.reference, seconds)
            route.timings = dict(sorted(timings.items(), key=lambda item: item[1]))
            return route
        if self.settings.wisdom_only:
            raise WisdomMiss(f"no wisdom for {contest.key}: {self.why_missing(ranking, failures)}")
        lately = {name: str(failure) for name, failure in contest.failures.items()}
        reasons = self.declined(contest) | _objections(ranking) | lately | failures
        raise NoBackendError(f"no backend takes {contest.key}: {_listed(reasons)}")

    def declined(self, contest: Contest) -> dict[str, str]:
        offers = {name: contest.offer(name, Effort.MEASURE) for name in self.backends(contest)}
        reasons = {name: offer.declined for name, offer in offers.items() if offer.declined}
        backends = filter(None, map(contest.backend, offers))
        return reasons | {backend.name: FORKED for backend in backends if backend.would_hang()}

    def why_missing(self, ranking: Ranking, failures: dict[str, str] | None = None) -> str:
        if ranking.entry:
            return _listed(_objections(ranking) | (failures or {}))
        return self.knowledge.why_unknown(ranking.contest.key)

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, WisdomWarning, stacklevel=2)


def _has_room(contest: Contest) -> bool:
    return _TUNING_FOOTPRINT * contest.nbytes <= system.memory_bytes()


def require_room(contest: Contest) -> None:
    if not _has_room(contest):
        raise TooLargeError(
            f"tuning {contest.key} needs about {_TUNING_FOOTPRINT * contest.nbytes / 2**30:,.0f} "
            f"GiB of memory, and there is {system.memory_bytes() / 2**30:,.0f} GiB"
        )


def _objections(ranking: Ranking) -> dict[str, str]:
    return {name: reason for name in ranking.entry if (reason := ranking.objection(name))}


def _listed(reasons: dict[str, str]) -> str:
    return "; ".join(f"{name}: {reason}" for name, reason in reasons.items())
