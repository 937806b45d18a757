"""Where a profiled program's linear algebra went, and what routing could save."""

import statistics
import timeit
from collections import Counter, defaultdict
from pathlib import Path

from linwise.core import native
from linwise.core.errors import LinwiseError
from linwise.core.problem import Problem
from linwise.interpose.tally import Count, Line, tallies_in
from linwise.planning.decider import Decider
from linwise.planning.explanation import duration
from linwise.planning.settings import IN_MEMORY, Settings

HEADERS = ("call", "calls", "time", "share", "routed")

_MOST_ROWS = 25
_MOST_TRIED = 20  # Only of the problems that any signs would route.
_UNSEEN = (
    "Not counted: the method `ndarray.dot`; `np.matvec`, `np.vecmat` and `np.vecdot`; and code "
    "that calls a BLAS or LAPACK itself."
)
_LOOP_IS_KEPT = "`@` is neither counted nor routed: its loop cannot be replaced here."


class Report:
    def __init__(self, folder: Path, run_seconds: float, sees_products: bool) -> None:
        self._run, self._sees_products = run_seconds, sees_products
        tallies, parts = list(tallies_in(folder)), defaultdict(list)
        for tally in tallies:
            for line, count in tally.items():
                parts[line].append(count)
        totals = {line: _total(counts) for line, counts in parts.items()}
        self._counts = dict(sorted(totals.items(), key=lambda item: -item[1].seconds))
        self._processes = len(tallies)

    def workload(self) -> Counter[Problem]:
        """The calls of each problem that would be routed."""
        counts = self._counts.items()
        return Counter({x.problem: n.calls for x, n in counts if x.problem and not x.reason})

    def rows(self) -> list[list[str]]:
        """The costliest lines, and then the others by reason."""
        lines, others = list(self._counts.items()), defaultdict(list)
        for line, count in lines[_MOST_ROWS:]:
            others[line.reason].append(count)
        lines[_MOST_ROWS:] = [
            (Line(f"{len(counts):,} more", reason=reason), _total(counts))
            for reason, counts in others.items()
        ]
        return [
            [
                line.text,
                f"{calls:,}",
                duration(seconds),
                f"{seconds / self._run:.1%}",
                f"no: {line.reason}" if line.reason else "yes",
            ]
            for line, (calls, seconds) in lines
        ]

    def summary(self) -> list[str]:
        calls, seconds = _total(list(self._counts.values()))
        routed = sum(count.seconds for line, count in self._counts.items() if not line.reason)
        first = (
            f"{calls:,} calls on {len(self._counts):,} problems took {seconds:.3g} s of "
            f"{self._run:.3g} s ({seconds / self._run:.0%})."
        )
        second = f"Those that are routed took {routed:.3g} s."
        if self._processes > 1 or routed >= self._run:
            first += f" That is the sum over {self._processes} processes and their threads."
        else:
            second += (
                f" Were they free, the run would be {self._run / (self._run - routed):.2f} times "
                "as fast: the most that linwise could save."
            )
        unseen = [_UNSEEN] if self._sees_products else [_UNSEEN, _LOOP_IS_KEPT]
        return [first, second, *self._about_signs(), *unseen]

    def _about_signs(self) -> list[str]:
        signed = [(x.problem, n) for x, n in self._counts.items() if x.problem and x.reason]
        if not signed or native.load_failure:
            return []
        decider = Decider(Settings.resolve(IN_MEMORY, "estimate", wisdom_only=False))
        saved = sum(_saving(decider, problem, count) for problem, count in signed[:_MOST_TRIED])
        return [
            f"--any-signs would route another {sum(count.seconds for _, count in signed):.3g} s, "
            f"and save about {saved:.2g} s of that ({saved / self._run:.0%} of the run), going by "
            "its time on samples."
        ]


def _total(counts: list[Count]) -> Count:
    return Count(sum(count.calls for count in counts), sum(count.seconds for count in counts))


def _saving(decider: Decider, problem: Problem, count: Count) -> float:
    try:
        route = decider.plan(problem)
        route.tuning.require_room()
    except LinwiseError:
        return 0
    run = route.run
    assert run
    sample, each = route.tuning.sample(), count.seconds / count.calls
    times = timeit.repeat(lambda: run(*sample), number=1, repeat=1 if each > 0.3 else 5)
    return max(count.seconds - count.calls * statistics.median(times), 0)
