"""Finds known problems that differ from a given one only in their sizes."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from linwise.core.family import SIZE, Family, Template

_MOST = 3


class Neighbours:
    def __init__(self, keys: Iterable[str] = ()) -> None:
        # By what precedes the first size, so that a large store is sorted only as it is needed.
        self._unsorted: dict[str, list[str]] = defaultdict(list)
        self._families: dict[str, list[Family]] = defaultdict(list)
        # Nested dictionaries: by the key without its sizes, then by each size, then by the key.
        self._tree: dict[Any, Any] = {}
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
                node = self._tree
                for step in (SIZE.sub("", key), *_sizes_in(key), key):
                    node = node.setdefault(step, {})

    def _like(self, key: str, limits: Iterable[tuple[float, float]]) -> list[str]:
        """Those whose every size is within its limits."""
        self._sort(_head(key))
        nodes = [self._tree.get(SIZE.sub("", key), {})]
        for low, high in limits:
            nodes = [child for node in nodes for n, child in node.items() if low <= n <= high]
        return [known for node in nodes for known in node]

    def within(self, key: str, factor: float) -> list[str]:
        """The nearest few, among those whose every size is within `factor` of this key's."""
        if not (self.has_any_like(key) and (sizes := _sizes_in(key))):
            return []

        def distance(known: str) -> tuple[float, str]:
            pairs = zip(sizes, _sizes_in(known), strict=True)
            return max(max(x / y, y / x) for x, y in pairs), known

        found = self._like(key, [(size / factor, size * factor) for size in sizes])
        return heapq.nsmallest(_MOST, found, distance)

    def sizes(self, template: Template) -> list[int]:
        """Those at which the template is a known problem, in order."""
        self._sort(_head(key := template.key(1)))
        if (sizes := self._sizes.get(template)) is None:
            limits = zip(_sizes_in(key), _sizes_in(template.key(2**62)), strict=True)
            found = map(template.size_in, self._like(key, limits))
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


def _sizes_in(key: str) -> list[int]:
    return [max(int(size), 1) for size in SIZE.findall(key)]
