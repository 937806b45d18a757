"""The time that a program's own calls may spend on races."""

from linwise.timing.clock import Clock

CAPACITY = 0.01  # Seconds. A first call races only if that should take no longer.
_SHARE_OF_RUN = 0.01  # The rate at which it fills again.
_SHARE_OF_WORK = 0.25  # A busy problem may also spend this much of what its calls have taken.


class Budget:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._full_at = clock, clock.now()

    def available(self, seconds_worked: float) -> float:
        missing = max(self._full_at - self._clock.now(), 0) * _SHARE_OF_RUN
        return CAPACITY - missing + _SHARE_OF_WORK * seconds_worked

    def spend(self, seconds: float) -> None:
        now = self._clock.now()
        refilled = max(self._full_at, now) + seconds / _SHARE_OF_RUN
        self._full_at = min(refilled, now + CAPACITY / _SHARE_OF_RUN)
