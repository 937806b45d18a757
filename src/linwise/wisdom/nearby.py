"""Finds known problems that differ from a given one only in their sizes."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable

from linwise.core.family import SIZE, Family, Template

_MOST = 3


class Neighbours:
    def __init__(self, keys: Iterable[str] = ()) -> None:
        # By what precedes the first size, so that a large store is sorted only as it is needed.
        self._unsorted: dict[str, list[str]] = defaultdict(list)
        self._families: dict[str, list[Family]] = defaultdict(list)
        # By the key without its sizes: their logarithms and the key, in order.
        self._alike: dict[str, list[tuple[list[float], str]]] = defaultdict(list)
        self._sorted: set[str] = set()
        self._heads: set[str] = set()
        self._sizes: dict[Template, list[int]] = {}
        for key in keys:
            self.add(key)

    def add(self, key: str) -> None:
        self._unsorted[_head(key)].append(key)
        self._heads.add(_head(key))

    def has_any_like(self, key: str) -> bool:
        return _head(key) in self._heads

    def _sort(self, head: str) -> None:
        for key in self._unsorted.pop(head, ()):
            if key in self._sorted:
                continue
            self._sorted.add(key)
            self._sizes.clear()
            if family := _family_if_sound(key):
                self._families[head].append(family)
            else:
                bisect.insort(self._alike[SIZE.sub("", key)], (_log_sizes(key), key))

    def _like(self, key: str) -> list[tuple[list[float], str]]:
        self._sort(_head(key))
        return self._alike.get(SIZE.sub("", key), [])

    def within(self, key: str, factor: float) -> list[str]:
        """The nearest few, among those whose every size is within `factor` of this key's."""
        if not (self.has_any_like(key) and (alike := self._like(key))) or not (
            sizes := _log_sizes(key)
        ):
            return []
        reach = math.log(factor)
        first, last = (bisect.bisect(alike, ([sizes[0] + x], "")) for x in (-reach, reach + 1e-9))
        distances = [
            (max(abs(x - y) for x, y in zip(sizes, others, strict=False)), known)
            for others, known in alike[first:last]
        ]
        return [known for distance, known in sorted(distances) if distance <= reach][:_MOST]

    def sizes(self, template: Template) -> list[int]:
        """Those at which the template is a known problem, in order."""
        alike = self._like(template.key(1))
        if (sizes := self._sizes.get(template)) is None:
            found = (template.size_in(key) for _, key in alike)
            sizes = self._sizes[template] = sorted(filter(None, found))
        return sizes

    def families(self, key: str) -> list[tuple[Family, int]]:
        """The stored ranges that span a problem, and its size in each."""
        self._sort(head := _head(key))
        if head not in self._families:
            return []
        sized = ((family, family.template.size_in(key)) for family in self._families[head])
        return [(family, size) for family, size in sized if size and family.spans(size)]


def _family_if_sound(key: str) -> Family | None:
    """The document has reported a damaged one."""
    try:
        return Family.from_key(key)
    except ValueError:
        return None


def _head(key: str) -> str:
    return key.partition("[")[0]


def _log_sizes(key: str) -> list[float]:
    return [math.log(max(int(size), 1)) for size in SIZE.findall(key)]
