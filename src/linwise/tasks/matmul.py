"""The matrix product."""

import math
from collections.abc import Sequence
from typing import Any

from linwise.core.errors import Invalid
from linwise.core.problem import Array
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, common_stack
from linwise.tasks.library import Library
from linwise.tasks.matrices import norm, probes, ratio, symmetrised_where
from linwise.tasks.samples import noise


def suits_blas(count: int, *sides: int) -> bool:
    """Whether a BLAS uses its threads on such products, and is near the processor's peak."""
    return min(sides) > 16 and math.prod(sides) > (64 if count < 4 else 256) ** 3


class Matmul(Task):
    """A vector is a row on the left and a column on the right."""

    name = kernel = primitive = "matmul"
    tolerance, is_fused = 16, True
    pulls_back_in_pieces = False

    def __init__(self, a: Shaped, b: Shaped) -> None:
        left = Block(a.dtype, a.shape, has_rows=len(a.shape) > 1)
        right = Block(b.dtype, b.shape, has_cols=len(b.shape) > 1)
        if not (a.shape and b.shape and left.cols == right.rows):
            raise Invalid(f"the shapes of {a} and {b} are incompatible")
        core = (left.rows,) * left.has_rows + (right.cols,) * right.has_cols
        shape = common_stack(left.stack, right.stack) + core
        product = Block(a.dtype, shape, left.has_rows, right.has_cols)
        super().__init__([left, right], [product], 2 * product.size * left.cols)
        if suits_blas(self.count, left.rows, left.cols, right.cols):
            self.incumbent = "numpy.matmul"

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return [library.primitive("matmul", *matrices)]

    def recalls(self, wanted: Sequence[bool]) -> Sequence[bool]:
        return wanted[1], wanted[0], False

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (a, b), (gradient,), wanted, is_shared = point.inputs, point.gradients, *point[-2:]
        of_a = algebra.outer(gradient, b, is_shared[0]) if wanted[0] else None
        if not wanted[1]:
            return of_a, None
        if is_shared[1] and not is_shared[0]:
            return of_a, algebra.outer(algebra.adjoint(a), algebra.adjoint(gradient), True)
        return of_a, algebra.inner(a, gradient)

    def screened(self, library: Library, *matrices: Array) -> Screened:
        (product,) = self.formula(library, *matrices)
        is_square = product.shape[-2] == product.shape[-1] > 1
        return [symmetrised_where(product, *matrices) if is_square else product], False

    def sample(self, random: Random) -> Sequence[Array]:
        return [noise(block, random) for block in self.inputs]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (a, b), c = matrices, self.results[0].as_matrices(results[0])
        columns = probes(b.shape[-1], a.dtype)
        return ratio(c @ columns - a @ (b @ columns), norm(a) * norm(b), 1)
