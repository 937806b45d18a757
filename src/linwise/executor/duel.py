"""Hands a routed problem back to the original if that is faster in this program.

On large matrices a BLAS is nearly as fast as our kernels, and faster while the program keeps its
threads spinning on the cores that ours need. A bout would show that, but costs more than a short
program can pay. A call of the original costs the program nothing that it did not pay before, so the
original gets the fourth call, and from then on the faster of the two serves. Not the second, since
programs compute a thing twice and expect the same bits.
"""

from collections.abc import Sequence

import numpy as np

from linwise.core.problem import Array
from linwise.executor.route import Route

_SHORTEST_CALL = 1e-3  # Ours get a core for this long even from a spinning thread.
_LONGEST_UNTHREADED_SIDE = 100


def duel_for(route: Route, operands: Sequence[Array]) -> Array | None:
    """The counters of `Duel` in meter.hpp. They do nothing until `start_duel`."""
    is_large = max(operands[0].shape[-2:], default=0) > _LONGEST_UNTHREADED_SIDE
    return np.zeros(6) if is_large and route.tuning.is_routed and not route.is_trial else None


def start_duel(duel: Array | None, our_seconds: float) -> None:
    if duel is not None and our_seconds >= _SHORTEST_CALL:
        duel[0] = our_seconds
