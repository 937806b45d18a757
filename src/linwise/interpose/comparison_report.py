"""What routing would gain in a program, and how far its results would move."""

import math
from pathlib import Path

from linwise.interpose.tally import Count
from linwise.interpose.totals import Totals, counted
from linwise.planning.explanation import duration

_BEYOND_ROUNDING = 1e-4  # In any dtype. Such a row is shown however little time it took.
_IN_THREADS = (
    "Threads made some of the calls. Contention for the GIL inflates a short call's time, the "
    "original's most."
)
_IS_LARGE = (
    "Two right answers differ that much if the problem is ill-conditioned, and vectors do at "
    "repeated values."
)


class ComparisonReport:
    HEADERS = ("call", "calls", "original", "linwise", "speed-up", "largest difference", "from")

    def __init__(self, folder: Path) -> None:
        self._totals = Totals(folder)

    def rows(self) -> list[list[str]]:
        rows = self._totals.rows(lambda line: "", lambda n: n.difference > _BEYOND_ROUNDING)
        return [
            [
                *(line.text, f"{n.calls:,.0f}", duration(n.seconds), duration(n.routed_seconds)),
                *(f"{n.seconds / n.routed_seconds:.2f}", _difference(n), line.caller),
            ]
            for line, n in rows
        ]

    def summary(self) -> list[str]:
        if not (whole := self._totals.whole).calls:
            return ["No call was routed. `linwise run --profile` says why not."]
        return [
            f"{counted(whole.calls, 'routed call')} took {duration(whole.seconds)} by the "
            f"original. By linwise they took {duration(whole.routed_seconds)}, and "
            f"{duration(whole.planning_seconds)} to load and plan.",
            f"The largest difference, relative to a result's largest entry: {_difference(whole)}.",
            *[_IN_THREADS] * bool(whole.in_threads),
            *[_IS_LARGE] * (whole.difference > _BEYOND_ROUNDING),
            "The program was given the original's results. No idle thread spun in either time.",
        ]


def _difference(count: Count) -> str:
    size = f"{count.difference:.0e}" if count.difference else "none"
    if math.isinf(count.difference):
        size = "other ranks, pivots or zeros"
    return size + f"; other signs in {counted(count.other_signs, 'call')}" * bool(count.other_signs)
