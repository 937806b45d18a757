"""A profile's counts. Each process keeps its own in mapped files, so one that is killed, as a
pool's workers often are, loses nothing.
"""

import mmap
import os
import pickle
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linwise.core.problem import Problem

_MOST_LINES = 1 << 16


class Line(NamedTuple):
    """A kind of call."""

    text: str
    problem: Problem | None = None  # If it is routed, or could be with any signs.
    reason: str | None = None  # Why it is left alone.


class Count(NamedTuple):
    calls: int = 0
    seconds: float = 0


class Tally:
    def __init__(self, folder: Path) -> None:
        descriptor, path = tempfile.mkstemp(".counts", dir=folder)
        os.ftruncate(descriptor, 16 * _MOST_LINES)
        self._counts = memoryview(mmap.mmap(descriptor, 0)).cast("d")
        os.close(descriptor)
        self._lines = os.open(Path(path).with_suffix(".lines"), os.O_WRONLY | os.O_CREAT, 0o600)
        self._places: dict[Line, int] = {}
        self._lock = threading.RLock()
        self.place_of(Line("others", reason="there are too many kinds of call to list"))

    def place_of(self, line: Line) -> int:
        with self._lock:
            if line not in self._places and len(self._places) < _MOST_LINES:
                self._places[line] = 2 * len(self._places)
                os.write(self._lines, pickle.dumps(line))
            return self._places.get(line, 0)

    def add(self, place: int, seconds: float) -> None:
        self._counts[place] += 1
        self._counts[place + 1] += seconds


def tallies_in(folder: Path) -> Iterator[dict[Line, Count]]:
    """One for each process that made a call."""
    for path in folder.glob("*.lines"):
        counts = memoryview(path.with_suffix(".counts").read_bytes()).cast("d")
        found = {}
        with path.open("rb") as lines:
            for calls, seconds in zip(counts[::2], counts[1::2], strict=True):
                if not lines.peek(1):
                    break
                line = pickle.load(lines)
                if calls:
                    found[line] = Count(int(calls), seconds)
        if found:
            yield found
