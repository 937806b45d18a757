"""Checks and times a tuning problem's candidates in this process."""

import itertools
import statistics
import zlib
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np

from linwise.core import references
from linwise.core.errors import one_line
from linwise.core.interruptions import unless_interrupted
from linwise.tasks.base import Runner
from linwise.timing.failures import Rejected, TransientFailure, may_pass
from linwise.timing.problem import TuningProblem

_SHORTEST_SAMPLE = 2e-5  # Short calls are timed in groups, so the clock's own cost vanishes.
_MOST_SAMPLES = 25
_LONGEST_STALL = 0.1  # A shorter call may only have lost its core, so one alone proves nothing.
_PRODUCT_SIZE = 128  # Large enough to wake NumPy's threads, small enough to be cheap.


def _fingerprint(operands: Sequence[Any]) -> list[int]:
    """Enough of each array to show whether a candidate has worked in place."""
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    return [zlib.crc32(array.flat[:: array.size // 997 + 1].tobytes()) for array in arrays]


class Stopwatch:
    def __init__(self, tuning: TuningProblem) -> None:
        self._tuning = tuning
        self._runners: dict[str, Runner] = {}
        self._timed: set[str] = set()
        self._sample: Sequence[Any] | None = None

    @property
    def _operands(self) -> Sequence[Any]:
        if self._sample is None:
            self._sample = self._tuning.sample()
        return self._sample

    def check(self, name: str) -> float:
        """Builds the candidate and judges its answer. Returns the time of that first call."""
        # An error counts against a candidate only if it happens again.
        for _ in range(2):
            try:
                fault, seconds = self._judge(name)
                break
            except unless_interrupted(Exception) as error:
                fault, self._sample = one_line(error), None
                if may_pass(error):
                    raise TransientFailure(fault) from None
        if fault:
            self._sample = None
            raise Rejected(fault)
        return seconds

    def _judge(self, name: str) -> tuple[str | None, float]:
        if self._tuning.tolerates_writes:
            self._sample = None
        operands = self._operands
        before = _fingerprint(operands)
        candidate = self._tuning.candidate(name)
        if candidate is None:
            raise LookupError("its backend no longer offers it")
        self._runners[name] = run = self._tuning.build(candidate)
        start = perf_counter()
        result = run(*operands)
        seconds = perf_counter() - start
        if _fingerprint(operands) != before:
            return "it wrote to its input", seconds
        if fault := self._tuning.fault(result, operands):
            # Short of memory, NumPy 2.0 returns garbage. This raises the error that it should have.
            np.empty(2 * self._tuning.nbytes, np.uint8)
        return fault, seconds

    def _time(self, name: str, calls: int) -> float:
        run, operands = self._runners[name], self._operands
        try:
            start = perf_counter()
            for _ in itertools.repeat(None, calls):
                run(*operands)
            return max((perf_counter() - start) / calls, 1e-9)
        except unless_interrupted(Exception) as error:
            raise TransientFailure(one_line(error)) from None

    def samples(self, name: str, duration: float) -> list[float]:
        """Seconds a call, several times over."""
        first = self._time(name, 1)
        if name not in self._timed and 2 * duration < first < _LONGEST_STALL:
            first = min(first, self._time(name, 1))
        self._timed.add(name)
        if first > 2 * duration:
            return [first]
        calls = int(max(_SHORTEST_SAMPLE, duration / _MOST_SAMPLES) / first) + 1
        count = min(max(int(duration / (calls * first)), 2), _MOST_SAMPLES)
        return [self._time(name, calls) for _ in range(count)]

    def contended(self, name: str, turns: int) -> float:
        """What a call adds to a loop in which the caller also multiplies with NumPy."""
        matrix = np.ones((_PRODUCT_SIZE, _PRODUCT_SIZE))

        def product() -> float:
            start = perf_counter()
            references.matmul(matrix, matrix)
            return perf_counter() - start

        pairs = [(product(), self._time(name, 1)) for _ in range(turns + 1)]
        undisturbed = min(alone for alone, _ in pairs)
        return statistics.median(map(sum, pairs[1:])) - undisturbed
