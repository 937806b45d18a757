"""NumPy as a `Library`, with a backend's primitive in place of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linwise.core.problem import Array, DType
from linwise.core.references import numpy_linalg
from linwise.tasks.library import Library
from linwise.tasks.pivots import permuted_rows, row_order


class PrimitiveFailed(Exception):  # noqa: N818
    """On some matrix of the stack; it does not say which."""


class NumpyLibrary(Library):
    xp = np
    fails_if_singular = ("solve", "inv", "lu", "det", "slogdet")

    def __init__(self, primitive: Callable[..., Any] | None = None) -> None:
        self._primitive = primitive

    def call(self, name: str, *arguments: Any) -> Any:
        assert self._primitive
        if (result := self._primitive(*arguments)) is None:
            raise PrimitiveFailed
        return result

    def dtype_of(self, a: Array) -> DType:
        return a.dtype

    def cast(self, a: Array, dtype: DType) -> Array:
        return a.astype(dtype, copy=False)

    def indices(self, a: Array, axis: int) -> Array:
        return np.arange(a.shape[axis])

    def with_zero_rows(self, a: Array, like: Array) -> Array:
        whole = np.zeros((*a.shape[:-2], like.shape[-2], a.shape[-1]), a.dtype)
        whole[..., : a.shape[-2], :] = a
        return whole

    def turned(self, a: Array, transpose: bool, conjugate: bool) -> Array:
        a = a.mT if transpose else a
        return a.conj() if conjugate and a.dtype.kind == "c" else a

    def exchange_rows(self, b: Array, pivots: Array, undo: bool) -> Array:
        if not self.is_row_number(pivots).all():
            raise PrimitiveFailed
        order = row_order(pivots, b.shape[-2])
        return permuted_rows(b, order.argsort() if undo else order)

    def has_zero_on_diagonal(self, a: Array) -> Any:
        return ~a.diagonal(0, -2, -1).all(axis=-1)

    def is_singular(self, a: Array) -> Any:
        return ~np.isfinite(numpy_linalg.slogdet(a)[1])

    def is_indefinite(self, a: Array) -> Any:
        # The ufunc behind `cholesky` marks each failure with NaN, where the function would raise.
        return ~self.is_finite(numpy_linalg._umath_linalg.cholesky_lo(a))


NUMPY = NumpyLibrary()
