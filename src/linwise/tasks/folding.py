"""Right-hand sides that share a matrix, as the columns of one."""

import math
from collections.abc import Sequence

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.blocks import Block


class Fold:
    """Moves the stack's axes along which A does not change into the columns of b, and back.

    The stack's first axis may have any length.
    """

    def __init__(self, inputs: Sequence[Block], x: Block, own: Sequence[int]) -> None:
        b, depth = inputs[-1], len(own)
        shared = [axis for axis in range(depth) if own[axis] != x.stack[axis]]
        kept = [axis for axis in range(depth) if axis not in shared]
        self._order = (*kept, *shared, depth + 1, depth)
        self._restore = tuple(sorted(range(depth + 2), key=self._order.__getitem__))
        self._rest, self._by_columns = (*x.stack[1:], b.rows, b.cols), x.by_columns
        self._grouped = tuple((-1, *self._rest)[axis] for axis in self._order[:-1])
        firsts = [block.stack[:1] if len(block.stack) == depth else () for block in inputs]
        self._has_length = firsts.index(x.stack[:1])  # An input's position.
        columns = b.cols * math.prod(x.stack[axis] for axis in shared)
        self._lines = (*own, -1, b.rows) if 0 in shared else (-1, *own[1:], columns, b.rows)

    def folded(self, *operands: Array) -> Array:
        b, whole = operands[-1], (len(operands[self._has_length]), *self._rest)
        b = b if b.shape == whole else np.broadcast_to(b, whole)
        return b.transpose(self._order).reshape(self._lines).mT

    def unfolded(self, x: Array) -> Array:
        x = x.mT.reshape(*self._grouped, x.shape[-2]).transpose(self._restore)
        return np.ascontiguousarray(x.mT).mT if self._by_columns else np.ascontiguousarray(x)
