"""The determinant, and its sign and logarithm."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array, DType, Shape
from linwise.core.references import numpy_linalg
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Partial, Random, Runner, Screened, Task
from linwise.tasks.blocks import Block, Shaped, square
from linwise.tasks.library import Library
from linwise.tasks.matrices import real_dtype
from linwise.tasks.samples import shuffled_dominant


def _scalars(dtype: DType, stack: Shape) -> Block:
    return Block(dtype, stack, has_rows=False, has_cols=False)


def _wide(dtype: DType) -> DType:
    return np.promote_types(dtype, np.float64)


def _jostled(a: Array) -> Array:
    """The same determinant, with other rounding errors. Libraries show no pivots to examine, so two
    results that differ are how we know that they are noise.
    """
    jostled: Array = a * _scales_of_unit_product(a.shape[-1], a.real.dtype)
    return jostled


@functools.lru_cache(16)
def _scales_of_unit_product(n: int, dtype: DType) -> Array:
    logarithms = np.sin(np.arange(1, n + 1)) / 3
    scales: Array = np.exp(logarithms - logarithms.mean()).astype(dtype)[:, None]
    return scales


def _disagree(difference: Array, dtype: DType) -> Array:
    noisy: Array = ~(np.abs(difference) < np.finfo(dtype).eps ** 0.4)
    return noisy


def _depends_on_orientation(a: Array) -> Array:
    """A library may factor the matrix or its transpose; see `kGradedRows` in determinant.hpp."""
    lengths = [numpy_linalg.norm(a, axis=axis) for axis in (-1, -2)]
    rows, columns = (x.max(axis=-1) > 16 * x.min(axis=-1) for x in lengths)
    one_sided = (a[..., 0, -1] == 0) != (a[..., -1, 0] == 0)
    if not a[..., 0, -1].all():
        below, above = (np.tril(x, -1).any(axis=(-2, -1)) for x in (a, a.mT))
        one_sided |= below != above
    depends: Array = (rows | columns | one_sided) & (a.shape[-1] > 2)
    return depends


class Det(Task):
    """The result has double precision whatever the input, for the sake of its range."""

    name = kernel = primitive = "det"
    recalled_inputs, recalls_results, factors_again = 1, False, True

    def __init__(self, a: Shaped, *, check_finite: bool) -> None:
        block = square(a)
        results = [_scalars(dtype, block.stack) for dtype in self._result_dtypes(a.dtype)]
        flops = block.size * block.rows * 2 / 3
        super().__init__([block], results, flops, check_finite=check_finite)

    def _result_dtypes(self, dtype: DType) -> Sequence[DType]:
        return [_wide(dtype)]

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        return [library.primitive("det", library.cast(matrices[0], _wide(self.dtype)))]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        """The cofactors are det(A) A^-T. With both from one factorisation, each pivot cancels
        against itself, so this holds near a singular matrix, and at one if a zero is made tiny.
        """
        library, xp, (gradient,) = algebra.library, algebra.xp, point.gradients
        factors, pivots = algebra.lu(algebra.like(point.inputs[0], gradient))
        diagonal = algebra.diagonal(factors)
        sizes = xp.where(diagonal != 0, abs(diagonal), 1)
        tiny = -xp.amax(-sizes, axis=-1, keepdims=True) * float(
            np.finfo(library.dtype_of(sizes)).eps
        )
        diagonal = diagonal + xp.where(diagonal == 0, algebra.like(tiny, diagonal), 0)
        is_exchanged = algebra.like(pivots != library.indices(pivots, -1), factors)[..., None, :]
        sign = xp.prod(1 - 2 * is_exchanged, axis=-1, keepdims=True)
        others = xp.prod(
            xp.where(library.off_diagonal(factors), diagonal, 1), axis=-1, keepdims=True
        )
        upper = algebra.triangle(factors, lower=False, strict=True) / algebra.row(diagonal)
        x = gradient * sign * algebra.library.identity(factors)
        x = algebra.conjugate(others) * algebra.substitute(
            upper, x, False, True, unit_diagonal=True
        )
        x = algebra.substitute(factors, x, True, adjoint=True, unit_diagonal=True)
        return [library.cast(library.exchange_rows(x, pivots, undo=True), self.dtype)]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        (a,), n = matrices, self.inputs[0].rows
        rough = library.primitive("det", _jostled(a))
        # Libraries go by way of the logarithm, which keeps its digits only if it is small.
        shift = np.round(np.frexp(np.abs(rough))[1] / n).astype(np.int32)
        scale = np.ldexp(a.real.dtype.type(1), -shift)
        scaled = library.primitive("det", a * scale[..., None, None])
        values = scaled * np.ldexp(np.float64(1), n * shift)
        underflowed = np.minimum(np.abs(rough), np.abs(scaled)) < np.finfo(a.dtype).tiny
        is_noise = underflowed | _disagree(values / rough - 1, a.dtype)
        return [values], is_noise | _depends_on_orientation(a)

    def sample(self, random: Random) -> Sequence[Array]:
        # With a diagonal of exactly 1 the determinant neither overflows nor vanishes at any size.
        return [shuffled_dominant(self.inputs[0], random) / 1.25]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (a,) = matrices
        drift = np.abs(results[0] / numpy_linalg.det(a.astype(_wide(a.dtype))) - 1)
        return float(np.max(drift) / (a.shape[-1] * np.finfo(a.dtype).eps))


class Slogdet(Det):
    """Computed in double precision, and rounded to that of the input."""

    name = primitive = "slogdet"

    def _result_dtypes(self, dtype: DType) -> Sequence[DType]:
        return dtype, real_dtype(dtype)

    def recalls(self, wanted: Sequence[bool]) -> Sequence[bool]:
        return True, self.dtype.kind == "c", False

    def simplified(self) -> Task:
        wide = Block(_wide(self.dtype), self.inputs[0].shape)
        return self if wide.dtype == self.dtype else Slogdet(wide, **self.options)

    def adapt(self, run: Runner) -> Runner:
        wide, (sign, real) = _wide(self.dtype), (block.dtype.type for block in self.results)

        def narrowed(result: Any) -> Any:
            if type(result) is Partial:
                with np.errstate(all="ignore"):  # Its doubtful entries may be anything.
                    return Partial(narrowed(result.result), result.doubtful)
            return result and (sign(result[0]), real(result[1]))

        return run if wide == self.dtype else lambda a: narrowed(run(a.astype(wide)))

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        results = library.primitive("slogdet", library.cast(matrices[0], _wide(self.dtype)))
        return [
            library.cast(x, block.dtype) for x, block in zip(results, self.results, strict=True)
        ]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (a,), (sign, _), (of_sign, of_logarithm) = point.inputs, point.results, point.gradients
        scale = None if of_logarithm is None else algebra.like(of_logarithm, a)
        if of_sign is not None and algebra.is_complex(a):
            scale = algebra.total(scale, algebra.imaginary_part(of_sign * algebra.conjugate(sign)))
        if scale is None:
            return [None]
        inverse = algebra.adjoint(algebra.inv(algebra.library.cast(a, _wide(self.dtype))))
        return [scale * algebra.like(inverse, a)]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        (a,) = matrices
        results, others = (library.primitive("slogdet", x) for x in (a, _jostled(a)))
        difference = np.abs(results[0] - others[0]) + np.abs(results[1] - others[1])
        return results, _disagree(difference, a.dtype) | _depends_on_orientation(a)

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        return super().error([results[0] * np.exp(results[1])], *matrices)
