"""Replacements that only time the original, and the report of where that time went."""

import functools
from collections import Counter, defaultdict
from time import perf_counter
from typing import Any

from linwise.core.errors import Unplanned
from linwise.core.problem import Problem
from linwise.interpose.routing import is_ordinary
from linwise.interpose.targets import Function, Target, replace_all
from linwise.ops.base import Op
from linwise.planning.explanation import duration

_MOST_ROWS = 25


class Profiler:
    def __init__(self) -> None:
        self.calls: Counter[Problem] = Counter()
        self._seconds: dict[Problem, float] = defaultdict(float)
        self._overhead = 0.0
        replace_all(self._replacement)
        self._start = perf_counter()

    def _replacement(self, target: Target, original: Function) -> Function:
        noted: list[Problem] = []
        note = target.adapt(functools.partial(_note, target.op, noted))

        def timed(*args: Any, **kwargs: Any) -> Any:
            entered = perf_counter()
            note(*args, **kwargs)
            problem = noted.pop() if noted else None
            start = perf_counter()
            self._overhead += start - entered
            try:
                return original(*args, **kwargs)
            finally:
                if problem:
                    self._seconds[problem] += perf_counter() - start
                    self.calls[problem] += 1

        return timed

    def report(self) -> tuple[list[list[str]], str]:
        """A row for each of the costliest problems, and a summary."""
        run, inside = perf_counter() - self._start - self._overhead, sum(self._seconds.values())
        costliest = sorted(self._seconds.items(), key=lambda item: -item[1])[:_MOST_ROWS]
        rows = [
            [str(problem), f"{self.calls[problem]:,}", duration(seconds), f"{seconds / run:.1%}"]
            for problem, seconds in costliest
        ]
        share = min(inside / run, 0.999)
        return rows, (
            f"{self.calls.total():,} calls on {len(self.calls):,} problems took {inside:.3g} s of "
            f"{run:.3g} s ({share:.0%}). Were they free, the run would be {1 / (1 - share):.2f} "
            "times as fast: the most that linwise could save on them."
        )


def _note(op: Op, noted: list[Problem], /, *args: Any, **kwargs: Any) -> Any:
    try:
        if is_ordinary(op, args, kwargs):
            noted.append(op.problem_of(op.bound(args, kwargs))[0])
    except Unplanned:
        pass
    return NotImplemented
