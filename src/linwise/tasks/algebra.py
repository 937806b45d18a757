"""What a task's derivative is written in: our own ops, and a few steps entry by entry.

A pullback takes the gradients of a real loss with respect to a task's results, and gives those with
respect to its inputs. The gradient G of a complex X is such that the loss moves by Re tr(G^H dX).
Most formulas are in Giles, An extended collection of matrix derivative results (2008).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from linwise.tasks.library import Library


class Point(NamedTuple):
    """Where a pullback is taken. Every array is a stack of matrices, even a vector or a scalar."""

    inputs: Sequence[Any]  # None unless the task recalls it.
    results: Sequence[Any]  # Likewise.
    gradients: Sequence[Any]  # Of the results. None for one that the loss does not use.
    wanted: Sequence[bool]  # Of the inputs.
    is_shared: Sequence[bool]  # Whether an input is a lone matrix, whatever the results' stack.


class Conventions(NamedTuple):
    """Where the frameworks' own derivatives differ."""

    is_eigh_triangular: bool = False  # Otherwise its gradient is Hermitian.
    is_zero_at_repeats: bool = False  # Of values, where vectors have no derivative. Otherwise NaN.


class Algebra(ABC):
    """Its ops neither raise nor warn. One that fails on a matrix gives NaN."""

    def __init__(self, library: Library, conventions: Conventions) -> None:
        self.library, self.xp, self.conventions = library, library.xp, conventions

    @abstractmethod
    def matmul(self, a: Any, b: Any) -> Any: ...

    @abstractmethod
    def solve(self, a: Any, b: Any) -> Any: ...

    @abstractmethod
    def inv(self, a: Any) -> Any: ...

    @abstractmethod
    def substitute(
        self, a: Any, b: Any, lower: bool, adjoint: bool = False, unit_diagonal: bool = False
    ) -> Any:
        """`lower` selects a's triangle, before any adjoint is taken."""

    @abstractmethod
    def lu(self, a: Any) -> tuple[Any, Any]: ...

    @abstractmethod
    def qr(self, a: Any) -> tuple[Any, Any]:
        """The thin factors."""

    @abstractmethod
    def eigh(self, a: Any, lower: bool) -> tuple[Any, Any]: ...

    @abstractmethod
    def svd(self, a: Any) -> tuple[Any, Any, Any]:
        """The thin factors."""

    @abstractmethod
    def pinv(self, a: Any, atol: float, rtol: float) -> Any: ...

    def adjoint(self, a: Any) -> Any:
        return self.library.turned(a, True, True)

    def conjugate(self, a: Any) -> Any:
        return self.library.turned(a, False, True)

    def like(self, a: Any, other: Any) -> Any:
        """In the other's dtype."""
        return self.library.cast(a, self.library.dtype_of(other))

    def is_complex(self, a: Any) -> bool:
        return self.library.dtype_of(a).kind == "c"

    def imaginary_part(self, a: Any) -> Any:
        """Times i."""
        return a - self.library.real_part(a)

    def outer(self, x: Any, y: Any, is_summed: bool = False) -> Any:
        """x y^H. A sum over their common stack is one product, and needs no room for its terms."""
        if is_summed and len(x.shape) > 2:
            x, y = (self._side_by_side(each) for each in (x, y))
        return self.matmul(x, self.adjoint(y))

    def _side_by_side(self, a: Any) -> Any:
        columns = self.xp.reshape(self.library.turned(a, True, False), (-1, a.shape[-2]))
        return self.library.turned(columns, True, False)

    def inner(self, x: Any, y: Any) -> Any:
        """x^H y."""
        return self.matmul(self.adjoint(x), y)

    def outside(self, basis: Any, x: Any) -> Any:
        """The part of x that is orthogonal to some orthonormal columns."""
        return x - self.matmul(basis, self.inner(basis, x))

    def triangle(self, a: Any, lower: bool, strict: bool = False) -> Any:
        return self.library.triangle(a, lower, strict)

    def onto_triangle(self, gradient: Any, lower: bool, hermitian: bool = True) -> Any:
        """The pullback of `Library.mirrored`."""
        both = self.triangle(gradient + self.library.turned(gradient, True, hermitian), lower)
        return self.xp.where(self.library.off_diagonal(both), both, both / 2)

    def diagonal(self, a: Any) -> Any:
        """As a row."""
        entries = self.xp.where(~self.library.off_diagonal(a), a, 0)
        return self.xp.sum(entries, axis=-2, keepdims=True)

    def corner(self, a: Any, rows: int, cols: int) -> Any:
        """The top left one. PyTorch cannot batch a slice that takes everything."""
        return a if tuple(a.shape[-2:]) == (rows, cols) else a[..., :rows, :cols]

    def row(self, column: Any) -> Any:
        return self.library.turned(column, True, False)

    def reciprocal(self, a: Any) -> Any:
        """Zero at zero."""
        return self.xp.where(a != 0, 1 / self.xp.where(a != 0, a, 1), 0)

    def divided(self, x: Any, divisors: Any) -> Any:
        """By real numbers. Where one is zero, a loss has a derivative only if it gives x = 0 there.

        The result stays linear in x, as JAX needs: any other x overflows.
        """
        if self.conventions.is_zero_at_repeats:
            return x * self.like(self.reciprocal(divisors), x)
        is_zero = self.like(divisors == 0, divisors)
        huge = is_zero * float(np.finfo(self.library.dtype_of(divisors)).max)
        first, second = self.reciprocal(divisors) + huge, huge + (1 - is_zero)
        return x * self.like(first, x) * self.like(second, x)

    def over_gaps(self, x: Any, values: Any) -> Any:
        """For a column of values: (x - x^H) / 2(values[j] - values[i]), with a zero diagonal."""
        gaps = 2 * (self.row(values) - values)
        half = self.divided(x, self.xp.where(self.library.off_diagonal(gaps), gaps, np.inf))
        return half + self.adjoint(half)

    def total(self, *terms: Any) -> Any:
        """Of those that are not None."""
        first, *others = [term for term in terms if term is not None] or [None]
        return sum(others, first)

    def onto_thin(self, basis: Any, gradient: Any, count: int) -> Any:
        """The gradient of a square basis, as one of its first columns.

        The others are defined only as a span, which turns to stay orthogonal to the first.
        """
        if gradient is None or basis.shape[-1] == count:
            return gradient
        turn = self.inner(gradient[..., count:], basis[..., :count])
        return gradient[..., :count] - self.matmul(basis[..., count:], turn)
