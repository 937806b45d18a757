"""Checks that stored wisdom will serve a problem here, and that it is still right."""

import math

from linwise.core.effort import Effort
from linwise.planning.chooser import Chooser, require_room
from linwise.planning.explanation import duration
from linwise.planning.ranking import Ranking
from linwise.timing.contest import Contest
from linwise.timing.tuner import Tuner

DRIFT = 1.25


def fault_in(chooser: Chooser, contest: Contest, retime: bool) -> str | None:
    """The chooser should be `wisdom_only`, as in production. Nothing is written."""
    ranking = chooser.ranking(contest)
    if (winner := next(ranking.serving_order(), None)) is None:
        return f"no wisdom: {chooser.why_missing(ranking)}"
    if ranking.has_expired(winner):
        return f"expired: {winner} was timed with version {ranking.entry[winner].version}"
    return _drift(chooser, ranking, winner) if retime else None


def _drift(chooser: Chooser, ranking: Ranking, winner: str) -> str | None:
    contest = ranking.contest
    require_room(contest)
    names = [n for n, record in ranking.entry.items() if record.seconds and not ranking.obstacle(n)]
    tuner = Tuner(contest, Effort.PATIENT, math.inf, chooser.progress)
    tuner.run([candidate for candidate in map(contest.candidate, names) if candidate])
    fresh = Ranking(contest, tuner.results(), chooser.settings.backends)
    if winner not in fresh.costs:
        return f"drifted: {winner} is now rejected: {contest.failures.get(winner)}"
    best = next(fresh.serving_order())
    if fresh.costs[winner] <= DRIFT * fresh.costs[best]:
        return None
    times = [duration(fresh.costs[name]) for name in (winner, best)]
    return f"drifted: {winner} now takes {times[0]}, and {best} {times[1]}"
