"""A^-1 b and A^-1, which must never be silent about a matrix that is close to singular."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array, DType
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Assume, Random, Screened, Task
from linwise.tasks.blocks import Shaped, square
from linwise.tasks.library import Library
from linwise.tasks.linear_system import LinearSystem
from linwise.tasks.matrices import (
    are_transposes,
    diagonal,
    levelling,
    norm,
    probes,
    ratios,
    symmetrised_where,
)
from linwise.tasks.numpy_library import NUMPY, PrimitiveFailed
from linwise.tasks.samples import dominant, noise, shuffled_dominant


class _Structured(Task):
    """Options: `assume`, `lower` for the triangle that stands for A, and `check_finite`."""

    @property
    def primitive(self) -> str | None:  # type: ignore[override]
        # A library's general solver would not notice that a matrix is indefinite.
        return None if self.assume is Assume.POSITIVE else self.name

    def _matrix(self, library: Library, a: Any) -> Any:
        if self.assume <= Assume.GENERAL:
            return library.turned(a, self.transpose, False)
        return library.mirrored(a, self.lower, self.assume is not Assume.SYMMETRIC)

    def _factor(self, library: Library, a: Any) -> Any:
        """Of a matrix that is assumed definite. Cholesky is what notices if it is not."""
        return library.primitive("cholesky", self._matrix(library, a))

    def _through_matrix(self, algebra: Algebra, gradient: Any) -> Any:
        """The pullback of `_matrix`."""
        if self.assume <= Assume.GENERAL:
            return algebra.library.turned(gradient, self.transpose, False)
        return algebra.onto_triangle(gradient, self.lower, self.assume is not Assume.SYMMETRIC)

    def _sample_matrix(self, random: Random) -> Array:
        make = shuffled_dominant if self.assume <= Assume.GENERAL else dominant
        return make(self.inputs[0], random)

    def _may_be_triangular(self, a: Array) -> Any:
        """A look at the first row and column. SciPy exploits triangles, and keeps their zeros."""
        if self.assume is not Assume.NOTHING or (a[..., 0, -1] * a[..., -1, 0]).all():
            return False
        return ~(a[..., 0, 1:].any(axis=-1) & a[..., 1:, 0].any(axis=-1))

    def _is_unfit(self, library: Library, a: Array) -> Any:
        """For a general solver, in place of SciPy's."""
        is_indefinite = self.assume is Assume.POSITIVE and library.is_indefinite(a)
        return is_indefinite | self._may_be_triangular(a)

    def _row_scales(self, a: Array) -> Array | None:
        """A library's pivoting is misled by rows of unequal scale. SciPy escapes that when it
        solves a transposed system, or goes by Cholesky; there these powers of two level the rows.
        """
        if self.transpose:
            return levelling(np.abs(a).max(axis=-1, keepdims=True))
        if not (hermitian := are_transposes(a, a, True)).any():
            return None
        roots = np.sqrt(diagonal(a).real)[..., None]
        may_be_definite = hermitian & (np.abs(a) <= 2 * roots * roots.mT).all(axis=(-2, -1))
        return levelling(np.where(may_be_definite[..., None, None], roots, 1))


def _surely_well_conditioned(a: Array, inverse_norm: Array) -> Any:
    """By the 1-norm, with the margin of `kConditionLimit` in condition.hpp."""
    return norm(a.mT) * inverse_norm < 1 / (4 * np.finfo(a.dtype).eps)


@functools.lru_cache(16)
def _riders(n: int, dtype: DType) -> Array:
    return np.random.default_rng(0).standard_normal((n, 4)).astype(dtype)


class Solve(_Structured, LinearSystem):
    """With `transpose`, which is for a general A, it solves A^T x = b."""

    name = kernel = "solve"
    result_by_columns, factors_again, pulls_back_in_pieces = False, True, False

    def __init__(self, a: Shaped, b: Shaped, **options: Any) -> None:
        super().__init__([square(a)], b, **options)

    def flops_of_one(self, n: int, columns: int) -> float:
        return 2 * n**2 * (n / 3 + columns)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        if self.assume is Assume.POSITIVE:
            factor = self._factor(library, matrices[0])
            y = library.substitute(factor, matrices[1], lower=True)
            return [library.substitute(library.turned(factor, True, True), y, lower=False)]
        return [library.primitive("solve", self._matrix(library, matrices[0]), matrices[1])]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        a = self._matrix(algebra.library, point.inputs[0])
        of_b = algebra.solve(algebra.adjoint(a), point.gradients[0])
        if not point.wanted[0]:
            return None, of_b
        whole = algebra.outer(-of_b, point.results[0], point.is_shared[0])
        return self._through_matrix(algebra, whole), of_b

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a, b = self._matrix(library, matrices[0]), matrices[1]
        if np.all(is_unfit := self._is_unfit(library, a)):
            raise PrimitiveFailed
        # Libraries return no factors to estimate from, so random columns ride along with b. The
        # chance that four all understate the inverse's norm 30 times over is about 1e-6.
        n, columns = b.shape[-2:]
        riders = _riders(n, a.dtype)
        both = np.empty((*self.stack, n, columns + 4), a.dtype)
        both[..., :columns], both[..., columns:] = b, riders
        scales = self._row_scales(a)
        left, right = (a, both) if scales is None else (scales * a, scales * both)
        if left.shape[:-2] != self.stack:
            left = np.broadcast_to(left, (*self.stack, n, n))
        solved = library.primitive("solve", left, right)
        x, images = solved[..., :columns], solved[..., columns:]
        # For a singular matrix XLA returns modest numbers that solve nothing.
        is_solution = ratios(a @ images - riders, norm(a) * norm(images), n) < self.tolerance
        is_sound = is_solution & _surely_well_conditioned(a, 30 * norm(images.mT))
        return [x], ~is_sound | is_unfit

    def sample(self, random: Random) -> Sequence[Array]:
        return self._sample_matrix(random), noise(self.inputs[1], random)

    def factors(self, *matrices: Array) -> Sequence[Array]:
        return [self._matrix(NUMPY, matrices[0])]


class Inv(_Structured):
    name = kernel = "inv"

    def __init__(self, a: Shaped, *, assume: Assume, lower: bool, check_finite: bool) -> None:
        block = square(a)
        options = {"assume": assume, "lower": lower, "check_finite": check_finite}
        super().__init__([block], [block], 2 * block.size * block.rows, **options)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        if self.assume is Assume.POSITIVE:
            factor = self._factor(library, matrices[0])
            inverse = library.substitute(factor, library.identity(factor), lower=True)
            return [library.mirrored(library.turned(inverse, True, True) @ inverse, lower=True)]
        return [library.primitive("inv", self._matrix(library, matrices[0]))]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (x,), (gradient,) = point.results, point.gradients
        return [self._through_matrix(algebra, algebra.outer(algebra.inner(x, -gradient), x))]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a = self._matrix(library, matrices[0])
        if np.all(is_unfit := self._is_unfit(library, a)):
            raise PrimitiveFailed
        if (scales := self._row_scales(a)) is None:
            x = library.primitive("inv", a)
        else:
            x = library.primitive("inv", scales * a) * scales.mT
        is_sound = _surely_well_conditioned(a, norm(x.mT)) & (_errors(a, x) < self.tolerance)
        return [symmetrised_where(x, a, a)], ~is_sound | is_unfit

    def sample(self, random: Random) -> Sequence[Array]:
        return [self._sample_matrix(random)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        return float(np.max(_errors(self._matrix(NUMPY, matrices[0]), results[0])))


def _errors(a: Array, inverse: Array) -> Array:
    columns = probes(a.shape[-1], a.dtype)
    return ratios(a @ (inverse @ columns) - columns, norm(a) * norm(inverse), a.shape[-1])
