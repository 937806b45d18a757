"""Which known problem speaks for an unknown one, and for which lengths a known one speaks."""

import bisect
import math
from collections.abc import Iterator

from linwise.core.family import nearest
from linwise.executor.route import Band
from linwise.timing.problem import TuningProblem
from linwise.wisdom.view import View

REACH = 2  # Wisdom for a length holds from half of it to twice it.
_MOST_LENDERS = 2  # On each side.
_LARGEST_BANDED = 2**30  # Bytes. Twice as much must still suit every candidate's integers.


def _around(size: int, known: list[int]) -> list[int]:
    place = bisect.bisect(known, size)
    return nearest(size, known[max(place - _MOST_LENDERS, 0) : place + _MOST_LENDERS])


def in_tuned_ranges(view: View, tuning: TuningProblem) -> Iterator[str]:
    """The nearest problems that were timed for a range that holds this one."""
    for family, size in view.families(tuning.key):
        known = [other for other in view.sizes(family.template) if family.spans(other)]
        yield from map(family.template.key, _around(size, known))


def of_similar_length(view: View, tuning: TuningProblem) -> Iterator[str]:
    if length := tuning.length:
        for other in _around(length.size, view.sizes(length.template)):
            if other <= REACH * length.size and length.size <= REACH * other:
                yield length.template.key(other)


def band_for(view: View, tuning: TuningProblem) -> Band | None:
    """The lengths that are within reach of this problem's, and no nearer to another known one.

    A length of 1 is left out, since it broadcasts and has no layout.
    """
    length = tuning.length
    if not length or length.size < 2 or tuning.nbytes >= _LARGEST_BANDED or not tuning.stretch():
        return None
    size = length.size
    shortest, longest = max(math.ceil(size / REACH), 2), size * REACH
    for other in _around(size, view.sizes(length.template)):
        if other < size:
            shortest = max(shortest, math.isqrt(other * size) + 1)
        elif other > size:
            longest = min(longest, math.isqrt(other * size))
    return Band(length.axes, shortest, longest, {})
