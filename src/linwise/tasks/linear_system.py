"""What the tasks that solve A x = b have in common."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Invalid
from linwise.core.problem import Array
from linwise.tasks.base import Partial, Runner, Task
from linwise.tasks.blocks import Block, Shaped, common_stack
from linwise.tasks.folding import Fold
from linwise.tasks.guard import not_finite, outcome
from linwise.tasks.matrices import norm, ratio

# Rearranging the right-hand sides takes about this long, and so does a handful of small systems.
_FOLDING_SECONDS = 2.5e-6
_LEAST_SECONDS_A_SYSTEM = 3e-7


class LinearSystem(Task):
    """The last input is b; the others describe A.

    Right-hand sides that share a matrix are folded into the columns of one system, so that it is
    factored or read once.
    """

    result_by_columns: ClassVar[bool] = True

    def __init__(self, matrices: Sequence[Block], b: Shaped, **options: Any) -> None:
        rhs, n = Block(b.dtype, b.shape, has_cols=len(b.shape) > 1), matrices[0].rows
        if not b.shape or rhs.rows != n:
            raise Invalid(f"a matrix of {n} rows and {b} are incompatible")
        stack = common_stack(*(block.stack for block in (*matrices, rhs)))
        shape = stack + rhs.shape[len(rhs.stack) :]
        x = Block(b.dtype, shape, has_cols=rhs.has_cols, by_columns=self.result_by_columns)
        flops = math.prod(stack) * self.flops_of_one(n, rhs.cols)
        super().__init__([*matrices, rhs], [x], flops, **options)
        # The stack with 1 for each axis along which A does not change.
        self._own = common_stack((1,) * len(stack), *(block.stack for block in matrices))

    @abstractmethod
    def flops_of_one(self, n: int, columns: int) -> float: ...

    @abstractmethod
    def factors(self, *matrices: Array) -> Sequence[Array]:
        """Matrices, written out, whose product is A."""

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        x = self.results[0].as_matrices(results[0])
        image, scale = x, norm(x)
        for factor in reversed(self.factors(*matrices[:-1])):
            image, scale = factor @ image, scale * norm(factor)
        return ratio(image - matrices[-1], scale, x.shape[-2])

    def _is_worth_folding(self) -> bool:
        repeats, n = self.count - math.prod(self._own), self.inputs[0].rows
        each = _LEAST_SECONDS_A_SYSTEM + (n**2 + self.flops_of_one(n, 0)) / 1e10
        return repeats * each > _FOLDING_SECONDS

    def simplified(self) -> Task:
        if not self._is_worth_folding():
            return self
        *matrices, b = self.inputs
        folded = Block(b.dtype, (*self._own, b.rows, b.cols * self.count // math.prod(self._own)))
        task: Task = type(self)(*matrices, folded, **self.options)  # type: ignore[arg-type,call-arg]
        return task

    def adapt(self, run: Runner) -> Runner:
        if not self._is_worth_folding():
            return run
        fold = Fold(self.inputs, self.results[0], self._own)

        def run_folded(*operands: Array) -> Any:
            x = run(*operands[:-1], fold.folded(*operands))
            return fold.unfolded(x) if type(x) is np.ndarray else with_doubts(x, *operands)

        def with_doubts(x: Any, *operands: Array) -> Any:
            *matrices, b = operands
            task = type(self)(*operands, **self.options)  # type: ignore[arg-type]
            # One bad right-hand side must not cast doubt on those that it was folded in with.
            if (is_doubtful := not_finite(task.inputs[-1:], [b])) is not False:
                x = run(*matrices, fold.folded(*matrices, np.where(np.isfinite(b), b, 0)))
            if type(x) is Partial:
                x, is_doubtful = x.result, is_doubtful | x.mask(task._own)
            return None if x is None else outcome(task, fold.unfolded(x), is_doubtful)

        return run_folded
