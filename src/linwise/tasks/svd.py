"""The singular values of a matrix, descending, with or without its singular vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array
from linwise.core.references import numpy_linalg
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, matrix
from linwise.tasks.library import Library
from linwise.tasks.matrices import norm, probes, ratio, real_dtype, skew, without_unfit
from linwise.tasks.phase import LEADING_SHARE, through_phase, with_fixed_phases
from linwise.tasks.samples import noise


def values_of(a: Block) -> Block:
    return Block(real_dtype(a.dtype), (*a.stack, min(a.rows, a.cols)), has_cols=False)


def iteration_seconds(values: Block, with_vectors: bool) -> float:
    return values.size * values.rows * (6e-8 if with_vectors else 3e-8)


def values_error(values: Array, a: Array) -> float:
    exact = numpy_linalg.svd(a, compute_uv=False)
    return ratio((values - exact)[..., None], exact[..., 0], max(a.shape[-2:]))


def through_values(algebra: Algebra, a: Any, gradient: Any) -> Any:
    """The pullback of the singular values."""
    u, _, vh = algebra.svd(a)
    return algebra.matmul(u * algebra.like(algebra.row(gradient), u), vh)


class _Singular(Task):
    kernel = "svd"

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a, is_unfit = without_unfit(matrices[0])
        return self.formula(library, a), is_unfit

    def sample(self, random: Random) -> Sequence[Array]:
        return [noise(self.inputs[0], random)]


class Svdvals(_Singular):
    name = primitive = "svdvals"
    recalled_inputs, recalls_results = 1, False

    def __init__(self, a: Shaped, *, check_finite: bool) -> None:
        values = values_of(given := matrix(a))
        self.iteration_seconds = iteration_seconds(values, with_vectors=False)
        options = {"check_finite": check_finite, "leading_share": LEADING_SHARE}
        super().__init__([given], [values], 3 * given.size * values.rows, **options)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return [library.primitive("svdvals", matrices[0])]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        return [through_values(algebra, point.inputs[0], point.gradients[0])]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        return values_error(results[0], matrices[0])


class Svd(_Singular):
    """A = U diag(values) Vh. With `full`, U and Vh are square."""

    name = primitive = "svd"
    full: bool
    takes_any_order = True

    def __init__(self, a: Shaped, *, full: bool, check_finite: bool) -> None:
        values = values_of(given := matrix(a))
        m, n, rank = given.rows, given.cols, values.rows
        u = Block(a.dtype, (*given.stack, m, m if full else rank), by_columns=True)
        vh = Block(a.dtype, (*given.stack, n if full else rank, n), by_columns=True)
        self.iteration_seconds = iteration_seconds(values, with_vectors=True)
        self.has_spare_columns = full and m != n
        options = {"full": full, "check_finite": check_finite, "leading_share": LEADING_SHARE}
        flops = (3 * given.size + 4 * (u.size + vh.size)) * rank
        super().__init__([given], [u, values, vh], flops, **options)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        u, values, vh = library.primitive("svd", matrices[0], self.full)
        u, vh = with_fixed_phases(library, u, vh)
        return u, values, vh

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        """Townsend, Differentiating the singular value decomposition (2016).

        Its weights s / (s^2 - t^2) are taken as products, which neither square nor cancel.
        """
        (u, values, vh), (of_u, of_values, of_vh) = point.results, point.gradients
        v, of_v = algebra.adjoint(vh), None if of_vh is None else algebra.adjoint(of_vh)
        rank, row = values.shape[-2], algebra.row(values)
        of_u, of_v = algebra.onto_thin(u, of_u, rank), algebra.onto_thin(v, of_v, rank)
        u, v = u[..., :rank], v[..., :rank]
        of_u = through_phase(algebra, (u, of_u), (v, of_v))
        over_sums = algebra.reciprocal(row + values)
        # Between equal values, only a rotation of U relative to V is determined.
        opposed = algebra.like(algebra.xp.where(row == values, over_sums / 2, 0), u)
        # U and V give the same term for the phases. V's is exactly zero if V is not used.
        identity = algebra.library.identity(opposed)
        terms = [None if of_values is None else u * algebra.like(algebra.row(of_values), u)]
        for basis, gradient, own, sign in ((u, of_u, row, 1), (v, of_v, values, -1)):
            if gradient is not None:
                overlap = algebra.inner(basis, gradient)
                turn = (overlap - algebra.adjoint(overlap)) * opposed * (sign - identity)
                share = algebra.like(2 * own * over_sums, u)
                turn = turn + algebra.over_gaps(overlap, values) * share
                terms.append(algebra.matmul(u, turn))
        if of_u is not None and u.shape[-2] > rank:
            terms.append(algebra.divided(algebra.outside(u, of_u), row))
        whole = algebra.outer(algebra.total(*terms), v)
        if of_v is not None and v.shape[-2] > rank:
            whole = whole + algebra.outer(u, algebra.divided(algebra.outside(v, of_v), row))
        return [whole]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (u, values, vh), (a,) = results, matrices
        if (np.diff(values) > 0).any() or (values < 0).any():
            return np.inf
        rank, columns = values.shape[-1], probes(a.shape[-1], a.dtype)
        residual = u[..., :rank] @ (values[..., None] * (vh[..., :rank, :] @ columns)) - a @ columns
        return max(ratio(residual, norm(a), max(a.shape[-2:])), skew(u), skew(vh.mT))
