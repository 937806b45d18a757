"""Who could serve a problem, best first: by wisdom, by a neighbour's wisdom or by a guess."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from linwise.core.effort import Effort
from linwise.executor.route import Source
from linwise.planning.ranking import Ranking
from linwise.planning.settings import Settings
from linwise.timing.contest import Contest
from linwise.timing.failures import Setback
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
    for choice in _guesses(settings, view, ranking.contest):
        record = ranking.entry.get(choice.candidate)
        is_rejected = record and record.rejected and not ranking.has_expired(choice.candidate)
        if not is_rejected and choice.candidate not in ranking.contest.failures:
            yield choice


def _guesses(settings: Settings, view: View, contest: Contest) -> Iterator[Choice]:
    yield from borrowed(settings, view, contest, CLOSE)
    if contest.is_routed and (incumbent := contest.incumbent) and contest.candidate(incumbent):
        yield Choice(incumbent, "estimate")
    yield from borrowed(settings, view, contest, _INDICATIVE)
    if settings.effort == Effort.ESTIMATE:
        for key, entry in shipped.near(contest.key, _INDICATIVE):
            theirs = Ranking(contest, entry, settings.backends, accepts_expired=True)
            for name in filter(theirs.is_at_hand, theirs.serving_order()):
                yield Choice(name, "estimate", key)
    for name in Ranking(contest, {}, settings.backends).by_prior(settings.effort):
        yield Choice(name, "estimate")


def borrowed(settings: Settings, view: View, contest: Contest, factor: float) -> Iterator[Choice]:
    for key, entry in view.near(contest.key, factor):
        if factor <= CLOSE or any(record.evidence != "call" for record in entry.values()):
            theirs = Ranking(contest, entry, settings.backends)
            for name in filter(theirs.is_at_hand, theirs.serving_order()):
                yield Choice(name, "nearby", key)


def last_resorts(ranking: Ranking) -> Iterator[Choice]:
    """Neither a stored rejection nor a passing failure may leave a problem unserved."""
    from linwise.timing.tuner import Tuner

    contest = ranking.contest
    for candidate in ranking.condemned_on_hearsay():
        if Tuner(contest, Effort.MEASURE, math.inf).passes_check(candidate):
            yield Choice(candidate.name, "estimate")
    for name, failure in contest.failures.items():
        if isinstance(failure, Setback) and ranking.is_at_hand(name):
            yield Choice(name, "estimate")
