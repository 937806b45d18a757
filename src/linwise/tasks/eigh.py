"""The eigenvalues of a Hermitian matrix, ascending, with or without its eigenvectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array
from linwise.core.references import numpy_linalg
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, square
from linwise.tasks.library import Library
from linwise.tasks.matrices import norm, probes, ratio, real_dtype, skew, without_unfit
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.phase import LEADING_SHARE, through_phase, with_fixed_phase
from linwise.tasks.samples import with_real_diagonal

# Above this order the size of LAPACK's workspace for `syevd` overflows 32 bits.
LARGEST_FOR_EVD = 32_766


class Eigvalsh(Task):
    """`lower` selects the triangle that is read."""

    name = primitive = "eigvalsh"
    kernel = "eigh"
    _has_vectors = False
    recalled_inputs, recalls_results = 1, False

    def __init__(self, a: Shaped, *, lower: bool, check_finite: bool) -> None:
        given, values = square(a), Block(real_dtype(a.dtype), a.shape[:-1], has_cols=False)
        vectors = [Block(a.dtype, a.shape, by_columns=True)] * self._has_vectors
        flops = given.size * given.rows * (9 if vectors else 4 / 3)
        self.iteration_seconds = given.size * (3.5e-8 if vectors else 2e-8)
        options = {"lower": lower, "check_finite": check_finite, "leading_share": LEADING_SHARE}
        super().__init__([given], [values, *vectors], flops, **options)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return self._from_lower(library, library.turned(matrices[0], *[not self.lower] * 2))

    def _from_lower(self, library: Library, a: Any) -> Sequence[Any]:
        return [library.primitive("eigvalsh", a)]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        vectors = algebra.eigh(point.inputs[0], self.lower)[1]
        weights = algebra.like(algebra.row(point.gradients[0]), vectors)
        return [self._as_is_usual(algebra, algebra.outer(vectors * weights, vectors))]

    def _as_is_usual(self, algebra: Algebra, gradient: Any) -> Any:
        """With respect to the whole matrix or to the triangle that is read. Frameworks differ."""
        is_triangular = algebra.conventions.is_eigh_triangular
        return algebra.onto_triangle(gradient, self.lower) if is_triangular else gradient

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a, is_unfit = without_unfit(library.mirrored(matrices[0], self.lower))
        return self._from_lower(library, a), is_unfit

    def sample(self, random: Random) -> Sequence[Array]:
        return [with_real_diagonal(self.inputs[0], random)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        a = NUMPY.mirrored(matrices[0], self.lower)
        return ratio((results[0] - numpy_linalg.eigvalsh(a))[..., None], norm(a), a.shape[-1])


class Eigh(Eigvalsh):
    name = primitive = "eigh"
    _has_vectors = takes_any_order = True
    recalled_inputs, recalls_results = 0, True

    def _from_lower(self, library: Library, a: Any) -> Sequence[Any]:
        values, vectors = library.primitive("eigh", a)
        return values, with_fixed_phase(library, vectors)

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (values, vectors), (of_values, of_vectors) = point.results, point.gradients
        scaled = turned = None
        if of_values is not None:
            scaled = vectors * algebra.like(algebra.row(of_values), vectors)
        if of_vectors is not None:
            overlap = algebra.inner(vectors, through_phase(algebra, (vectors, of_vectors)))
            # A vector's derivative along another is inversely proportional to their values' gap.
            turned = algebra.matmul(vectors, algebra.over_gaps(overlap, values))
        return [self._as_is_usual(algebra, algebra.outer(algebra.total(scaled, turned), vectors))]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (values, vectors), a = results, NUMPY.mirrored(matrices[0], self.lower)
        if (np.diff(values) < 0).any():
            return np.inf
        n, columns = a.shape[-1], probes(a.shape[-1], a.dtype)
        residual = a @ (vectors @ columns) - vectors @ (values[..., None] * columns)
        return max(ratio(residual, norm(a), n), skew(vectors))
