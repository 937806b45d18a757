"""`matmul`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core import namesakes
from linwise.core.problem import Array, DType, Operand
from linwise.ops.base import Call, Computed, Flags, Invalid, Op, Random, Unplanned
from linwise.ops.matrices import common_stack, noise, norm, probes, ratio, symmetrised_where
from linwise.tasks.base import Block, Runner, Task


def _blocks(a: Operand | Array, b: Operand | Array) -> tuple[Block, Block, Block]:
    left = Block(a.dtype, a.shape, has_rows=a.ndim > 1)
    right = Block(b.dtype, b.shape, has_cols=b.ndim > 1)
    core = (left.rows,) * left.has_rows + (right.cols,) * right.has_cols
    shape = common_stack(left.stack, right.stack) + core
    return left, right, Block(a.dtype, shape, left.has_rows, right.has_cols)


class Matmul(Op):
    name = "matmul"
    tolerance = 16

    @staticmethod
    def bind(x1: Any, x2: Any, /, out: Any = None, **kwargs: Any) -> Call:
        """The matrix product, like `numpy.matmul`.

        The result is written to `out` if that is given. Integer products stay exact: they go to
        NumPy, as do calls with its other ufunc keywords.
        """
        if out is not None and (kwargs or type(out) is not np.ndarray):
            return Call((x1, x2), {**kwargs, "out": out})
        return Call((x1, x2), kwargs, out)

    def as_array(self, value: Any) -> Array:
        if type(value) is not np.ndarray and hasattr(value, "__array_ufunc__"):
            raise Unplanned("an operand has its own rules for ufuncs")
        return super().as_array(value)

    def dtypes(self, given: Sequence[DType]) -> Sequence[DType]:
        common = np.result_type(*given)
        if common.char not in "fdFD":
            raise Unplanned(f"{common} products go to NumPy")
        return common, common

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        a, b = operands
        if flags:
            raise Unplanned(f"{', '.join(flags)} is not planned; matmul has no other flags")
        if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
            raise Invalid(f"the shapes of {a} and {b} are incompatible")
        _blocks(a, b)

    def task(self, call: Call) -> Task:
        left, right, product = _blocks(*call.operands)
        return Task(
            kernel="matmul",
            primitive="matmul",
            stack=product.stack,
            inputs=(left, right),
            results=(product,),
            flops=2 * math.prod(product.shape) * left.cols,
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return namesakes.matmul(*operands, **flags)

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        if (product := primitive(*matrices)) is None:
            return None
        is_square = product.shape[-2] == product.shape[-1] > 1
        return [symmetrised_where(product, *matrices) if is_square else product]

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        return [noise(operand, random) for operand in call.operands]

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        arrays = (*operands, np.asarray(result))
        a, b, c = (
            block.as_matrices(x) for block, x in zip(_blocks(*operands), arrays, strict=True)
        )
        columns = probes(b.shape[-1], a.dtype)
        return ratio(c @ columns - a @ (b @ columns), norm(a) * norm(b), 1)
