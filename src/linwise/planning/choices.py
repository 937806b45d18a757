"""Who could serve a problem, best first: by wisdom, by a neighbour's wisdom or by a guess."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from linwise.core.effort import Effort
from linwise.executor.route import Source
from linwise.planning.ranking import Ranking
from linwise.planning.settings import Settings
from linwise.timing.failures import TransientFailure
from linwise.timing.problem import TuningProblem
from linwise.wisdom import shipped
from linwise.wisdom.view import View

CLOSE = 1.2  # A problem whose sizes are all within this factor lends its choice.
_INDICATIVE = 4.0  # Within this factor it still beats a guess, unless it rests on one call.


class Choice(NamedTuple):
    candidate: str
    source: Source
    basis: str | None = None  # The problem whose wisdom was borrowed.


def choices(
    settings: Settings, view: View, ranking: Ranking, measured: bool = False
) -> Iterator[Choice]:
    for name in ranking.serving_order():
        yield Choice(name, "measured" if measured else "wisdom", ranking.basis)
    if settings.wisdom_only:
        return
    for choice in _guesses(settings, view, ranking.tuning):
        record = ranking.entry.get(choice.candidate)
        is_rejected = record and record.rejected and not ranking.has_expired(choice.candidate)
        if not is_rejected and choice.candidate not in ranking.tuning.failures:
            yield choice


def _guesses(settings: Settings, view: View, tuning: TuningProblem) -> Iterator[Choice]:
    yield from borrowed(settings, view, tuning, CLOSE)
    if tuning.is_routed and (incumbent := tuning.incumbent) and tuning.candidate(incumbent):
        yield Choice(incumbent, "estimate")
    yield from borrowed(settings, view, tuning, _INDICATIVE)
    if settings.effort == Effort.ESTIMATE:
        for key, entry in shipped.near(tuning.key, _INDICATIVE):
            theirs = Ranking(tuning, entry, settings.backends, accepts_expired=True)
            for name in filter(theirs.is_at_hand, theirs.serving_order()):
                yield Choice(name, "estimate", key)
    for name in Ranking(tuning, {}, settings.backends).by_prior(settings.effort):
        yield Choice(name, "estimate")


def borrowed(
    settings: Settings, view: View, tuning: TuningProblem, factor: float
) -> Iterator[Choice]:
    for key, entry in view.near(tuning.key, factor):
        if factor <= CLOSE or any(record.evidence != "call" for record in entry.values()):
            theirs = Ranking(tuning, entry, settings.backends)
            for name in filter(theirs.is_at_hand, theirs.serving_order()):
                yield Choice(name, "nearby", key)


def last_resorts(ranking: Ranking) -> Iterator[Choice]:
    """Neither a stored rejection nor a passing failure may leave a problem unserved."""
    from linwise.timing.tuner import Tuner

    tuning = ranking.tuning
    for candidate in ranking.condemned_on_hearsay():
        if Tuner(tuning, Effort.MEASURE, math.inf).passes_check(candidate):
            yield Choice(candidate.name, "estimate")
    for name, failure in tuning.failures.items():
        if isinstance(failure, TransientFailure) and ranking.is_at_hand(name):
            yield Choice(name, "estimate")
