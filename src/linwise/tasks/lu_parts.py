"""A = P L U, with each factor by itself."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, matrix
from linwise.tasks.library import Library
from linwise.tasks.lu import PIVOT, LuFactor, for_every_row
from linwise.tasks.matrices import norm, probes, ratio, real_dtype
from linwise.tasks.pivots import permuted_rows

# P as a matrix; as the row of L for each row of A; or multiplied into L.
Permutation = Literal["matrix", "indices", "applied"]


class Lu(Task):
    name = kernel = primitive = "lu"
    permutation: Permutation
    recalled_inputs, recalls_results, factors_again = 1, False, True

    def __init__(self, a: Shaped, *, permutation: Permutation, check_finite: bool) -> None:
        given, self._packed = matrix(a), LuFactor(a, check_finite=check_finite)
        stack, m, n, rank = given.stack, given.rows, given.cols, min(a.shape[-2:])
        first = {
            "matrix": [Block(real_dtype(a.dtype), (*stack, m, m))],
            "indices": [Block(PIVOT, (*stack, m), has_cols=False)],
            "applied": [],
        }[permutation]
        results = [*first, Block(a.dtype, (*stack, m, rank)), Block(a.dtype, (*stack, rank, n))]
        options = {"permutation": permutation, "check_finite": check_finite}
        super().__init__([given], results, self._packed.flops, **options)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return self._unpacked(library, *self._packed.formula(library, *matrices))

    def screened(self, library: Library, *matrices: Array) -> Screened:
        packed, is_doubtful = self._packed.screened(library, *matrices)
        return self._unpacked(library, *packed), is_doubtful

    def _unpacked(self, library: Library, factors: Any, pivots: Any) -> Sequence[Any]:
        lower = library.triangle(factors[..., : library.length(factors, -2)], True, strict=True)
        lower = lower + library.identity(lower)
        upper = library.triangle(factors[..., : library.length(factors, -1), :], False, False)
        rows, pivots = library.indices(factors, -2), for_every_row(library, pivots, factors)
        if self.permutation == "applied":
            return library.exchange_rows(lower, pivots, undo=True), upper
        real = real_dtype(library.dtype_of(factors))
        places = library.exchange_rows(library.cast(rows[:, None], real), pivots, undo=True)
        if self.permutation == "indices":
            return library.cast(places[..., 0], PIVOT), lower, upper
        return library.cast(places == library.cast(rows, real), real), lower, upper

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        library, (of_lower, of_upper) = algebra.library, point.gradients[-2:]
        factors, pivots = algebra.lu(point.inputs[0])
        if of_lower is None and of_upper is None:
            return [algebra.xp.zeros_like(factors)]
        if of_lower is not None:
            if self.permutation == "applied":
                exchanges = for_every_row(library, pivots, factors)
                of_lower = library.exchange_rows(of_lower, exchanges, undo=False)
            by_rows = algebra.row(algebra.triangle(of_lower, True, strict=True))
            of_lower = algebra.row(library.with_zero_rows(by_rows, algebra.row(factors)))
        if of_upper is not None:
            of_upper = library.with_zero_rows(algebra.triangle(of_upper, False), factors)
        gradients = algebra.total(of_lower, of_upper), None
        packed = point._replace(results=(factors, pivots[..., None]), gradients=gradients)
        return self._packed.pullback(algebra, packed)

    def sample(self, random: Random) -> Sequence[Array]:
        return self._packed.sample(random)

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (a,), (*first, lower, upper) = matrices, results
        if np.tril(upper, -1).any() or (first and np.triu(lower, 1).any()):
            return np.inf
        product = lower @ (upper @ (columns := probes(a.shape[-1], a.dtype)))
        if first:
            is_matrix = self.permutation == "matrix"
            product = first[0] @ product if is_matrix else permuted_rows(product, first[0])
        return ratio(product - a @ columns, norm(a), a.shape[-1])
