"""Views, tests and norms of NumPy stacks that the tasks share."""

import functools
import math
from typing import Any

import numpy as np

from linwise.core.problem import Array, DType


def plainly_stored(value: Any) -> Any:
    """LAPACK's wrappers misread swapped bytes, and strides that are no whole number of elements."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.isnative and not math.gcd(*value.strides) % (value.itemsize or 1):
        return value
    return value.astype(value.dtype.newbyteorder("="))


def real_dtype(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower())


def adjoint(a: Array) -> Array:
    return a.mT.conj() if a.dtype.kind == "c" else a.mT


def diagonal(a: Array) -> Array:
    """A view that is writable if `a` is."""
    view: Array = np.einsum("...ii->...i", a)
    return view


def triangle(a: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    part: Array = np.tril(a) if lower else np.triu(a)
    if unit_diagonal:
        diagonal(part)[...] = 1
    return part


def without_unfit(a: Array) -> tuple[Array, Any]:
    """Zeros for each matrix that is not finite, from which an iteration may never return."""
    if (is_finite := np.isfinite(a)).all():
        return a, False
    is_unfit: Any = ~is_finite.all(axis=(-2, -1))
    return np.where(is_unfit[..., None, None], 0, a), is_unfit


def levelling(sizes: Array) -> Array:
    """The powers of two that bring these sizes near 1. Scaling by them is exact."""
    scales: Array = np.ldexp(np.ones_like(sizes), -np.frexp(sizes)[1])
    return scales


def are_transposes(a: Array, b: Array, conjugated: bool) -> Array:
    """For each matrix. One entry settles the usual case."""
    corner = b[..., 0, -1]
    same: Array = a[..., -1, 0] == (corner.conj() if conjugated else corner)
    return (a == (adjoint(b) if conjugated else b.mT)).all(axis=(-2, -1)) if same.any() else same


def symmetrised_where(x: Array, a: Array, b: Array) -> Array:
    """Makes x exactly symmetric where a is b's transpose, and Hermitian where it is its adjoint."""
    for conjugated in (False, True) if x.dtype.kind == "c" else (False,):
        if (chosen := are_transposes(a, b, conjugated)).any():
            mean = x / 2 + (adjoint(x) if conjugated else x.mT) / 2
            x = np.where(chosen[..., None, None], mean, x)
    return x


def norm(a: Array) -> Array:
    """The infinity norm of each matrix."""
    norms: Array = np.maximum.reduce(np.add.reduce(np.abs(a), -1), -1)
    return norms


@functools.lru_cache(16)
def probes(n: int, dtype: DType) -> Array:
    """Columns to apply a residual to: all of them if that is cheap, else two of random signs."""
    if n <= 32:
        return np.eye(n, dtype=dtype)
    return np.random.default_rng(0).choice([-0.5, 0.5], (n, 2)).astype(dtype)


def ratios(residual: Array, scale: Array | float, n: int) -> Array:
    """LAPACK's test ratio for each matrix."""
    each: Array = norm(residual) / scale / (n * np.finfo(residual.dtype).eps)
    return each


def ratio(residual: Array, scale: Array | float, n: int) -> float:
    return float(np.max(ratios(residual, scale, n)))


def skew(basis: Array) -> float:
    """The test ratio for columns that should be orthonormal."""
    columns = probes(basis.shape[-1], basis.dtype)
    return ratio(adjoint(basis) @ (basis @ columns) - columns, 1, basis.shape[-2])
