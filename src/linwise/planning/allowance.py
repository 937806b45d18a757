"""The time that ordinary calls may spend on tuning, shared by every planner in the process."""

import contextlib
import time
from collections.abc import Iterator

AT_A_FIRST_CALL = 0.007
_SHARE_OF_RUN = 0.01
_SHARE_OF_WORK = 0.05
_SHARE_OF_ROUTED_WORK = 0.01
# A problem that keeps being called may borrow this, so a burst of new ones cannot starve it.
_OVERDRAFT = 0.02

_started = time.monotonic()
_spent = 0.0


def cost_of(candidates: int, seconds_a_call: float, nbytes: int) -> float:
    """A guess at what `measure` will take: sampling, a check and a timing each, and the final."""
    return nbytes / 1e9 + candidates * (1e-3 + nbytes / 3e9) + (2 * candidates + 8) * seconds_a_call


def _balance() -> float:
    return AT_A_FIRST_CALL + _SHARE_OF_RUN * (time.monotonic() - _started) - _spent


def for_first_call() -> float:
    return min(_balance(), AT_A_FIRST_CALL)


def for_busy_problem(seconds_worked: float) -> float:
    return max(min(_balance() + _OVERDRAFT, _OVERDRAFT), _SHARE_OF_WORK * seconds_worked)


def for_routed_problem(seconds_worked: float) -> float:
    """A program that never asked for linwise lends it nothing."""
    return _SHARE_OF_ROUTED_WORK * seconds_worked


def spend(seconds: float) -> None:
    """Debt stops at the overdraft: beyond it a problem has paid out of its own work."""
    global _spent
    _spent += min(seconds, max(_balance() + _OVERDRAFT, 0))


@contextlib.contextmanager
def spending() -> Iterator[None]:
    start = time.monotonic()
    try:
        yield
    finally:
        spend(time.monotonic() - start)
