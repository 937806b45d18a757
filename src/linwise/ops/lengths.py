"""A problem's length: the size that real programs change from call to call."""

import functools
from typing import NamedTuple

from msgspec.structs import replace

from linwise.core.family import Template
from linwise.core.problem import Operand, Problem, map_leaves
from linwise.tasks.base import Task

# The long side of a tall or wide matrix counts points, as a stack's first axis does.
_SHORTEST_LONG_SIDE = 64
_LEAST_ASPECT = 4


class Length(NamedTuple):
    problem: Problem
    size: int
    axes: tuple[int, ...]  # Where each operand has it, or -1.

    def problem_at(self, size: int) -> Problem:
        axes = iter(self.axes)

        def resized(leaf: object) -> object:
            if not isinstance(leaf, Operand) or (axis := next(axes)) < 0:
                return leaf
            shape = (*leaf.shape[:axis], size, *leaf.shape[axis + 1 :])
            is_flat = sum(side != 1 for side in shape) <= (leaf.layout == "F")
            return replace(leaf, shape=shape, layout="C" if is_flat else leaf.layout)

        return replace(self.problem, args=map_leaves(resized, self.problem.args))

    @property
    def template(self) -> Template:
        return _template(self)


@functools.lru_cache(16)
def _template(length: Length) -> Template:
    return Template.between(str(length.problem), str(length.problem_at(length.size + 1)))


def length_of(problem: Problem, task: Task) -> Length | None:
    """`task` is the problem's own, not simplified."""
    if depth := len(task.stack):
        size = task.stack[0]
        axes = [0 if len(x.stack) == depth and x.stack[0] == size else -1 for x in task.inputs]
        return Length(problem, size, tuple(axes))
    shapes = [block.shape for block in task.inputs]
    if (size := max(side for shape in shapes for side in (1, *shape))) < _SHORTEST_LONG_SIDE:
        return None
    others = [side for shape in shapes for side in shape if side != size]
    is_square = any(block.shape.count(size) > 1 for block in (*task.inputs, *task.results))
    if is_square or size < _LEAST_ASPECT * max(others, default=1):
        return None
    return Length(problem, size, tuple(x.index(size) if size in x else -1 for x in shapes))
