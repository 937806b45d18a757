"""A = P L U by partial pivoting, and solving with such factors. Both are stored as by LAPACK."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.errors import Invalid
from linwise.core.problem import Array
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, matrix, square
from linwise.tasks.library import Library
from linwise.tasks.linear_system import LinearSystem
from linwise.tasks.matrices import diagonal, norm, probes, ratio
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.pivot_screen import lu_suspects
from linwise.tasks.pivots import permuted_rows, row_order
from linwise.tasks.samples import dominant, noise, shuffled_dominant

PIVOT = np.dtype(np.int32)


def _triangles(factors: Array) -> tuple[Array, Array]:
    rank = min(factors.shape[-2:])
    lower = np.tril(factors[..., :rank], -1)
    diagonal(lower[..., :rank, :])[...] = 1
    return lower, np.triu(factors[..., :rank, :])


class LuFactor(Task):
    name = kernel = "lu_factor"
    primitive = "lu"

    def __init__(self, a: Shaped, *, check_finite: bool) -> None:
        given, rank = matrix(a), min(a.shape[-2:])
        factors = Block(a.dtype, a.shape, by_columns=True)
        pivots = Block(PIVOT, (*given.stack, rank), has_cols=False)
        flops = given.size * rank * 2 / 3
        super().__init__([given], [factors, pivots], flops, check_finite=check_finite)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return list(library.primitive("lu", *matrices))

    def screened(self, library: Library, *matrices: Array) -> Screened:
        factors, pivots = self.formula(library, *matrices)
        return [factors, pivots], library.has_zero_on_diagonal(factors) | lu_suspects(factors)

    def sample(self, random: Random) -> Sequence[Array]:
        return [shuffled_dominant(self.inputs[0], random)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (a,), (lower, upper) = matrices, _triangles(results[0])
        columns = probes(a.shape[-1], a.dtype)
        exchanged = permuted_rows(a @ columns, row_order(results[1], a.shape[-2]))
        return ratio(lower @ (upper @ columns) - exchanged, norm(a), a.shape[-1])


class LuSolve(LinearSystem):
    """Options: `transpose`, `conjugate` and `check_finite`."""

    name = kernel = "lu_solve"
    primitive = "solve_triangular"

    def __init__(self, factors: Shaped, pivots: Shaped, b: Shaped, **options: bool) -> None:
        if pivots.shape[-1:] != factors.shape[-1:]:
            raise Invalid(f"the pivots {pivots} do not belong to {factors}")
        matrices = square(factors), Block(PIVOT, pivots.shape, has_cols=False)
        super().__init__(matrices, b, **options)

    def flops_of_one(self, n: int, columns: int) -> float:
        return 2 * columns * n**2

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        factors, pivots, x = matrices
        factors, pivots = library.turned(factors, self.transpose, self.conjugate), pivots[..., 0]
        x = x if self.transpose else library.exchanged(x, pivots, undo=False)
        x = library.substitute(factors, x, True, unit_diagonal=not self.transpose)
        x = library.substitute(factors, x, False, unit_diagonal=self.transpose)
        return [library.exchanged(x, pivots, undo=True) if self.transpose else x]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        return self.formula(library, *matrices), library.has_zero_on_diagonal(matrices[0])

    def sample(self, random: Random) -> Sequence[Array]:
        factors, pivots, b = self.inputs
        exchanges = random.integers(np.arange(pivots.rows), pivots.rows, pivots.shape)
        return dominant(factors, random), exchanges, noise(b, random)

    def factors(self, *matrices: Array) -> Sequence[Array]:
        lower, upper = _triangles(matrices[0])
        pair = NUMPY.exchanged(lower, matrices[1][..., 0], undo=True), upper
        return (
            [NUMPY.turned(x, True, self.conjugate) for x in pair[::-1]] if self.transpose else pair
        )
