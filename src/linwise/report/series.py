"""Groups problems that differ only in the size of their matrix."""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from linwise.core.errors import UsageError
from linwise.ops import op_named
from linwise.ops.reading import read_problem
from linwise.wisdom.document import Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import backend_of, fastest

_FIRST_OPERAND_WIDTH = re.compile(r"(\d{1,18})\]")


class Point(NamedTuple):
    size: int
    flops: float | None  # Unknown for users' own functions.
    seconds: dict[str, float]  # Each backend's best.
    winner: str  # A candidate.

    def speed(self, backend: str) -> float:
        return (self.flops / 1e9 if self.flops else 1) / self.seconds[backend]


class Series(NamedTuple):
    title: str
    points: list[Point]

    @property
    def backends(self) -> list[str]:
        return sorted({backend for point in self.points for backend in point.seconds})

    def reigns(self) -> list[tuple[str, int, int]]:
        """Each winning backend, with the first and last size of its run."""
        runs = itertools.groupby(self.points, lambda point: backend_of(point.winner))
        sizes = [(backend, [point.size for point in run]) for backend, run in runs]
        return [(backend, run[0], run[-1]) for backend, run in sizes]


def series_of(document: Document, profile: Profile) -> list[Series]:
    families = defaultdict(list)
    for key in document.keys(profile):
        entry = document.entry(profile, key)
        timed = {name: record.seconds for name, record in entry.items() if record.seconds}
        if (winner := fastest(entry)) is None:
            continue
        slowest_first = sorted(timed.items(), key=lambda item: -item[1])
        seconds = {backend_of(name): time for name, time in slowest_first}
        size = int(found[1]) if (found := _FIRST_OPERAND_WIDTH.search(key)) else 1
        families[_with_size_named(key, size)].append(Point(size, _flops(key), seconds, winner))
    return [
        Series(title, sorted(families[title], key=lambda p: p.size)) for title in sorted(families)
    ]


def _with_size_named(key: str, size: int) -> str:
    """Only the last two axes of an operand count: a stack's length may equal it by chance."""
    return re.sub(rf"(?<=[\[,]){size}(?=(,\d+)?\])", "n", key)


def _flops(key: str) -> float | None:
    try:
        problem = read_problem(key)
        op = op_named(problem.op)
    except UsageError:
        return None
    return op.task(op.call_of(problem)).simplified().flops
