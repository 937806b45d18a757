"""Right-hand sides that share a matrix, as the columns of one."""

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from linwise.core.problem import Array, Shape
from linwise.tasks.base import Partial, Runner, Task
from linwise.tasks.blocks import Block, common_stack
from linwise.tasks.guard import not_finite, outcome


class Fold:
    """Moves the stack's axes along which A does not change into the columns of b, and back."""

    def __init__(self, own: Shape, b: Shape, by_columns: bool) -> None:
        """`own` is A's stack. It has as many axes as the result's, unless b's has more."""
        stack, (rows, cols) = common_stack(own, b[:-2]), b[-2:]
        own, depth = (1,) * (len(stack) - len(own)) + own, len(stack)
        shared = [axis for axis in range(depth) if own[axis] != stack[axis]]
        kept = [axis for axis in range(depth) if axis not in shared]
        self._order = (*kept, *shared, depth + 1, depth)
        self._restore = tuple(sorted(range(depth + 2), key=self._order.__getitem__))
        self._whole, self._by_columns = (*stack, rows, cols), by_columns
        self._grouped = tuple(self._whole[axis] for axis in self._order[:-1])
        self._lines = (*own, -1, rows)

    def folded(self, b: Array) -> Array:
        b = b if b.shape == self._whole else np.broadcast_to(b, self._whole)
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

    @property
    def is_resizable(self) -> bool:
        """Not if the folded columns only happen to be as many as another of the sizes."""
        if not self._is_worth_folding():
            return True
        *matrices, b = self.simplified().inputs
        return all(b.cols not in x.shape for x in matrices)

    def simplified(self) -> Task:
        if not self._is_worth_folding():
            return self
        (*matrices, b), own = self.inputs, self._own
        folded = Block(b.dtype, (*own, b.rows, b.cols * self.count // math.prod(own)))
        return self._on(*matrices, folded)

    def adapt(self, run: Runner) -> Runner:
        if not self._is_worth_folding():
            return run
        cores = [block.has_rows + block.has_cols for block in self.inputs[:-1]]

        @functools.lru_cache(16)
        def fold_for(*shapes: Shape) -> Fold:
            stacks = (shape[:-core] for shape, core in zip(shapes, cores, strict=False))
            return Fold(common_stack(*stacks), shapes[-1], self.results[0].by_columns)

        def run_folded(*operands: Array) -> Any:
            fold = fold_for(*[x.shape for x in operands])
            result = run(*operands[:-1], fold.folded(operands[-1]))
            if result is None or type(result) is Partial:
                return with_doubts(fold, result, *operands)
            return self._unfolded(fold, result)

        def with_doubts(fold: Fold, result: Any, *operands: Array) -> Any:
            (*matrices, b), task = operands, self._on(*operands)
            # One bad right-hand side must not cast doubt on those that it was folded in with.
            if (is_doubtful := not_finite(task.inputs[-1:], [b])) is not False:
                result = run(*matrices, fold.folded(np.where(np.isfinite(b), b, 0)))
            if type(result) is Partial:
                marks = np.zeros(task._own, bool)
                marks.flat[result.doubtful] = True
                result, is_doubtful = result.result, is_doubtful | marks
            if result is None:
                return None
            return outcome(task, self._unfolded(fold, result), is_doubtful)

        return run_folded
