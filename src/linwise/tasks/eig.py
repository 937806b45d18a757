"""The eigenvalues of a general square, in no set order, with its vectors or its Schur form."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.problem import Array
from linwise.core.references import numpy_linalg
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, square
from linwise.tasks.library import Library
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
from linwise.tasks.phase import LEADING_SHARE, with_fixed_phase
from linwise.tasks.samples import noise


def scales_into_range(a: Array) -> Array:
    """For each matrix, a power of two that spares LAPACK its own scaling, or else 1.

    The `geev` in SciPy 1.17's wheels does not undo that scaling in the eigenvalues.
    """
    limits, sizes = np.finfo(a.dtype), abs(a).max(axis=(-2, -1), initial=0)
    least = limits.tiny**0.5 / limits.eps
    is_extreme = np.isfinite(sizes) & ((sizes < 2 * least) | (sizes > 0.5 / least))
    return np.where(is_extreme, levelling(np.clip(sizes, limits.tiny, 1 / limits.tiny)), 1)


class Eigvals(Task):
    """They are complex. A real matrix's pairs are neighbours, with the positive part first."""

    name = primitive = "eigvals"
    kernel, has_c_plan = "eig", False
    _wanted: ClassVar = "values"

    def __init__(self, a: Shaped, *, check_finite: bool) -> None:
        given = square(a)
        flops = given.size * given.rows * (10 if self._wanted == "values" else 25)
        self.iteration_seconds = given.size * 4e-8
        options = {"check_finite": check_finite, "leading_share": LEADING_SHARE}
        super().__init__([given], self._results(given), flops, wanted=self._wanted, **options)

    def _results(self, a: Block) -> list[Block]:
        return [Block(np.promote_types(a.dtype, "F"), a.shape[:-1], has_cols=False)]

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return [library.cast(library.primitive("eigvals", *matrices), self.results[0].dtype)]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        a, is_unfit = without_unfit(matrices[0])
        is_extreme = (scales_into_range(a) != 1) & a.any(axis=(-2, -1))
        return self.formula(library, a), is_unfit | is_extreme

    def sample(self, random: Random) -> Sequence[Array]:
        return [noise(self.inputs[0], random)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        """Each value is near one of NumPy's and each of those near one, by its condition number."""
        (a,), (values,) = matrices, results
        exact, vectors = numpy_linalg.eig(a.astype(complex))
        conditions = numpy_linalg.norm(numpy_linalg.inv(vectors), axis=-1)
        gaps = abs(values[..., :, None] - exact[..., None, :]) / conditions[..., None, :]
        errors = np.maximum(gaps.min(-1), gaps.min(-2)).astype(values.dtype)
        return ratio(errors[..., None], norm(a), a.shape[-1])


class Eig(Eigvals):
    """The vectors are complex too, with a norm of 1."""

    name = primitive = "eig"
    takes_any_order, _wanted = True, "vectors"

    def _results(self, a: Block) -> list[Block]:
        (values,) = super()._results(a)
        return [values, Block(values.dtype, a.shape, by_columns=True)]

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        pair = library.primitive("eig", *matrices)
        values, vectors = (library.cast(x, self.results[0].dtype) for x in pair)
        return values, with_fixed_phase(library, vectors)

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (values, vectors), (a,) = results, matrices
        n, columns = a.shape[-1], probes(a.shape[-1], a.dtype)
        residual = a @ (vectors @ columns) - vectors @ (values[..., None] * columns)
        excess = numpy_linalg.norm(vectors, axis=-2)[..., None] - 1
        return max(ratio(residual, norm(a), n), ratio(excess, 1, n))


class Schur(Eigvals):
    """A = Z T Z^H. A real T has a block of two rows for each conjugate pair."""

    name = primitive = "schur"
    takes_any_order, _wanted = True, "schur"

    def _results(self, a: Block) -> list[Block]:
        return [Block(a.dtype, a.shape, by_columns=True)] * 2

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return tuple(library.primitive("schur", *matrices))

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (t, z), (a,) = results, matrices
        is_coupled = diagonal(t[..., 1:, :-1]) != 0
        is_crowded = is_coupled[..., 1:] & is_coupled[..., :-1]
        if np.tril(t, -1 if a.dtype.kind == "c" else -2).any() or is_crowded.any():
            return np.inf
        columns = probes(n := a.shape[-1], a.dtype)
        return max(ratio(z @ (t @ (adjoint(z) @ columns)) - a @ columns, norm(a), n), skew(z))
