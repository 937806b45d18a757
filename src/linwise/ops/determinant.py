"""`det` and `slogdet`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from linwise.ops.base import Call, Flags, Op, Random, Unplanned
from linwise.ops.matrices import real_dtype, require_square, shuffled_dominant
from linwise.ops.scipy_calls import safe_for_scipy
from linwise.problem import Array, DType, Operand, Shape
from linwise.task import Block, Runner, Task


def _scalars(dtype: DType, stack: Shape) -> Block:
    return Block(dtype, stack, has_rows=False, has_cols=False)


def _wide(dtype: DType) -> DType:
    return np.promote_types(dtype, np.float64)


class Det(Op):
    name = "det"
    defaults: ClassVar[Flags] = {"check_finite": True}

    @staticmethod
    def bind(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Call:
        """The determinant, in double precision whatever the input, like `scipy.linalg.det`."""
        return Call((a,), {"check_finite": bool(check_finite)})

    def dtypes(self, given: Sequence[DType]) -> Sequence[DType]:
        if given[0].char in "gG":
            raise Unplanned("SciPy refuses extended precision")
        return super().dtypes(given)

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        require_square(operands[0])

    def task(self, call: Call) -> Task:
        (a,) = call.operands
        return Task(
            kernel="det",
            primitive=self.name,
            stack=a.shape[:-2],
            inputs=(Block(a.dtype, a.shape),),
            results=(_scalars(_wide(a.dtype), a.shape[:-2]),),
            flops=a.size * a.shape[-1] * 2 / 3,
            **call.flags,
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        from scipy.linalg import det

        # For 1 by 1 matrices SciPy returns a view of its input.
        return det(safe_for_scipy(operands[0]), **flags).copy()

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Sequence[Array] | None:
        values = primitive(*matrices)
        # A library multiplies in the input's precision, which may have underflowed.
        sound = values is not None and (np.abs(values) >= np.finfo(task.dtype).tiny).all()
        return [values] if sound else None

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        # With a diagonal of exactly 1 the determinant neither overflows nor vanishes at any size.
        return [shuffled_dominant(call.operands[0], random) / 1.25]

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        (a,) = operands
        exact = np.linalg.det(a.astype(_wide(a.dtype)))
        return float(np.max(np.abs(result / exact - 1)) / (a.shape[-1] * np.finfo(a.dtype).eps))


@functools.cache
def _slogdet_result() -> Callable[[Any], Any]:
    """Makes NumPy's named tuple, which it does not export, without a Python frame."""
    return functools.partial(tuple.__new__, type(np.linalg.slogdet(np.eye(1))))


class Slogdet(Det):
    name = "slogdet"
    defaults: ClassVar[Flags] = {}

    @staticmethod
    def bind(a: Any) -> Call:  # type: ignore[override]
        """The determinant as `(sign, logabsdet)`, like `numpy.linalg.slogdet`."""
        return Call((a,), {})

    def dtypes(self, given: Sequence[DType]) -> Sequence[DType]:
        if given[0].char in "egG":
            raise Unplanned(f"NumPy refuses {given[0]}")
        return [np.dtype(given[0].char if given[0].kind in "fc" else np.float64)]

    def task(self, call: Call) -> Task:
        task = super().task(call)
        results = _scalars(task.dtype, task.stack), _scalars(real_dtype(task.dtype), task.stack)
        return replace(task, results=results, pack=_slogdet_result())

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return np.linalg.slogdet(*operands)

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Sequence[Array] | None:
        results: Sequence[Array] | None = primitive(*matrices)
        return results

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        return super().error(result[0] * np.exp(result[1]), *operands)
