"""Problems whose sizes round up to the same numbers form a size class, and share one choice.

So a program whose shapes never repeat still makes few choices. size_class.hpp has the same rule.
"""

from collections.abc import Mapping
from typing import TypeAlias

from msgspec.structs import replace

from linwise.core.problem import Operand, Problem, map_leaves

LARGEST_EXACT = 16

# A problem's distinct sizes above LARGEST_EXACT, ascending. They tell it from others of its class.
Sizes: TypeAlias = tuple[int, ...]


def large_sizes(problem: Problem) -> Sizes:
    return tuple(sorted({n for x in problem.operands for n in x.shape if n > LARGEST_EXACT}))


def largest_of_class(sizes: Sizes) -> Sizes:
    """Four classes to an octave. Sizes that differ stay apart, so a tall matrix stays tall."""
    tops: list[int] = []
    for size in reversed(sizes):
        shift = (size - 1).bit_length() - 3
        top = (((size - 1) >> shift) + 1) << shift
        tops.append(min(top, tops[-1] - 1) if tops else top)
    return tuple(reversed(tops))


def resized(problem: Problem, new: Mapping[int, int]) -> Problem:
    def changed(leaf: object) -> object:
        if not isinstance(leaf, Operand):
            return leaf
        return replace(leaf, shape=tuple([new.get(size, size) for size in leaf.shape]))

    return Problem(problem.op, map_leaves(changed, problem.args), problem.keywords)


def largest_problem(problem: Problem) -> Problem:
    """Of its class."""
    sizes = large_sizes(problem)
    return resized(problem, dict(zip(sizes, largest_of_class(sizes), strict=True)))
