"""The counts of a profile or a comparison. Each process keeps its own in mapped files, so one that
is killed, as a pool's workers often are, loses nothing.
"""

import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from linwise.core.problem import Problem

_MOST_LINES = 1 << 16


class Line(NamedTuple):
    """A kind of call."""

    text: str
    problem: "Problem | None" = None  # If it is routed, or could be with any signs.
    reason: str | None = None  # Why it is left alone.
    caller: str = ""


class Count(NamedTuple):
    calls: float = 0
    seconds: float = 0  # By the original.
    routed_seconds: float = 0
    planning_seconds: float = 0
    in_threads: float = 0  # The calls that were made outside the main one.
    other_signs: float = 0  # The calls that had them.
    difference: float = 0  # The largest. The others are sums.

    def plus(self, other: "Count") -> "Count":
        *sums, _ = (ours + theirs for ours, theirs in zip(self, other, strict=True))
        return Count(*sums)._replace(difference=max(self.difference, other.difference))


_WIDTH = len(Count._fields)


class Tally:
    def __init__(self, folder: str) -> None:
        descriptor, path = tempfile.mkstemp(".counts", dir=folder)
        os.ftruncate(descriptor, 8 * _WIDTH * _MOST_LINES)
        self._counts = memoryview(mmap.mmap(descriptor, 0)).cast("d")
        os.close(descriptor)
        self._lines = os.open(Path(path).with_suffix(".lines"), os.O_WRONLY | os.O_CREAT, 0o600)
        weakref.finalize(self, os.close, self._lines).atexit = False
        self._places: dict[Line, int] = {}
        self._lock = threading.RLock()
        self.place_of(Line("others", reason="there are too many kinds of call to list"))

    def place_of(self, line: Line) -> int:
        with self._lock:
            if line not in self._places and len(self._places) < _MOST_LINES:
                self._places[line] = _WIDTH * len(self._places)
                os.write(self._lines, pickle.dumps(line))
            return self._places.get(line, 0)

    def add(self, place: int, count: Count) -> None:
        counts, last = self._counts, place + _WIDTH - 1
        for at, value in enumerate(count[:-1], place):
            counts[at] += value
        counts[last] = max(counts[last], count.difference)


def tallies_in(folder: Path) -> Iterator[dict[Line, Count]]:
    """One for each process that made a call."""
    for path in folder.glob("*.lines"):
        counts = memoryview(path.with_suffix(".counts").read_bytes()).cast("d")
        found, place = {}, 0
        with path.open("rb") as lines:
            while lines.peek(1):
                line, count = pickle.load(lines), Count(*counts[place : place + _WIDTH])
                place += _WIDTH
                if count.calls:
                    found[line] = count
        if found:
            yield found
