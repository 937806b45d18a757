"""The time that ordinary calls may spend on tuning, shared by every planner in the process."""

from collections.abc import Callable

_INITIAL = 0.25
SHARE_OF_WORK = 0.1

_spent = 0.0


def cost_of(candidates: int, seconds_a_call: float, nbytes: int) -> float:
    """A guess at what `measure` will take: sampling, a check and a timing each, and the final."""
    return nbytes / 1e9 + candidates * (1e-3 + nbytes / 3e9) + (2 * candidates + 8) * seconds_a_call


def balance(needed: float, seconds_worked: Callable[[], float]) -> float:
    """What is left. Earnings are added up only if `needed` exceeds the rest."""
    left = _INITIAL - _spent
    return left if left >= 2 * needed else left + SHARE_OF_WORK * seconds_worked()


def spend(seconds: float) -> None:
    global _spent
    _spent += seconds
