"""The one way to compare candidates: they take turns, and those that trail drop out.

A turn's time is the median of its timings, so no single call decides anything. A machine's speed
drifts, so turns are compared within a round. A brief race is over before that matters, but cannot
wait for spinning threads, so there each entrant's best turn counts.
"""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from statistics import median, median_low, quantiles

TIMINGS_A_TURN = 3
# After each round, an entrant leaves if it has trailed by this factor in most rounds.
_MARGINS = (2.5, 1.3, 1.15, 1.1, 1.05, 1.05, 1.05)


class Race:
    """Its caller does the timing, and adds to `times`. An entrant taken from there is withdrawn."""

    def __init__(
        self, entrants: Iterable[str], most_rounds: int = len(_MARGINS), is_brief: bool = False
    ) -> None:
        self.times: dict[str, list[float]] = {name: [] for name in entrants}
        self._margins, self._is_brief = _MARGINS[:most_rounds], is_brief

    def rounds(self) -> Iterator[list[str]]:
        """Who takes a turn in each. The order alternates."""
        staying = list(self.times)
        for number, margin in enumerate(self._margins):
            yield staying[:: -1 if number % 2 else 1]
            staying = [
                n for n in staying if n in self.times and median_low(self._lags(n)) <= margin
            ]
            if number and len(staying) < 2:
                return

    def _turns(self, name: str) -> list[float]:
        times = self.times[name]
        starts = range(0, len(times), TIMINGS_A_TURN)
        turns = [max(median(times[i : i + TIMINGS_A_TURN]), 1e-9) for i in starts]
        return sorted(turns)[:1] if self._is_brief else turns

    def _best_of_each_round(self) -> list[float]:
        return [min(filter(None, turns)) for turns in zip_longest(*map(self._turns, self.times))]

    def _lags(self, name: str) -> list[float]:
        return [x / y for x, y in zip(self._turns(name), self._best_of_each_round(), strict=False)]

    def seconds(self, name: str) -> float:
        """Its usual lag, on the machine at its fastest."""
        return median(self._lags(name)) * min(self._best_of_each_round())

    def timing(self, name: str) -> dict[str, float]:
        low, _, high = quantiles(times := self.times[name])
        return {"seconds": self.seconds(name), "spread": (high - low) / max(median(times), 1e-9)}
