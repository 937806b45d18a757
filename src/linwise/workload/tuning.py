"""Tunes a workload, costliest problem first, saving as it goes."""

import math
import time
from collections.abc import Iterator

from linwise.planning.chooser import require_room
from linwise.planning.explanation import Explanation, explain
from linwise.planning.router import Router
from linwise.timing.contest import Contest
from linwise.workload.reader import Workload


def costliest_first(router: Router, workload: Workload) -> list[Contest]:
    """Refuses the whole workload, before anything is allocated, if a problem is too large."""
    contests = [router.contest(problem) for problem in workload]
    for contest in contests:
        require_room(contest)
    return sorted(contests, key=lambda c: -c.rough_seconds * workload[c.problem])


def tune(
    router: Router, contests: list[Contest], time_limit: float | None
) -> Iterator[Explanation]:
    """Yields the outcome of each problem reached in time. Known ones are not timed again."""
    chooser = router.chooser
    deadline = time.monotonic() + (time_limit or math.inf)
    for contest in contests:
        ranking, measured = chooser.ranking(contest), False
        if untried := chooser.untried(ranking):
            if (left := deadline - time.monotonic()) <= 0:
                return
            try:
                measured = chooser.measure(ranking, untried, left)
            finally:
                chooser.knowledge.store.save(strict=True)
        yield explain(chooser, contest, measured)
