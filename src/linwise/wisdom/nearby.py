"""Finds known problems that differ from a given one only in their sizes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

_MOST = 3
_SIZE = re.compile(r"(?<=[\[,])\d{1,19}(?=[,\]])")


class Neighbours:
    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._unsorted: dict[str, list[str]] = defaultdict(list)
        self._families: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for key in keys:
            self.add(key)

    def add(self, key: str) -> None:
        self._unsorted[key.partition("[")[0]].append(key)

    def within(self, key: str, factor: float) -> list[str]:
        """The nearest few, among those whose every size is within `factor` of this key's."""
        for known in self._unsorted.pop(key.partition("[")[0], ()):
            self._families[_SIZE.sub("", known)][known] = _log_sizes(known)
        sizes, reach = _log_sizes(key), math.log(factor)
        distances = [
            (max(abs(x - y) for x, y in zip(sizes, others, strict=False)), known)
            for known, others in self._families[_SIZE.sub("", key)].items()
            if known != key and sizes and others and abs(sizes[0] - others[0]) <= reach
        ]
        return [known for distance, known in sorted(distances) if distance <= reach][:_MOST]


def _log_sizes(key: str) -> list[float]:
    return [math.log(max(int(size), 1)) for size in _SIZE.findall(key)]
