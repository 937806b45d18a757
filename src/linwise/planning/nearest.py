"""The known problems whose wisdom serves one that has none, under `wisdom_only` too."""

import bisect
from collections.abc import Iterator

from linwise.core.family import Template, nearest
from linwise.wisdom.view import View

REACH = 2  # Wisdom for a length holds from half of it to twice it.


def _around(size: int, known: list[int]) -> list[int]:
    place = bisect.bisect(known, size)
    return nearest(size, known[max(place - 2, 0) : place + 2])


def in_tuned_ranges(view: View, key: str) -> Iterator[str]:
    """The nearest problems that were timed for a range that holds this one."""
    for family, size in view.families(key):
        known = [other for other in view.sizes(family.template) if family.spans(other)]
        yield from map(family.template.key, _around(size, known))


def known_problems(view: View, key: str, length: Template | None) -> tuple[str, ...]:
    """`length` is the key with its length left open."""
    found = list(in_tuned_ranges(view, key))
    if length and (size := length.size_in(key)):
        near = _around(size, view.sizes(length))
        found += [length.key(n) for n in near if n <= REACH * size and size <= REACH * n]
    return tuple(found)
