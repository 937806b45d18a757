"""`det` and `slogdet`."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from linwise.core.namesakes import numpy_linalg, scipy_linalg
from linwise.core.problem import Array, DType, Operand, Shape
from linwise.ops.base import Call, Computed, Flags, Op, Random, Unplanned
from linwise.ops.guard import doubting
from linwise.ops.matrices import plainly_stored, real_dtype, require_square, shuffled_dominant
from linwise.tasks.base import Block, Partial, Runner, Task


def _scalars(dtype: DType, stack: Shape) -> Block:
    return Block(dtype, stack, has_rows=False, has_cols=False)


def _wide(dtype: DType) -> DType:
    return np.promote_types(dtype, np.float64)


def _jostled(a: Array) -> Array:
    """The same determinant, with other rounding errors. Libraries show no pivots to examine, so two
    results that differ are how we know that they are noise.
    """
    logarithms = np.sin(np.arange(1, a.shape[-1] + 1)) / 3
    jostled: Array = a * np.exp(logarithms - logarithms.mean()).astype(a.real.dtype)[:, None]
    return jostled


def _disagree(difference: Array, dtype: DType) -> Array:
    noisy: Array = ~(np.abs(difference) < np.finfo(dtype).eps ** 0.4)
    return noisy


def _depends_on_orientation(a: Array) -> Array:
    """A library may factor the matrix or its transpose; see `kGradedRows` in determinant.hpp."""
    lengths = [numpy_linalg.norm(a, axis=axis) for axis in (-1, -2)]
    rows, columns = (x.max(axis=-1) > 16 * x.min(axis=-1) for x in lengths)
    below, above = (np.tril(x, -1).any(axis=(-2, -1)) for x in (a, a.mT))
    one_sided = (below != above) | ((a[..., 0, -1] == 0) != (a[..., -1, 0] == 0))
    depends: Array = (rows | columns | one_sided) & (a.shape[-1] > 2)
    return depends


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
        # For 1 by 1 matrices SciPy returns a view of its input.
        return scipy_linalg("det")(plainly_stored(operands[0]), **flags).copy()

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        (a,), n = matrices, task.inputs[0].rows
        if (rough := primitive(_jostled(a))) is None:
            return None
        # Libraries go by way of the logarithm, which keeps its digits only if it is small.
        shift = np.round(np.frexp(np.abs(rough))[1] / n).astype(np.int32)
        scale = np.ldexp(a.real.dtype.type(1), -shift)
        if (scaled := primitive(a * scale[..., None, None])) is None:
            return None
        values = scaled * np.ldexp(np.float64(1), n * shift)
        underflowed = np.minimum(np.abs(rough), np.abs(scaled)) < np.finfo(a.dtype).tiny
        is_noise = underflowed | _disagree(values / rough - 1, a.dtype)
        return doubting([values], is_noise | _depends_on_orientation(a))

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        # With a diagonal of exactly 1 the determinant neither overflows nor vanishes at any size.
        return [shuffled_dominant(call.operands[0], random) / 1.25]

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        (a,) = operands
        exact = numpy_linalg.det(a.astype(_wide(a.dtype)))
        return float(np.max(np.abs(result / exact - 1)) / (a.shape[-1] * np.finfo(a.dtype).eps))


# Makes NumPy's named tuple without a Python frame.
_slogdet_result = functools.partial(tuple.__new__, numpy_linalg.SlogdetResult)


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

    def as_array(self, value: Any) -> Array:
        usual = np.ndarray.__array_function__
        if getattr(type(value), "__array_function__", usual) is not usual:
            raise Unplanned("the operand has its own rules for NumPy's functions")
        return super().as_array(value)

    def task(self, call: Call) -> Task:
        """In double precision whatever the input, as in NumPy."""
        (a,) = call.operands
        task = super().task(call._replace(operands=(a.converted(_wide(a.dtype)),)))
        results = _scalars(task.dtype, task.stack), _scalars(real_dtype(task.dtype), task.stack)
        return replace(task, results=results, pack=_slogdet_result)

    def adapt(self, call: Call, run: Runner) -> Runner:
        dtype = call.operands[0].dtype
        wide, real = _wide(dtype), real_dtype(dtype)

        def narrowed(result: Any) -> Any:
            if type(result) is Partial:
                return Partial(narrowed(result.result), result.doubtful)
            return result and _slogdet_result((dtype.type(result[0]), real.type(result[1])))

        return run if dtype == wide else lambda a: narrowed(run(a.astype(wide)))

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return numpy_linalg.slogdet(plainly_stored(operands[0]))

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        (a,) = matrices
        if (results := primitive(a)) is None or (others := primitive(_jostled(a))) is None:
            return None
        difference = np.abs(results[0] - others[0]) + np.abs(results[1] - others[1])
        return doubting(results, _disagree(difference, a.dtype) | _depends_on_orientation(a))

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        return super().error(result[0] * np.exp(result[1]), *operands)
