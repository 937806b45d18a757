"""A = Q R by Householder reflections, with LAPACK's signs."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from linwise.core.problem import Array
from linwise.core.references import numpy_linalg
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, matrix
from linwise.tasks.library import Library
from linwise.tasks.lu import PIVOT
from linwise.tasks.matrices import (
    adjoint,
    diagonal,
    levelling,
    norm,
    probes,
    ratio,
    skew,
    without_unfit,
)
from linwise.tasks.numpy_library import PrimitiveFailed
from linwise.tasks.samples import dominant

# Q and R; R alone; or LAPACK's packed reflections, their taus and R.
Mode = Literal["factors", "triangle", "raw"]

_COLUMNS_FOR_SIGNS = 4


def _has_unsafe_square(a: Array) -> Any:
    sizes, limits = np.abs(a), np.finfo(a.dtype)
    return ((sizes > 0) & (sizes < limits.tiny**0.5 / limits.eps)).any(axis=(-2, -1))


class Qr(Task):
    """With `full`, Q is square and R has A's shape. `pivoting` adds the columns' order.

    With `tie_epsilons` a matrix is doubted if such errors could change a sign or that order.
    """

    name = kernel = "qr"
    mode: Mode
    full: bool
    pivoting: bool
    tie_margin = 0.0

    def __init__(
        self,
        a: Shaped,
        *,
        mode: Mode,
        full: bool,
        pivoting: bool,
        check_finite: bool,
        tie_epsilons: float = 0,
    ) -> None:
        given = matrix(a)
        stack, m, n = given.stack, given.rows, given.cols
        rank = min(m, n)
        inner = m if full else rank
        leading = {
            "factors": [Block(a.dtype, (*stack, m, inner), by_columns=True)],
            "triangle": [],
            "raw": [
                Block(a.dtype, a.shape, by_columns=True),
                Block(a.dtype, (*stack, rank), has_cols=False),
            ],
        }[mode]
        order = [Block(PIVOT, (*stack, n), has_cols=False)] * pivoting
        columns = n + inner * (mode == "factors")
        flops = 2 * math.prod(stack) * rank * columns * (m - rank / 3)
        self.iteration_seconds = given.size * 2e-9
        if pivoting or mode == "raw":
            self.beyond_formula = "qr with pivoting or in the raw mode"
        self.recalled_inputs = int(mode == "triangle")
        self.inverted_result, self.has_spare_columns = -1, mode == "factors" and inner > rank
        self.primitive = None if self.beyond_formula else "qr"
        results = [*leading, Block(a.dtype, (*stack, inner, n)), *order]
        options = {"mode": mode, "full": full, "pivoting": pivoting, "check_finite": check_finite}
        ties = {"tie_margin": tie_epsilons * float(np.finfo(a.dtype).eps)} if tie_epsilons else {}
        super().__init__([given], results, flops, **options, **ties)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        q, r = library.primitive("qr", matrices[0], self.full and self.mode == "factors")
        if self.mode == "factors":
            return q, r
        return [library.with_zero_rows(r, matrices[0]) if self.full else r]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        """Roberts and Roberts, QR and LQ decomposition matrix backpropagation algorithms (2020)."""
        if self.mode == "factors":
            (q, r), (of_q, of_r) = point.results, point.gradients
        else:
            (q, r), of_q, of_r = algebra.qr(point.inputs[0]), None, point.gradients[0]
        rank, of_rest = min(q.shape[-2], r.shape[-1]), None
        of_q, q, r = algebra.onto_thin(q, of_q, rank), q[..., :rank], r[..., :rank, :]
        top, is_wide = r[..., :rank], r.shape[-1] > rank
        if is_wide and of_r is not None:
            # The columns beyond the leading square are Q times the rest of R.
            of_rest = algebra.matmul(q, of_r[..., rank:])
            of_q = algebra.total(
                of_q, algebra.matmul(q, algebra.outer(r[..., rank:], of_r[..., rank:]))
            )
        middle = algebra.total(
            None if of_r is None else algebra.outer(algebra.corner(of_r, rank, rank), top),
            None if of_q is None else -algebra.inner(q, of_q),
        )
        left = algebra.total(of_q, algebra.matmul(q, algebra.library.mirrored(middle, False)))
        whole = algebra.adjoint(algebra.substitute(top, algebra.adjoint(left), lower=False))
        if not is_wide:
            return [whole]
        if of_rest is None:
            of_rest = algebra.xp.zeros_like(r[..., rank:])
        return [algebra.library.joined([whole, of_rest], axis=-1)]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        """Not every library guards its norms. Scaling a column changes only R's."""
        if self.tie_margin:
            raise PrimitiveFailed  # Ties show in the reflections, which no primitive returns.
        a, is_unfit = without_unfit(matrices[0])
        peaks = np.abs(a).max(axis=-2, keepdims=True)
        scales = levelling(np.maximum(peaks, np.finfo(a.dtype).tiny))
        *q, r = self.formula(library, a := a * scales)
        return [*q, r / scales], is_unfit | _has_unsafe_square(a) | _has_unsafe_square(r)

    def sample(self, random: Random) -> Sequence[Array]:
        a = dominant(self.inputs[0], random)
        a *= random.choice([-1.0, 0.5, 1.5, -2.0], (*self.stack, 1, a.shape[-1]))
        return [a]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (a,), (*leading, r) = matrices, results[: len(results) - self.pivoting]
        if self.pivoting:
            if (np.sort(results[-1]) != np.arange(a.shape[-1])).any():
                return np.inf
            a = np.take_along_axis(a, results[-1][..., None, :], axis=-1)
        first = numpy_linalg.qr(a[..., :_COLUMNS_FOR_SIGNS], "r")
        side, size = min(first.shape[-2:]), max(a.shape[-2:])
        signs = diagonal(r[..., :side, :side]) * diagonal(first[..., :side, :side])
        if np.tril(r[..., : a.shape[-1], :], -1).any() or (signs.real < 0).any():
            return np.inf
        columns = probes(a.shape[-1], a.dtype)
        if self.mode != "factors":
            residual = adjoint(r) @ (r @ columns) - adjoint(a) @ (a @ columns)
            return ratio(residual, norm(a) * norm(a.mT), size)
        residual = leading[0] @ (r @ columns) - a @ columns
        return max(ratio(residual, norm(a), size), skew(leading[0]))
