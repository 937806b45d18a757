"""Checks and times a problem's candidates on samples, in this process."""

import itertools
import statistics
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core import references
from linwise.core.errors import may_pass, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.tasks.base import Runner
from linwise.timing.clock import Clock
from linwise.timing.failures import Rejected, TransientFailure
from linwise.timing.problem import TuningProblem

_LONGEST_SPIN = 0.25  # Of a BLAS's idle threads.
_SCHEDULER_TICK = 0.012  # Other threads' time is counted no more often.


def _fingerprint(operands: Sequence[Any]) -> list[int]:
    """Enough of each array to show whether a candidate has worked in place."""
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    return [zlib.crc32(array.flat[:: array.size // 997 + 1].tobytes()) for array in arrays]


class Stopwatch:
    def __init__(self, tuning: TuningProblem, clock: Clock) -> None:
        self._tuning, self._clock = tuning, clock
        self._runners: dict[str, Runner] = {}
        self._fastest: dict[str, float] = {}
        self._sample: Sequence[Any] | None = None

    def time(self, name: str, duration: float) -> float:
        """Seconds a call, over about that long."""
        if name not in self._fastest:
            self._fastest[name] = self.check(name, judges=False)
            return self._fastest[name]
        run, operands = self._runners[name], self._operands()
        calls, start = int(duration / self._fastest[name]) + 1, self._clock.now()
        try:
            for _ in itertools.repeat(None, calls):
                run(*operands)
        except unless_interrupted(Exception) as error:
            raise TransientFailure(one_line(error)) from None
        seconds = max((self._clock.now() - start) / calls, 1e-9)
        self._fastest[name] = min(self._fastest[name], seconds)
        return seconds

    def check(self, name: str, judges: bool = True) -> float:
        """Makes one call, and returns its time. An error counts only if it happens again."""
        for _ in range(2):
            try:
                fault, seconds = self._call(name, judges)
                break
            except unless_interrupted(Exception) as error:
                fault, self._sample = one_line(error), None
                if may_pass(error):
                    raise TransientFailure(fault) from None
        if fault:
            self._sample = None
            raise Rejected(fault)
        return max(seconds, 1e-9)

    def _operands(self) -> Sequence[Any]:
        self._sample = self._sample or self._tuning.sample()
        return self._sample

    def _call(self, name: str, judges: bool) -> tuple[str | None, float]:
        if self._tuning.tolerates_writes:
            self._sample = None
        if name not in self._runners:
            if (candidate := self._tuning.candidate(name)) is None:
                raise LookupError("its backend no longer offers it")
            self._runners[name] = self._tuning.build(candidate)
        before, start = _fingerprint(operands := self._operands()), self._clock.now()
        result = self._runners[name](*operands)
        seconds = self._clock.now() - start
        if _fingerprint(operands) != before:
            return "it wrote to its input", seconds
        if fault := self._tuning.fault(result, operands) if judges else None:
            # Short of memory, NumPy 2.0 returns garbage. This raises the error that it should have.
            np.empty(2 * self._tuning.nbytes, np.uint8)
        return fault, seconds

    def wait_until_idle(self) -> None:
        clock = self._clock
        for _ in range(int(_LONGEST_SPIN / _SCHEDULER_TICK)):
            before = clock.processor_time()
            clock.sleep(_SCHEDULER_TICK)
            if clock.processor_time() - before < _SCHEDULER_TICK / 4:
                return

    def contended(self, name: str) -> float:
        """What a call adds to a loop in which the caller keeps NumPy's threads spinning."""
        matrix, pairs = np.ones((128, 128)), []
        for _ in range(6):
            start = self._clock.now()
            references.matmul(matrix, matrix)
            pairs.append((self._clock.now() - start, self.time(name, 0)))
        return max(statistics.median(map(sum, pairs[1:])) - min(pairs)[0], 1e-9)
