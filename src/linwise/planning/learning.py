"""Learns from a program's own calls: when a problem is worth a bout, and what comes of it."""

import functools
from collections.abc import Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

from linwise.backends import SPIN_SECONDS, Candidate
from linwise.core.effort import Effort
from linwise.executor.route import MOST_MANNERS, Route
from linwise.ops.base import USUAL, CallOptions
from linwise.planning import allowance, measuring
from linwise.planning.lineup import Lineup
from linwise.planning.ranking import Ranking
from linwise.tasks.base import Runner
from linwise.timing.crowding import Crowding
from linwise.wisdom.records import collapses
from linwise.wisdom.view import View

if TYPE_CHECKING:
    from linwise.planning.decider import Decider
    from linwise.planning.routes import Key
    from linwise.timing.bout import Bout

# A problem is busy after this many calls, or two long ones, spread over this long.
_BUSY_CALLS, _BUSY_SECONDS = 8, 0.02
_SECONDS_A_CHECK = 1e-3
_SECONDS_TO_SET_UP = 0.02  # To find plug-ins, and to load what a bout needs.
_CALLS_LOST = 1.5  # By each challenger, in a usual bout.


class Learner:
    """Follows one problem from route to route, until nobody is left to try."""

    def __init__(self, decider: "Decider", view: View, key: "Key") -> None:
        self._decider, self._view, self._key = decider, view, key
        self._born, self._crowding = perf_counter(), Crowding()
        self._calls_before = 0
        self._lineup = Lineup(are_named=bool(decider.settings.backends))
        self._has_timed_holder = False
        self._bout: Bout | None = None
        self._challenged: list[str] = []

    def follow(self, route: Route) -> None:
        route.on_review = self._review
        route.review_after(2)

    def _review(self, route: Route) -> None:
        age, calls = perf_counter() - self._born, self._calls_before + route.calls
        worked = min(calls * route.seconds, age)
        if age < _BUSY_SECONDS:
            route.review_after(min(calls * (_BUSY_SECONDS / age - 1), 3 * calls) + 1)
        elif calls < _BUSY_CALLS and worked < _BUSY_SECONDS:
            route.review_after(1)
        else:
            self._decider.between_calls(functools.partial(self._step, route, worked), route)

    def _step(self, route: Route, worked: float) -> None:
        if self._bout:
            if self._bout.has_ended:
                self._conclude(route, self._bout)
            return
        is_routed = route.tuning.is_routed
        budget = (allowance.for_routed_problem if is_routed else allowance.for_busy_problem)(worked)
        route.review_after(route.calls / 4 + 1)  # In case the budget falls short.
        if is_routed and budget < _SECONDS_TO_SET_UP:
            return
        ranking = self._decider.ranking(route.tuning, self._view, exact=True)
        if ranking.is_thorough:
            self._measure_the_rest(route, ranking, budget)
        else:
            self._challenge(route, ranking, budget)

    def _measure_the_rest(self, route: Route, ranking: Ranking, budget: float) -> None:
        """Timings on samples are only comparable with others on samples."""
        settings = self._decider.settings
        untried = measuring.untried(settings, ranking, in_haste=True)
        untried = [candidate for candidate in untried if candidate.name not in self._lineup.tried]
        if not untried:
            route.stop_reviews()
        elif measuring.measure_within(budget, settings, self._view, ranking, untried):
            self._lineup.tried.update(candidate.name for candidate in untried)
            self._reroute(route)

    def _challenge(self, route: Route, ranking: Ranking, budget: float) -> None:
        """With no challenger left, a bout of one shows whether the stored verdict fits here."""
        is_crowded = self._crowding.was_seen()
        # SciPy's threads stall any others that are at work, which only long work pays for.
        may_wake_scipy = not is_crowded or budget >= SPIN_SECONDS
        field, has_more = self._lineup.next_field(route, ranking, may_wake_scipy)
        if any(candidate.build_seconds > budget for candidate in field):
            field, has_more = [c for c in field if c.build_seconds <= budget], True
        if field or self._may_have_collapsed(route):
            cost = len(field) * (_SECONDS_A_CHECK + _CALLS_LOST * route.seconds)
            if field and is_crowded and route.tuning.is_routed and not route.tuning.is_brief:
                cost += SPIN_SECONDS / 2  # The bout waits for a quiet that may never come.
            if cost <= budget:
                self._start(route, field, is_crowded)
        elif not has_more:
            route.stop_reviews()

    def _may_have_collapsed(self, route: Route) -> bool:
        holder = route.tuning.candidate(route.candidate)
        may_collapse = holder is not None and holder.pool not in (None, "numpy")
        return may_collapse and not self._has_timed_holder

    def _start(self, route: Route, challengers: list[Candidate], is_crowded: bool) -> None:
        from linwise.timing.bout import Bout, Scene

        tuning, band = route.tuning, route.band
        holder = tuning.candidate(route.candidate)
        assert holder
        if not all(candidate.takes_any_length for candidate in challengers):
            band = None

        def weight(operands: Sequence[Any]) -> float:
            return band.length_of(operands) / tuning.length.size if band and tuning.length else 1

        runners, scene = _Runners(route), Scene(self._born, tuning.is_brief, is_crowded)
        bout = Bout(holder, challengers, runners.of, runners.admit, weight, scene)
        trial = route.serving_by(functools.partial(bout.serve, USUAL), band)
        trial.runner_for = functools.partial(functools.partial, bout.serve)
        bout.on_finish = functools.partial(trial.review_after, 0)
        trial.on_review, trial.is_trial = self._review, True
        self._bout, self._challenged = bout, [candidate.name for candidate in challengers]
        self._calls_before += route.calls
        self._decider.install(self._key, trial)

    def _conclude(self, route: Route, bout: "Bout") -> None:
        tuning, timings = route.tuning, bout.timings or {}
        self._has_timed_holder = True
        timed = filter(None, map(tuning.candidate, timings))
        self._lineup.note_bout(self._challenged, {c: timings[c.name].seconds for c in timed})
        allowance.spend(bout.seconds_lost)
        if self._challenged:
            facts = {name: timing._asdict() for name, timing in timings.items()}
            if results := tuning.records(Effort.MEASURE, facts, evidence="program"):
                self._view.learn(tuning.key, results, tuning.is_routed)
        elif now := timings.get(route.candidate):
            self._lineup.doubts_verdict = collapses(route.seconds, now.seconds)
        self._reroute(route)
        self._bout = None  # Only now, so that a conclusion that is interrupted is reached again.

    def _reroute(self, route: Route) -> None:
        self._calls_before += route.calls
        successor = self._decider.choose(
            route.tuning, self._view, measured=bool(self._lineup.tried)
        )
        self.follow(successor)
        self._decider.install(self._key, successor)


class _Runners:
    """One bout's. They outlast it, since another thread's call may still be on its way in."""

    def __init__(self, route: Route) -> None:
        self._tuning, self._plain = route.tuning, {route.candidate: route.run}
        self._unusual = functools.lru_cache(4 * MOST_MANNERS)(route.tuning.build_with)

    def of(self, candidate: Candidate, options: CallOptions) -> Runner:
        name = candidate.name
        return self._plain[name] if options == USUAL else self._unusual(options, name)

    def admit(self, candidate: Candidate) -> bool:
        from linwise.timing.vetting import vetted

        with allowance.spending():
            if run := vetted(self._tuning, candidate):
                self._plain[candidate.name] = run
        return run is not None
