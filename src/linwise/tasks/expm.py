"""The matrix exponential."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Shaped, square
from linwise.tasks.library import Library
from linwise.tasks.matrices import norm, probes, ratio, without_unfit
from linwise.tasks.samples import noise

_MOST_TERMS = 40  # Enough for a sample, whose norm is about 2.
# Up to this 1-norm a framework squares at most a few times, so scaling by the norm alone is sound.
_LARGEST_FOR_PRIMITIVE = 8


class Expm(Task):
    name = kernel = primitive = "expm"
    has_c_plan = False

    def __init__(self, a: Shaped) -> None:
        given = square(a)
        super().__init__([given], [given], 18 * given.size * given.rows)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return [library.primitive("expm", *matrices)]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a, is_unfit = without_unfit(matrices[0])
        (result,) = self.formula(library, a)
        # A short polynomial leaves zeros at the ends of long paths, which its square would fill.
        pattern = (result != 0).astype(np.float32)
        is_cut_short = (pattern < np.minimum(pattern @ pattern, 1)).any(axis=(-2, -1))
        return [result], is_unfit | is_cut_short | (norm(a.mT) > _LARGEST_FOR_PRIMITIVE)

    def sample(self, random: Random) -> Sequence[Array]:
        a = noise(self.inputs[0], random)
        return [a * (2 / norm(a.mT))[..., None, None]]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        """By the series, applied to a few columns."""
        (result,), (a,) = results, matrices
        columns = probes(a.shape[-1], a.dtype)
        exact = term = columns.astype(np.promote_types(a.dtype, "d"))
        for k in range(1, _MOST_TERMS):
            exact = exact + (term := a @ term / k)
        return ratio((result @ columns - exact).astype(a.dtype), norm(result), a.shape[-1])
