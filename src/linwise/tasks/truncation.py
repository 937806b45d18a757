"""What the tasks share that drop small singular values, each matrix by its own rank."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array, DType
from linwise.tasks.algebra import Algebra
from linwise.tasks.base import Screened, Task
from linwise.tasks.library import Library
from linwise.tasks.matrices import without_unfit

RANK = np.dtype(np.int64)

# In epsilons of the largest singular value: what rounding may leave of one that should be zero.
# A matrix that would keep a value this small is doubted, so that none has a higher rank for us
# than it has for the reference.
_NOISE = 8


class Truncating(Task):
    """Singular values up to atol + (rtol + rtol_a_row * max(m, n)) * largest count as zero."""

    primitive = "svd"
    needs_own_pullback = True  # Singular vectors have no derivative at repeated values.
    atol: float
    rtol: float
    rtol_a_row: float

    @property
    def _share(self) -> float:
        return self.rtol + self.rtol_a_row * max(self.inputs[0].rows, self.inputs[0].cols)

    def _inverse(self, library: Library, a: Any) -> tuple[Sequence[Any], Any, Any]:
        """Factors of the pseudo-inverse, the singular values, and which of them are kept."""
        return library.pseudo_inverse(a, self.atol, self.rtol, self.rtol_a_row)

    @abstractmethod
    def _solved(self, library: Library, *matrices: Any) -> tuple[Sequence[Any], Any, Any]:
        """The results, and then what `_inverse` found of the singular values."""

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return self._solved(library, *matrices)[0]

    @property
    def _drops_only_noise(self) -> bool:
        return not self.atol and self._share <= np.finfo(self.dtype).eps ** 0.5

    def _through_truncation(self, algebra: Algebra, a: Any, gradient: Any) -> Any:
        """For dropped values that are more than noise. With f(s) as 1 / s or 0, the inverse is
        V f(S) U^H, whose derivative has f's divided differences (Noferini, 2017).
        """
        xp, (u, values, vh) = algebra.xp, algebra.svd(a)
        is_kept = (values > self.atol + self._share * values[..., :1])[..., None]
        s, f = values[..., None], xp.where(is_kept, algebra.reciprocal(values[..., None]), 0)
        both_kept = is_kept & algebra.row(is_kept)
        across = (f - algebra.row(f)) * algebra.reciprocal(s - algebra.row(s))
        difference = algebra.like(xp.where(both_kept, -f * algebra.row(f), across), a)
        mean = algebra.like((f + algebra.row(f)) * algebra.reciprocal(s + algebra.row(s)), a)
        v, squares = algebra.adjoint(vh), algebra.like(algebra.row(f * f), a)
        left, right = algebra.inner(gradient, v), algebra.matmul(gradient, u)
        core = algebra.inner(u, left)
        core = ((difference + mean) * core + (difference - mean) * algebra.adjoint(core)) / 2
        within = algebra.matmul(u, core) + algebra.outside(u, left) * squares
        return algebra.matmul(within, vh) + algebra.outer(u * squares, algebra.outside(v, right))

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a, is_unfit = without_unfit(matrices[0])
        results, values, is_kept = self._solved(library, a, *matrices[1:])
        # A library's noise may be far above ours, and its vectors lose more to grading.
        is_noise = is_kept & (values <= np.finfo(a.dtype).eps ** 0.4 * values[..., :1])
        return results, is_unfit | is_noise.any(axis=-1) | ~np.isfinite(values[..., 0])


class Complements:
    """Projects onto what a matrix's columns and rows do not span, given its pseudo-inverse.

    At full rank one of those is nothing. Rounding errors there would be multiplied by the inverse.
    """

    def __init__(self, algebra: Algebra, a: Any, inverse: Any) -> None:
        self._algebra, self._a, self._inverse = algebra, a, inverse
        products = algebra.xp.real(a * algebra.library.turned(inverse, True, False))
        self._rank = algebra.xp.sum(products, axis=(-2, -1), keepdims=True)  # The trace of A A^+.

    def of_columns(self, x: Any) -> Any:
        """(I - A A^+) x."""
        return self._outside(self._a, self._inverse, x)

    def of_rows(self, x: Any) -> Any:
        """(I - A^+ A) x."""
        return self._outside(self._inverse, self._a, x)

    def _outside(self, left: Any, right: Any, x: Any) -> Any:
        algebra = self._algebra
        rest = x - algebra.matmul(left, algebra.matmul(right, x))
        if left.shape[-2] > left.shape[-1]:
            return rest
        return rest * algebra.like(self._rank < left.shape[-2] - 0.5, x)


def noise_level(dtype: DType) -> float:
    return _NOISE * float(np.finfo(dtype).eps)


def rank_of(library: Library, is_kept: Any) -> Any:
    return library.xp.sum(library.cast(is_kept, RANK), axis=-1)
