"""Who races for a problem, whether a waiting call can afford that, and storing the result."""

import math

from linwise.backends import Candidate
from linwise.core.effort import Effort
from linwise.planning.chooser import Chooser
from linwise.planning.ranking import Ranking
from linwise.planning.settings import Settings

_CLOSE_RIVAL = 2  # Known candidates within this factor of the best race again beside new ones.
# What a race costs for each entrant: a fixed time, passes over its operands, and calls.
_SECONDS_EACH, _BYTES_A_SECOND, _CALLS_EACH = 1e-3, 2e9, 7


def untried(settings: Settings, ranking: Ranking) -> list[Candidate]:
    """All that tuning on request would time."""
    if not (settings.measures and ranking.tuning.is_timed_on_samples):
        return []
    if candidates := ranking.untried(settings.effort):
        return candidates
    return [] if any(ranking.serving_order()) else ranking.rejected_earlier()


def measure(
    chooser: Chooser,
    ranking: Ranking,
    field: list[Candidate],
    seconds: float = math.inf,
    may_wait: bool = True,
) -> bool:
    """Tells whether anything was finished."""
    from linwise.timing.tuner import Tuner

    tuning, settings = ranking.tuning, chooser.settings
    tuning.require_room()
    known = [name for name in ranking.serving_order() if ranking.is_at_hand(name)]
    close = [n for n in known if ranking.costs[n] <= _CLOSE_RIVAL * ranking.costs[known[0]]]
    rivals = [c for c in map(tuning.candidate, close) if c and (may_wait or not c.has_foreign_pool)]
    entrants = list({candidate.name: candidate for candidate in (*rivals, *field)}.values())
    # Our kernels go first, before a BLAS's threads have been left spinning.
    entrants.sort(key=lambda candidate: candidate.kernel is None)
    effort, seconds = (
        max(settings.effort, Effort.MEASURE),
        min(seconds, settings.time_limit or math.inf),
    )
    tuner = Tuner(tuning, effort, chooser.clock, seconds, chooser.progress, may_wait)
    try:
        tuner.run(entrants)
    finally:
        if results := tuner.results():
            chooser.view.learn(tuning.key, results)
    return bool(results)


def field_in_a_program(settings: Settings, ranking: Ranking, is_busy: bool) -> list[Candidate]:
    """SciPy's threads would stall NumPy's, so it races only if it is named or on request.

    A first call does not look for plug-ins, which is slow. It takes each algorithm's threads from
    the prior, since those of the program's set-up may still be spinning.
    """
    backends = ranking.backends(Effort.MEASURE, with_plug_ins=is_busy)
    backends = [name for name in backends if name != "scipy" or settings.backends]
    field = ranking.untried(Effort.MEASURE, backends)
    if is_busy:
        return field
    offered = [
        c
        for name in backends
        for c in ranking.tuning.offer(name, Effort.MEASURE).candidates.values()
    ]
    first = {candidate.algorithm: candidate.name for candidate in reversed(offered)}
    return [candidate for candidate in field if first[candidate.algorithm] == candidate.name]


def measure_if_affordable(
    chooser: Chooser, ranking: Ranking, field: list[Candidate], seconds: float, worked: float = 0
) -> bool:
    """`seconds` is a call's time, and `worked` that of all the problem's calls so far."""
    tuning, available = ranking.tuning, chooser.budget.available(worked)
    # A slow call may be the fault of whoever serves it, which is all the more reason to race.
    seconds = min(seconds, tuning.rough_seconds)
    each = _SECONDS_EACH + tuning.nbytes / _BYTES_A_SECOND + _CALLS_EACH * seconds
    cost = sum(each + candidate.build_seconds for candidate in field)
    if not field or cost > available or not tuning.has_room:
        return False
    import numpy.random  # noqa: F401 (Imports are paid for once, and not by this problem.)

    import linwise.timing.tuner  # noqa: F401

    start = chooser.clock.now()
    try:
        # The cost is only a guess, so the race may overrun.
        return measure(chooser, ranking, field, 2 * available, may_wait=False)
    finally:
        chooser.budget.spend(chooser.clock.now() - start)
