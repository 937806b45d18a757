"""Keeps the planning of a routed function's new problems to a small share of its time.

A new problem costs about 0.4 ms, which a program whose shapes never repeat would not earn back. So
after the first few, calls that have no route go to the original, and one is planned each time that
they have added up to a price. That picks problems in proportion to the time spent on them.
"""

import numpy as np

FREE_PROBLEMS = 32
_FREE_MISSES = 256  # Of known problems: another spelling, or a route that has been replaced.
_PRICE, _PRICE_IF_KNOWN = 0.032, 0.008  # Seconds.


class Turnstile:
    def __init__(self, has_other_pool: bool = False) -> None:
        """`has_other_pool`: the original's threads are not NumPy's."""
        self.counters = np.array([0.0, has_other_pool])  # As `Turnstile` in meter.hpp has them.
        self.problems = self._misses = 0

    def charge(self, is_new: bool, is_free: bool = False) -> None:
        self.problems += is_new
        self._misses += not is_new
        if not is_free and (self.problems >= FREE_PROBLEMS or self._misses >= _FREE_MISSES):
            self.counters[0] = -_PRICE if is_new else -_PRICE_IF_KNOWN
