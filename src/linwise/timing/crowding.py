"""Tells whether other threads of this process are at work, as a BLAS's are while they spin."""

import math
from time import perf_counter, process_time, thread_time

from linwise.backends import SPIN_SECONDS

_BUSY_SHARE = 0.3  # Of one core.
_SHORTEST_LOOK = 0.012  # Another thread's time is counted only at the scheduler's ticks.

_disturbed_at = -math.inf


def note_disturbance() -> None:
    """One of linwise's own experiments has woken a spinning pool."""
    global _disturbed_at
    _disturbed_at = perf_counter()


def quiet_at() -> float:
    return _disturbed_at + SPIN_SECONDS


class Crowding:
    def __init__(self) -> None:
        self._since, self._others = perf_counter(), process_time() - thread_time()
        self._was_seen = True

    def was_seen(self) -> bool:
        """Since the last look. If that was too recent its answer stands, and at first it is yes."""
        if (elapsed := perf_counter() - self._since) >= _SHORTEST_LOOK:
            others = process_time() - thread_time()
            self._was_seen = others - self._others > _BUSY_SHARE * elapsed
            self._since, self._others = perf_counter(), others
        return self._was_seen
