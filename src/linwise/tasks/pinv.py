"""The pseudo-inverse."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random
from linwise.tasks.blocks import Block, Shaped, matrix
from linwise.tasks.library import Library
from linwise.tasks.matrices import adjoint, norm, probes, ratio
from linwise.tasks.samples import dominant
from linwise.tasks.truncation import RANK, Complements, Truncating, noise_level, rank_of


class Pinv(Truncating):
    name = kernel = "pinv"
    recalled_inputs = 1

    def __init__(
        self, a: Shaped, *, atol: float, rtol: float | None, with_rank: bool, check_finite: bool
    ) -> None:
        given = matrix(a)
        inverse = Block(a.dtype, (*given.stack, given.cols, given.rows), by_columns=True)
        rank = [Block(RANK, given.stack, False, False)] * with_rank
        self.iteration_seconds = given.size * 3e-9
        super().__init__(
            [given],
            [inverse, *rank],
            6 * given.size * min(given.rows, given.cols),
            atol=atol,
            rtol=rtol or 0.0,
            rtol_a_row=float(np.finfo(a.dtype).eps) * (rtol is None),
            noise=noise_level(a.dtype),
            check_finite=check_finite,
        )

    def _solved(self, library: Library, *matrices: Any) -> tuple[Sequence[Any], Any, Any]:
        (x, *others), values, is_kept = self._inverse(library, matrices[0])
        for factor in others:
            x = x @ factor
        return [x, rank_of(library, is_kept)][: len(self.results)], values, is_kept

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (a,), (inverse, *_), (gradient, *_) = point.inputs, point.results, point.gradients
        if not self._drops_only_noise:
            return [self._through_truncation(algebra, a, gradient)]
        if a.shape[-2] >= a.shape[-1]:
            return [_at_constant_rank(algebra, a, inverse, gradient)]
        turned = map(algebra.adjoint, (a, inverse, gradient))
        return [algebra.adjoint(_at_constant_rank(algebra, *turned))]

    def sample(self, random: Random) -> Sequence[Array]:
        return [dominant(self.inputs[0], random)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (x, *rank), (a,) = results, matrices
        a, x = (a, x) if a.shape[-2] >= a.shape[-1] else (a.mT, x.mT)
        (m, n), columns = a.shape[-2:], probes(a.shape[-1], a.dtype)
        if rank and (rank[0] != n).any():
            return np.inf
        # Of all left inverses, only the pseudo-inverse has its rows in the span of a's columns.
        rows = columns.T @ x
        outside = rows - (rows @ adjoint(x)) @ adjoint(a)
        scale = norm(a) * norm(x)
        return max(ratio(rows @ a - columns.T, scale, m), ratio(outside, scale * norm(x), m))


def _at_constant_rank(algebra: Algebra, a: Any, x: Any, gradient: Any) -> Any:
    """Golub and Pereyra (1973), for a tall matrix. This order forms no square of the longer side,
    and nothing of a scale beyond the result's.
    """
    beyond, turned = Complements(algebra, a, x), algebra.adjoint(gradient)
    x = 2 * x - algebra.matmul(algebra.matmul(x, a), x)  # Newton's step, for graded matrices.
    # The first projection leaves an error of the condition number's order, mostly in the span.
    outside = algebra.matmul(beyond.of_columns(beyond.of_columns(turned)), algebra.outer(x, x))
    overlap = algebra.outer(gradient, x)
    return outside + algebra.inner(x, algebra.adjoint(beyond.of_rows(overlap)) - overlap)
