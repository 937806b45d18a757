"""Who should serve a problem: by its own wisdom, else by the nearest wisdom, else by the prior."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from linwise.core import isolation
from linwise.core.effort import Effort
from linwise.core.errors import NoBackendError, WisdomMiss, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Problem
from linwise.executor.route import Route, Source
from linwise.planning import nearest
from linwise.planning.budget import Budget
from linwise.planning.ranking import Ranking
from linwise.planning.reasons import declined, listed, objections
from linwise.planning.settings import Settings
from linwise.timing.clock import Clock
from linwise.timing.failures import TransientFailure
from linwise.timing.problem import TuningProblem
from linwise.timing.problems import tuning_problem_for
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry
from linwise.wisdom.store import Store
from linwise.wisdom.view import View, Views

_NEAR = 1.25  # A problem whose sizes are all within this factor knows better than the prior.


class Choice(NamedTuple):
    candidate: str
    source: Source
    basis: str | None = None  # The problem whose wisdom was borrowed.


class Chooser:
    """A planner's settings and wisdom. If it is shared between threads, it needs `lock`."""

    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        self.settings, self.lock = settings, threading.RLock()
        self.store = store or settings.open_store()
        self.clock = Clock()
        self.budget, self._views = Budget(self.clock), Views(self.store, settings.threads)
        self.progress: Callable[[str], None] = lambda step: None
        self._snapshot: Views | None = None
        self._has_warned = False

    @property
    def view(self) -> View:
        return self._views.current()

    @property
    def snapshot(self) -> View:
        """The wisdom at the first call, or at the first since it was changed on request."""
        if self._snapshot is None:
            self._snapshot = Views(self.store.snapshot(), self.settings.threads)
        return self._snapshot.current()

    @property
    def profile(self) -> Profile:
        return self.view.profile

    def tuning_problem(self, problem: Problem) -> TuningProblem:
        view = self.view
        return tuning_problem_for(problem, view.profile.threads, view)

    def ranking(
        self, tuning: TuningProblem, view: View | None = None, exact: bool = False
    ) -> Ranking:
        """By its own records, or the nearest. With `exact` only this profile's ranges count."""
        if view is None:
            self.store.refresh()
            view = self.view
        entry_of = view.own_entry if exact else view.entry
        if entry := next(filter(None, map(entry_of, tuning.keys)), None):
            return Ranking(tuning, entry, self.settings)
        length = tuning.length.template if tuning.length and not exact else None
        return self.ranking_by_nearest(
            tuning, nearest.known_problems(view, tuning.key, length), entry_of
        )

    def ranking_by_nearest(
        self, tuning: TuningProblem, keys: Sequence[str], entry_of: Callable[[str], Entry]
    ) -> Ranking:
        rankings = (Ranking(tuning, entry_of(key), self.settings, key) for key in keys)
        usable = (ranking for ranking in rankings if any(ranking.serving_order()))
        return next(usable, None) or Ranking(tuning, {}, self.settings)

    def choices(
        self, ranking: Ranking, view: View, source: Source = "wisdom", is_routed: bool = False
    ) -> Iterator[Choice]:
        """The best first."""
        yield from (Choice(name, source, ranking.basis) for name in ranking.serving_order())
        if not self.settings.wisdom_only:
            rejected = {
                n for n, r in ranking.entry.items() if r.rejected and not ranking.why_expired(n)
            }
            for guess in self._guesses(ranking, view, is_routed):
                if (
                    guess.candidate not in rejected
                    and guess.candidate not in ranking.tuning.failures
                ):
                    yield guess

    def _guesses(self, ranking: Ranking, view: View, is_routed: bool) -> Iterator[Choice]:
        tuning = ranking.tuning
        for key in view.near(tuning.key, _NEAR):
            theirs = Ranking(tuning, view.entry(key), self.settings, key)
            for name in filter(theirs.is_at_hand, theirs.serving_order()):
                yield Choice(name, "nearby", key)
        unknown = Ranking(tuning, {}, self.settings)
        if is_routed and tuning.incumbent and not unknown.obstacle(tuning.incumbent):
            yield Choice(tuning.incumbent, "estimate")
        yield from (Choice(name, "estimate") for name in unknown.by_prior())

    def build(self, ranking: Ranking, choices: Iterable[Choice]) -> Route:
        """The first of them that loads. Raises `WisdomMiss` or `NoBackendError`."""
        tuning, failures = ranking.tuning, dict[str, str]()
        for name, source, _ in itertools.chain(choices, self._last_resorts(ranking)):
            if name in failures or (candidate := tuning.candidate(name)) is None:
                continue
            try:
                route = Route(tuning, name, source, tuning.build(candidate))
            except unless_interrupted(Exception) as error:
                failures[name] = one_line(error)
                self._warn_once(f"{name} could not be loaded ({failures[name]}); using the next")
                continue
            if source == "wisdom" and name in ranking.costs and ranking.why_expired(name):
                self._warn_once(f"the wisdom for {tuning.key} predates an upgrade; tune it again")
            timings = {n: r.seconds for n, r in ranking.entry.items() if r.seconds is not None}
            route.timings = dict(sorted(timings.items(), key=lambda item: item[1]))
            return route
        if self.settings.wisdom_only:
            raise WisdomMiss(f"no wisdom for {tuning.key}: {self.why_missing(ranking, failures)}")
        lately = {name: str(failure) for name, failure in tuning.failures.items()}
        reasons = declined(ranking, self.settings.effort) | objections(ranking) | lately | failures
        raise NoBackendError(f"no backend takes {tuning.key}: {listed(reasons)}")

    def _last_resorts(self, ranking: Ranking) -> Iterator[Choice]:
        """Neither a stored rejection nor a transient failure may leave a problem unserved."""
        for candidate in ranking.rejected_earlier():
            from linwise.timing.tuner import Tuner  # An ordinary miss need not load it.

            if Tuner(ranking.tuning, Effort.MEASURE, self.clock).passes_check(candidate):
                yield Choice(candidate.name, "estimate")
        for name, failure in ranking.tuning.failures.items():
            if isinstance(failure, TransientFailure) and ranking.is_at_hand(name):
                yield Choice(name, "estimate")

    def why_missing(self, ranking: Ranking, failures: dict[str, str] | None = None) -> str:
        if reasons := objections(ranking) | (failures or {}):
            return listed(reasons)
        if ranking.entry:
            return "it was never raced"
        return self.store.why_unknown(self.profile, ranking.tuning.key) + ranking.tuning.miss_hint

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            isolation.warn(message)
