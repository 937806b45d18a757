"""A = P L U by partial pivoting, and solving with such factors. Both are stored as by LAPACK."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.errors import Invalid
from linwise.core.problem import Array
from linwise.tasks.algebra import Algebra, Point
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


def _unit_lower(algebra: Algebra, factors: Any) -> Any:
    return algebra.triangle(factors, True, strict=True) + algebra.library.identity(factors)


def for_every_row(library: Library, pivots: Any, factors: Any) -> Any:
    """The rows below a tall matrix's square had no exchanges of their own."""
    if (rank := pivots.shape[-1]) in (factors.shape[-2], None):
        return pivots
    stay = library.cast(library.indices(factors, -2)[rank:], library.dtype_of(pivots))
    return library.joined([pivots, stay + 0 * pivots[..., :1]], axis=-1)


class LuFactor(Task):
    name = kernel = "lu_factor"
    primitive, inverted_result = "lu", 0

    def __init__(self, a: Shaped, *, check_finite: bool) -> None:
        given, rank = matrix(a), min(a.shape[-2:])
        factors = Block(a.dtype, a.shape, by_columns=True)
        pivots = Block(PIVOT, (*given.stack, rank), has_cols=False)
        flops = given.size * rank * 2 / 3
        super().__init__([given], [factors, pivots], flops, check_finite=check_finite)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return list(library.primitive("lu", *matrices))

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        """De Hoog, Anderssen and Lukas, Differentiation of matrix functionals using triangular
        factorization (2011). The factors are split where their leading square ends.
        """
        (factors, pivots), gradient = point.results, point.gradients[0]
        (m, n), rank = factors.shape[-2:], min(factors.shape[-2:])
        top, of_top = algebra.corner(factors, rank, rank), algebra.corner(gradient, rank, rank)
        of_lower = algebra.inner(_unit_lower(algebra, top), of_top)
        of_upper = algebra.outer(of_top, algebra.triangle(top, lower=False))
        if n > m:
            of_lower = of_lower - algebra.outer(gradient[..., rank:], factors[..., rank:])
        elif m > n:
            of_upper = of_upper - algebra.inner(factors[..., rank:, :], gradient[..., rank:, :])
        middle = algebra.triangle(of_lower, True, strict=True) + algebra.triangle(of_upper, False)

        def by_lower(x: Any) -> Any:
            return algebra.substitute(top, x, lower=True, adjoint=True, unit_diagonal=True)

        def by_upper(x: Any) -> Any:
            return algebra.adjoint(algebra.substitute(top, algebra.adjoint(x), lower=False))

        if m == n:
            whole = by_lower(by_upper(middle))
        elif m < n:
            whole = by_lower(
                algebra.library.joined([by_upper(middle), gradient[..., rank:]], axis=-1)
            )
        else:
            whole = by_upper(
                algebra.library.joined([by_lower(middle), gradient[..., rank:, :]], axis=-2)
            )
        exchanges = for_every_row(algebra.library, pivots[..., 0], factors)
        return [algebra.library.exchange_rows(whole, exchanges, undo=True)]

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

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (factors, pivots, _), (x,), (gradient,) = point.inputs, point.results, point.gradients
        library, pivots = algebra.library, pivots[..., 0]
        is_conjugated = self.transpose != self.conjugate
        factors = library.turned(factors, False, is_conjugated)
        # Either way the gradient is -left right^H, for `left` before P L and `right` after U.
        if self.transpose:
            exchanged = library.exchange_rows(gradient, pivots, undo=False)
            before_upper = algebra.substitute(factors, exchanged, True, unit_diagonal=True)
            right = of_b = algebra.substitute(factors, before_upper, False)
        else:
            after_lower = algebra.substitute(factors, gradient, False, adjoint=True)
            left = algebra.substitute(factors, after_lower, True, adjoint=True, unit_diagonal=True)
            of_b = library.exchange_rows(left, pivots, undo=True)
        if not point.wanted[0]:
            return None, None, of_b
        if self.transpose:
            left = library.exchange_rows(x, pivots, undo=False)
            after_lower = algebra.inner(_unit_lower(algebra, factors), left)
        else:
            right, before_upper = x, algebra.matmul(algebra.triangle(factors, False), x)
        of_lower = algebra.outer(-left, before_upper, point.is_shared[0])
        of_upper = algebra.outer(-after_lower, right, point.is_shared[0])
        whole = algebra.triangle(of_lower, True, strict=True) + algebra.triangle(of_upper, False)
        return library.turned(whole, False, is_conjugated), None, of_b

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
