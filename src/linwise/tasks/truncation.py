"""What the tasks share that drop small singular values, each matrix by its own rank."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array, DType
from linwise.tasks.base import Screened, Task
from linwise.tasks.library import Library
from linwise.tasks.matrices import without_unfit

RANK = np.dtype(np.int64)

# In epsilons of the largest singular value: what rounding may leave of one that should be zero.
# A matrix that would keep a value this small is doubted, so that none has a higher rank for us
# than it has for the namesake.
_NOISE = 8


class Truncating(Task):
    """Singular values up to atol + (rtol + rtol_a_row * max(m, n)) * largest count as zero."""

    primitive = "svd"
    atol: float
    rtol: float
    rtol_a_row: float

    def _inverse(self, library: Library, a: Any) -> tuple[Sequence[Any], Any, Any]:
        """Factors of the pseudo-inverse, the singular values, and which of them are kept."""
        return library.pseudo_inverse(a, self.atol, self.rtol, self.rtol_a_row)

    @abstractmethod
    def _solved(self, library: Library, *matrices: Any) -> tuple[Sequence[Any], Any, Any]:
        """The results, and then what `_inverse` found of the singular values."""

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return self._solved(library, *matrices)[0]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a, is_unfit = without_unfit(matrices[0])
        results, values, is_kept = self._solved(library, a, *matrices[1:])
        # A library's noise may be far above ours, and its vectors lose more to grading.
        is_noise = is_kept & (values <= np.finfo(a.dtype).eps ** 0.4 * values[..., :1])
        return results, is_unfit | is_noise.any(axis=-1) | ~np.isfinite(values[..., 0])


def noise_level(dtype: DType) -> float:
    return _NOISE * float(np.finfo(dtype).eps)


def rank_of(library: Library, is_kept: Any) -> Any:
    return library.xp.sum(library.cast(is_kept, RANK), axis=-1)
