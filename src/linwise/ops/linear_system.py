"""What the ops that solve A x = b have in common."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.problem import Array, Operand, Shape
from linwise.ops.base import Call, Flags, Invalid, Op
from linwise.ops.matrices import adjoint, common_stack, norm, ratio, require_square
from linwise.tasks.base import Block, Runner, Task

_TRANS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


def trans_code(trans: Any) -> int:
    if not isinstance(trans, str | int | np.integer | np.bool_) or trans not in _TRANS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANS[trans]


def transformed(a: Array, trans: int) -> Array:
    return (a, a.mT)[trans] if trans < 2 else adjoint(a)


def through_triangles(solve: Runner, lower: Array, upper: Array, b: Array) -> Array | None:
    halfway = solve(lower, b, True)
    return None if halfway is None else solve(upper, halfway, False)


class LinearSystem(Op):
    """The last operand is b; the others describe A.

    Right-hand sides that share a matrix become columns of one system, so it is factored or read
    once.
    """

    result_by_columns: ClassVar[bool] = True

    @abstractmethod
    def system_task(self, call: Call, columns: int, count: int, **shapes: Any) -> Task:
        """The task for `count` systems; `shapes` are its stack, inputs and results."""

    @abstractmethod
    def factors(self, *operands: Array, **flags: Any) -> Sequence[Array]:
        """Matrices, written out, whose product is A."""

    def blocks(self, operands: Sequence[Operand]) -> list[Block]:
        *matrices, b = operands
        rhs = Block(b.dtype, b.shape, has_cols=b.ndim > 1)
        return [*(Block(matrix.dtype, matrix.shape) for matrix in matrices), rhs]

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        a, b = operands[0], operands[-1]
        require_square(a)
        if b.ndim == 0 or self.blocks(operands)[-1].rows != a.shape[-1]:
            raise Invalid(f"the shapes of {a} and {b} are incompatible")
        common_stack(*(block.stack for block in self.blocks(operands)))

    def _result(self, b: Block, stack: Shape) -> Block:
        shape = stack + b.shape[len(b.stack) :]
        return Block(b.dtype, shape, has_cols=b.has_cols, by_columns=self.result_by_columns)

    def task(self, call: Call) -> Task:
        *matrices, b = self.blocks(call.operands)
        stack, own = _stacks(matrices, b)
        if own != stack:
            b = Block(b.dtype, (*own, b.rows, b.cols * math.prod(stack) // math.prod(own)))
        results = (self._result(b, own),)
        shapes = {"stack": own, "inputs": (*matrices, b), "results": results}
        return self.system_task(call, b.cols, math.prod(own), **shapes)

    def adapt(self, call: Call, run: Runner) -> Runner:
        *matrices, rhs = self.blocks(call.operands)
        stack, own = _stacks(matrices, rhs)
        if own == stack:
            return run
        result, depth = self._result(rhs, stack), len(stack)
        shared = [axis for axis in range(depth) if own[axis] != stack[axis]]
        order = [*(axis for axis in range(depth) if axis not in shared), *shared, depth + 1, depth]
        restore = np.argsort(order).tolist()
        whole = (*stack, rhs.rows, rhs.cols)
        grouped = [whole[axis] for axis in order]

        def run_folded(*operands: Array) -> Any:
            b = np.broadcast_to(rhs.as_matrices(operands[-1]), whole).transpose(order)
            x = run(*operands[:-1], b.reshape(*own, -1, rhs.rows).mT)
            return None if x is None else result.conform(x.mT.reshape(grouped).transpose(restore))

        return run_folded

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        b = operands[-1]
        x, b = (result, b) if b.ndim > 1 else (result[..., None], b[:, None])
        image, scale = x, norm(x)
        for factor in reversed(self.factors(*operands[:-1], **flags)):
            image, scale = factor @ image, scale * norm(factor)
        return ratio(image - b, scale, x.shape[-2])


def _stacks(matrices: Sequence[Block], b: Block) -> tuple[Shape, Shape]:
    """The stack of the result, and the same with 1 for each axis along which A does not change."""
    stack = common_stack(*(block.stack for block in (*matrices, b)))
    return stack, common_stack((1,) * len(stack), *(block.stack for block in matrices))
