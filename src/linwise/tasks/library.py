"""What a task's formula asks of an array library, and the steps that are built from that."""

import copy
import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from linwise.core.problem import DType

_MATRIX = (-2, -1)


class Library(ABC):
    """Arrays are stacks of matrices. A mask over the stack has one entry for each matrix."""

    # NumPy's where, amax, sum, prod, cumsum, all, real, isfinite, reshape, concat, zeros_like,
    # tril and triu. A scalar goes last in `where`.
    xp: Any
    fails_if_singular: ClassVar[tuple[str, ...]] = ("solve", "inv")  # Of its primitives.
    _failures: list[Any] | None = None

    @abstractmethod
    def call(self, name: str, *arguments: Any) -> Any:
        """One of the primitives that `Backend` lists."""

    @abstractmethod
    def dtype_of(self, a: Any) -> DType: ...

    @abstractmethod
    def cast(self, a: Any, dtype: DType) -> Any: ...

    @abstractmethod
    def indices(self, a: Any, axis: int) -> Any:
        """The numbers from 0 to the length of that axis."""

    @abstractmethod
    def with_zero_rows(self, a: Any, like: Any) -> Any:
        """Lengthened to as many rows as another matrix has."""

    def length(self, a: Any, axis: int) -> Any:
        """A number, or while tracing perhaps a tensor."""
        return a.shape[axis]

    def joined(self, arrays: Sequence[Any], axis: int) -> Any:
        return self.xp.concat(arrays, axis=axis)

    def summed_to(self, a: Any, shape: Any) -> Any:
        """Over the axes along which an array of that shape was broadcast."""
        padded = (1,) * (len(a.shape) - len(shape)) + tuple(shape)
        if axes := tuple(axis for axis, size in enumerate(padded) if size != a.shape[axis]):
            a = self.xp.sum(a, axis=axes)
        return a if tuple(a.shape) == tuple(shape) else self.xp.reshape(a, shape)

    @abstractmethod
    def turned(self, a: Any, transpose: bool, conjugate: bool) -> Any: ...

    @abstractmethod
    def exchange_rows(self, b: Any, pivots: Any, undo: bool) -> Any:
        """Makes LAPACK's row exchanges, or takes them back."""

    @abstractmethod
    def is_singular(self, a: Any) -> Any:
        """A mask over the stack: whether LU meets a zero pivot."""

    @abstractmethod
    def is_indefinite(self, a: Any) -> Any:
        """A mask over the stack: whether Cholesky fails on the lower triangle."""

    def replacing_failures(self) -> Self:
        """A library that puts the identity in place of each matrix that it would fail on."""
        library = copy.copy(self)
        library._failures = []
        return library

    @property
    def replaces_failures(self) -> bool:
        return self._failures is not None

    def replaced(self) -> Any:
        return functools.reduce(operator.or_, self._failures or [False])

    def with_identity_at(self, a: Any, has_failed: Any) -> Any:
        assert self._failures is not None
        self._failures.append(has_failed)
        return self.xp.where(~has_failed[..., None, None], a, self.identity(a))

    def primitive(self, name: str, a: Any, *others: Any) -> Any:
        if self.replaces_failures:
            if name == "solve_triangular":
                a = self.with_identity_at(a, self.has_zero_on_diagonal(a))
            elif name == "cholesky":
                a = self.with_identity_at(a, self.is_indefinite(a))
            elif name in self.fails_if_singular:
                a = self.with_identity_at(a, self.is_singular(a))
        return self.call(name, a, *others)

    def exchanged(self, b: Any, pivots: Any, undo: bool) -> Any:
        if self._failures is not None:
            is_row = self.is_row_number(pivots)
            self._failures.append(~self.xp.all(is_row, axis=-1))
            pivots = self.xp.where(is_row, pivots, 0)
        return self.exchange_rows(b, pivots, undo)

    def substitute(self, a: Any, b: Any, lower: bool, unit_diagonal: bool = False) -> Any:
        a = self.xp.where(self.off_diagonal(a), a, 1) if unit_diagonal else a
        return self.primitive("solve_triangular", a, b, lower)

    def pseudo_inverse(
        self, a: Any, atol: float, rtol: float, rtol_a_row: float
    ) -> tuple[Sequence[Any], Any, Any]:
        """Factors of it, the singular values, and which of those are above the cutoff."""
        u, values, vh = self.primitive("svd", a, False)
        is_kept = values > atol + self.relative_cutoff(a, rtol, rtol_a_row) * values[..., :1]
        divisors = self.cast(self.xp.where(is_kept, values, 1), self.dtype_of(a))[..., None, :]
        v = self.xp.where(is_kept[..., None, :], self.turned(vh, True, True) / divisors, 0)
        return [v, self.turned(u, True, True)], values, is_kept

    def relative_cutoff(self, a: Any, rtol: float, rtol_a_row: float) -> Any:
        return rtol + rtol_a_row * max(a.shape[-2:])

    def is_tall(self, a: Any) -> Any:
        return self.length(a, -2) > self.length(a, -1)

    def is_row_number(self, pivots: Any) -> Any:
        return (pivots >= 0) & (pivots <= self.indices(pivots, -1)[-1])

    def off_diagonal(self, a: Any) -> Any:
        return self.indices(a, -2)[:, None] != self.indices(a, -1)

    def identity(self, a: Any) -> Any:
        """One matrix, with the sides and dtype of a's."""
        return self.cast(~self.off_diagonal(a), self.dtype_of(a))

    def has_zero_on_diagonal(self, a: Any) -> Any:
        return ~self.xp.all((a != 0) | self.off_diagonal(a), axis=_MATRIX)

    def is_finite(self, a: Any) -> Any:
        """A mask over the stack."""
        return self.xp.all(self.xp.isfinite(a), axis=_MATRIX)

    def triangle(self, a: Any, lower: bool, strict: bool) -> Any:
        """With zeros in the rest."""
        return self.xp.tril(a, -strict) if lower else self.xp.triu(a, +strict)

    def mirrored(self, a: Any, lower: bool, hermitian: bool = True) -> Any:
        """The symmetric or Hermitian matrix that one triangle stands for."""
        rows, image = self.indices(a, -1), self.turned(a, True, hermitian)
        whole = self.xp.where(rows[:, None] >= rows if lower else rows[:, None] <= rows, a, image)
        if hermitian and self.dtype_of(a).kind == "c":
            return self.xp.where(self.off_diagonal(a), whole, self.real_part(a))
        return whole

    def real_part(self, a: Any) -> Any:
        """In the same dtype."""
        return self.cast(self.xp.real(a), self.dtype_of(a))
