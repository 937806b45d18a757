"""Right-hand sides that share a matrix, as the columns of one."""

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.base import Partial, Runner, Task
from linwise.tasks.blocks import Block, common_stack
from linwise.tasks.guard import not_finite, outcome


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


class Folding(Task):
    """The last input is b; the others describe A. The first result is x.

    Right-hand sides that share a matrix are folded into the columns of one problem, so that it is
    factored or read once.
    """

    @abstractmethod
    def _is_worth_folding(self) -> bool: ...

    def _on(self, *operands: Any) -> Self:
        """The same task for other operands."""
        return type(self)(*operands, **self.options)

    def _unfolded(self, fold: Fold, result: Any) -> Any:
        return fold.unfolded(result)

    @functools.cached_property
    def _own(self) -> Sequence[int]:
        """The stack with 1 for each axis along which A does not change."""
        return common_stack((1,) * len(self.stack), *(block.stack for block in self.inputs[:-1]))

    def simplified(self) -> Task:
        if not self._is_worth_folding():
            return self
        (*matrices, b), own = self.inputs, self._own
        folded = Block(b.dtype, (*own, b.rows, b.cols * self.count // math.prod(own)))
        return self._on(*matrices, folded)

    def adapt(self, run: Runner) -> Runner:
        if not self._is_worth_folding():
            return run
        fold = Fold(self.inputs, self.results[0], self._own)

        def run_folded(*operands: Array) -> Any:
            result = run(*operands[:-1], fold.folded(*operands))
            if result is None or type(result) is Partial:
                return with_doubts(result, *operands)
            return self._unfolded(fold, result)

        def with_doubts(result: Any, *operands: Array) -> Any:
            (*matrices, b), task = operands, self._on(*operands)
            # One bad right-hand side must not cast doubt on those that it was folded in with.
            if (is_doubtful := not_finite(task.inputs[-1:], [b])) is not False:
                result = run(*matrices, fold.folded(*matrices, np.where(np.isfinite(b), b, 0)))
            if type(result) is Partial:
                marks = np.zeros(task._own, bool)
                marks.flat[result.doubtful] = True
                result, is_doubtful = result.result, is_doubtful | marks
            if result is None:
                return None
            return outcome(task, self._unfolded(fold, result), is_doubtful)

        return run_folded
