"""Tunes a workload, costliest problem first, saving as it goes."""

import math
import time
from collections.abc import Iterator

from linwise.planning.decider import Decider
from linwise.planning.explanation import Explanation, explain
from linwise.timing.contest import Contest
from linwise.workload.reader import Workload


def costliest_first(decider: Decider, workload: Workload) -> list[Contest]:
    """Refuses the whole workload, before anything is allocated, if a problem is too large."""
    contests = [decider.contest(problem) for problem in workload]
    for contest in contests:
        contest.require_room()
    return sorted(contests, key=lambda c: -c.rough_seconds * workload[c.problem])


def tune(
    decider: Decider, contests: list[Contest], time_limit: float | None
) -> Iterator[Explanation]:
    """Yields the outcome of each problem reached in time. Known ones are not timed again."""
    deadline = time.monotonic() + (time_limit or math.inf)
    for contest in contests:
        ranking, measured = decider.ranking(contest), False
        if untried := decider.untried(ranking):
            if (left := deadline - time.monotonic()) <= 0:
                return
            try:
                measured = decider.measure(ranking, untried, left)
            finally:
                decider.store.save(strict=True)
        yield explain(decider, contest, measured)
