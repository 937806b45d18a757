"""The ops in terms of a framework's own functions, so gradients and devices are its business."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.errors import UsageError
from linwise.core.namesakes import numpy_linalg
from linwise.core.problem import DType, Operand
from linwise.ops.base import Call, Invalid, Op, Unplanned
from linwise.ops.eigh import LEADING_SHARE
from linwise.ops.matrices import real_dtype


class Differentiable(ABC):
    """Methods named after ops take their operands and flags. A subclass supplies the rest."""

    @abstractmethod
    def dtype_of(self, tensor: Any) -> DType: ...

    @abstractmethod
    def tensor(self, value: Any, dtype: DType | None, beside: Any) -> Any:
        """The value as a tensor, on the device of another."""

    @abstractmethod
    def turned(self, a: Any, transpose: bool, conjugate: bool) -> Any: ...

    @abstractmethod
    def strictly_lower(self, a: Any) -> Any: ...

    @abstractmethod
    def real_diagonal(self, a: Any) -> Any:
        """A matrix with the real part of a's diagonal, and zeros elsewhere."""

    @abstractmethod
    def leaders(self, vectors: Any, share: float) -> Any:
        """A row with the phase of each column's first entry above a share of its largest."""

    @abstractmethod
    def primitive(self, name: str, *arguments: Any) -> Any:
        """As in `Backend`, but solve_triangular also takes `unit`, and there is an lu_solve."""

    def operands(self, op: Op, call: Call, beside: Any) -> list[Any]:
        """Converted as the op says. Refuses what only SciPy could compute."""
        tensors = [self.tensor(operand, None, beside) for operand in call.operands]
        dtypes: Sequence[DType] = [self.dtype_of(tensor) for tensor in tensors]
        try:
            dtypes = op.dtypes(dtypes)
        except Unplanned:
            dtypes = [np.result_type(*dtypes)] * len(dtypes)
        shapes = [tuple(tensor.shape) for tensor in tensors]
        # While tracing, sizes may be unknown; the flags can be checked with any.
        is_known = all(isinstance(size, int) for shape in shapes for size in shape)
        shapes = shapes if is_known else [(1,) * len(shape) for shape in shapes]
        try:
            op.validate([Operand(*pair) for pair in zip(dtypes, shapes, strict=True)], call.flags)
            if call.out is not None:
                raise Unplanned("`out` is for NumPy arrays")
        except Invalid:
            raise
        except Unplanned as reason:
            raise UsageError(f"{reason}, which would drop gradients; pass NumPy arrays") from None
        return [self.tensor(x, dtype, beside) for x, dtype in zip(tensors, dtypes, strict=True)]

    def compute(self, op: Op, tensors: Sequence[Any], call: Call) -> Any:
        flags = {name: value for name, value in call.flags.items() if name != "check_finite"}
        *others, b = tensors
        if "solve" in op.name and len(b.shape) == 1:
            return getattr(self, op.name)(*others, b[:, None], **flags)[..., 0]
        return getattr(self, op.name)(*tensors, **flags)

    def solve_triangular(self, a: Any, b: Any, trans: int, lower: bool, unit_diagonal: bool) -> Any:
        a = self.turned(a, trans > 0, trans == 2)
        return self.primitive("solve_triangular", a, b, lower != (trans > 0), unit_diagonal)

    def matmul(self, a: Any, b: Any) -> Any:
        if len(b.shape) == 1:
            return self.matmul(a, b[:, None])[..., 0]
        if len(a.shape) == 1:
            return self.matmul(a[None], b)[..., 0, :]
        return self.primitive("matmul", a, b)

    def cholesky(self, a: Any, lower: bool) -> Any:
        factor = self.primitive("cholesky", self.turned(a, not lower, False))
        return self.turned(factor, not lower, False)

    def cho_factor(self, a: Any, lower: bool) -> Any:
        return self.cholesky(a, lower), lower

    def cho_solve(self, factor: Any, b: Any, lower: bool) -> Any:
        halfway = self.solve_triangular(factor, b, 0 if lower else 2, lower, False)
        return self.solve_triangular(factor, halfway, 2 if lower else 0, lower, False)

    def lu_factor(self, a: Any) -> Any:
        return self.primitive("lu", a)

    def lu_solve(self, factors: Any, pivots: Any, b: Any, trans: int) -> Any:
        # A transposed system is the conjugate of an adjoint one.
        x = self.primitive(
            "lu_solve", factors, pivots, self.turned(b, False, trans == 1), trans > 0
        )
        return self.turned(x, False, trans == 1)

    def _written_out(self, a: Any, assume_a: str | None, lower: bool) -> Any:
        if assume_a in (None, "gen"):
            return a
        hermitian = assume_a != "sym"
        a = self.turned(a, not lower, hermitian and not lower)
        below, above = self.strictly_lower(a), self.strictly_lower(self.turned(a, True, False))
        middle = self.real_diagonal(a) if hermitian else a - below - self.turned(above, True, False)
        return below + middle + self.turned(below, True, hermitian)

    def solve(self, a: Any, b: Any, assume_a: str | None, lower: bool, transposed: bool) -> Any:
        a = self.turned(self._written_out(a, assume_a, lower), transposed, False)
        return self.primitive("solve", a, b)

    def inv(self, a: Any, assume_a: str | None, lower: bool) -> Any:
        return self.primitive("inv", self._written_out(a, assume_a, lower))

    def _in_double(self, a: Any) -> Any:
        return self.tensor(a, np.promote_types(self.dtype_of(a), "d"), a)

    def det(self, a: Any) -> Any:
        return self.primitive("det", self._in_double(a))

    def slogdet(self, a: Any) -> Any:
        dtype = self.dtype_of(a)
        sign, logarithm = self.primitive("slogdet", self._in_double(a))
        narrowed = self.tensor(sign, dtype, a), self.tensor(logarithm, real_dtype(dtype), a)
        return numpy_linalg.SlogdetResult(*narrowed)

    def eigh(self, a: Any, lower: bool, eigvals_only: bool) -> Any:
        values, vectors = self.primitive("eigh", self.turned(a, not lower, not lower))
        if eigvals_only:
            return values
        return values, vectors * self.turned(self.leaders(vectors, LEADING_SHARE), False, True)
