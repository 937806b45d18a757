"""Timing on samples: who is due for it, whether a waiting call can afford it, and the record."""

import math
import time
from collections.abc import Callable

from linwise.backends import Candidate
from linwise.core.effort import Effort
from linwise.planning import allowance
from linwise.planning.ranking import Ranking
from linwise.planning.settings import Settings
from linwise.timing.problem import TuningProblem
from linwise.wisdom.view import View


def untried(settings: Settings, ranking: Ranking, in_haste: bool = False) -> list[Candidate]:
    effort = settings.effort
    if settings.wisdom_only or effort == Effort.ESTIMATE or not ranking.tuning.is_timed_on_samples:
        return []
    # Looking for plug-ins is slow, so a call waits until there is something else to measure.
    is_worth_looking = not in_haste or ranking.untried(effort, with_plug_ins=False)
    if is_worth_looking and (candidates := ranking.untried(effort)):
        return candidates
    return [] if any(ranking.serving_order()) else ranking.condemned_on_hearsay()


def measure(
    settings: Settings,
    view: View,
    ranking: Ranking,
    field: list[Candidate],
    progress: Callable[[str], None] = lambda step: None,
    hurry: bool = False,
) -> bool:
    """Times them against the standing winner, and tells whether anything was finished."""
    from linwise.timing.tuner import Tuner

    tuning = ranking.tuning
    tuning.require_room()
    winner = next(ranking.serving_order(), None)
    if winner and ranking.is_at_hand(winner) and (holder := tuning.candidate(winner)):
        field = field if winner in (c.name for c in field) else [holder, *field]
    deadline = time.monotonic() + (settings.time_limit or math.inf)
    tuner = Tuner(tuning, max(settings.effort, Effort.MEASURE), deadline, progress, hurry)
    try:
        tuner.run(field)
    finally:
        if results := tuner.results():
            view.learn(tuning.key, results)
    return bool(results)


def measure_within(
    budget: float, settings: Settings, view: View, ranking: Ranking, field: list[Candidate]
) -> bool:
    tuning = ranking.tuning
    if not field or not tuning.has_room:
        return False
    if _cost_of(tuning, len(field)) + sum(c.build_seconds for c in field) > budget:
        return False
    import numpy.random  # noqa: F401 (Imports are paid for once, and not by this problem.)

    import linwise.timing.tuner  # noqa: F401

    with allowance.spending():
        limit = min(settings.time_limit or math.inf, budget)
        return measure(settings._replace(time_limit=limit), view, ranking, field, hurry=True)


def glance(settings: Settings, view: View, ranking: Ranking) -> bool:
    """What a first call can afford. SciPy and plug-ins wait until the problem has proved busy.

    Both are slow to load, and SciPy's threads can stall for 50 ms beside NumPy's.
    """
    if _cost_of(ranking.tuning, 2) > (budget := allowance.for_first_call()):
        return False
    known = ranking.untried(Effort.MEASURE, with_plug_ins=False)
    quick = [candidate for candidate in known if candidate.pool != "scipy" or settings.backends]
    quick = [candidate for candidate in quick if candidate.build_seconds < budget]
    field = quick or untried(settings, ranking, in_haste=True)
    return measure_within(budget, settings, view, ranking, field)


def _cost_of(tuning: TuningProblem, candidates: int) -> float:
    return allowance.cost_of(candidates, tuning.rough_seconds, tuning.nbytes)
