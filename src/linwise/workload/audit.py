"""Checks that stored wisdom will serve a problem here, and that it is still right."""

from linwise.core.effort import Effort
from linwise.core.family import Family
from linwise.planning.chooser import Chooser
from linwise.planning.explanation import duration
from linwise.planning.ranking import Ranking
from linwise.timing.problem import TuningProblem
from linwise.timing.tuner import Tuner
from linwise.workload import ranges
from linwise.workload.reader import Item

DRIFT = 1.25


def fault_in(chooser: Chooser, item: Item, retime: bool) -> str | None:
    """The chooser should be `wisdom_only`, as in production. Nothing is written."""
    if not isinstance(item, Family):
        return _fault_in(chooser, chooser.tuning_problem(item), retime and not item.is_users)
    chooser.store.refresh()
    known = chooser.view.sizes(item.template)
    for size in ranges.landmarks(item, known):
        tuning = chooser.tuning_problem(ranges.member(item, size))
        if fault := _fault_in(chooser, tuning, retime and size in known):
            return f"at {item.template.name} = {size}, {fault}"
    return None


def _fault_in(chooser: Chooser, tuning: TuningProblem, retime: bool) -> str | None:
    ranking = chooser.ranking(tuning)
    if (winner := next(ranking.serving_order(), None)) is None:
        return f"no wisdom: {chooser.why_missing(ranking)}"
    if why := ranking.why_expired(winner):
        return f"expired: {winner} was {why}"
    return _drift(chooser, ranking, winner) if retime else None


def _drift(chooser: Chooser, ranking: Ranking, winner: str) -> str | None:
    tuning = ranking.tuning
    tuning.require_room()
    names = [n for n, record in ranking.entry.items() if record.seconds and not ranking.obstacle(n)]
    tuner = Tuner(tuning, Effort.PATIENT, chooser.clock, progress=chooser.progress)
    tuner.run([candidate for candidate in map(tuning.candidate, names) if candidate])
    fresh = Ranking(tuning, tuner.results(), chooser.settings)
    if winner not in fresh.costs:
        return f"drifted: {winner} is now rejected: {tuning.failures.get(winner)}"
    best = next(fresh.serving_order())
    if fresh.costs[winner] <= DRIFT * fresh.costs[best]:
        return None
    times = [duration(fresh.costs[name]) for name in (winner, best)]
    return f"drifted: {winner} now takes {times[0]}, and {best} {times[1]}"
