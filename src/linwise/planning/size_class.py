"""The problems that share one choice: those of a size class that go by the same wisdom."""

import functools
from operator import le
from typing import NamedTuple, Self

from linwise.core import size_classes
from linwise.core.errors import Unplanned
from linwise.core.family import SIZE, Template
from linwise.core.problem import Problem
from linwise.core.size_classes import Sizes
from linwise.planning import nearest
from linwise.planning.chooser import Chooser
from linwise.timing.problem import TuningProblem
from linwise.wisdom.view import View


class SizeClass(NamedTuple):
    largest: TuningProblem
    known: tuple[str, ...]  # The nearest problem with wisdom, if there is one.
    view: View
    ends: list[Sizes]  # The least and the greatest that were found to go by `known`.

    @classmethod
    def of(cls, chooser: Chooser, problem: Problem) -> Self | None:
        """None for a problem that is small, or has wisdom of its own."""
        if not (sizes := size_classes.large_sizes(problem)):
            return None
        try:
            largest = chooser.tuning_problem(size_classes.largest_problem(problem))
        except Unplanned:
            return None
        known = _nearest_known(view := chooser.snapshot, largest, sizes)
        return None if known is None else cls(largest, known, view, [sizes, sizes])

    def admits(self, sizes: Sizes) -> bool:
        # Sizes between two that go by the same problem do so too, and looking is slow.
        low, high = self.ends
        if self.known and all(map(le, low, sizes)) and all(map(le, sizes, high)):
            return True
        if _nearest_known(self.view, self.largest, sizes) != self.known:
            return False
        self.ends[:] = min(low, sizes), max(high, sizes)
        return True


def _nearest_known(view: View, largest: TuningProblem, sizes: Sizes) -> tuple[str, ...] | None:
    """For the member with these sizes. None if it has wisdom of its own."""
    if not view.knows_any_like(largest.key):
        return ()
    pairs = zip(size_classes.large_sizes(largest.problem), sizes, strict=True)
    new = {str(top): str(size) for top, size in pairs}
    resized = functools.partial(SIZE.sub, lambda size: new.get(size[0], size[0]))
    if any(view.entry(resized(key)) for key in largest.keys):
        return None
    length = largest.length and Template(resized(largest.length.template.text))
    return nearest.known_problems(view, resized(largest.key), length)[:1]
