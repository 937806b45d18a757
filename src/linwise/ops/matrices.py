"""Shape checks, sample matrices and norms that the ops share."""

import functools
from typing import Any

import numpy as np

from linwise.core.problem import Array, DType, Operand, Shape
from linwise.ops.base import Invalid, Random


def require_square(a: Operand) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise Invalid(f"expected a square matrix or a stack of them, not {a}")


def common_stack(*stacks: Shape) -> Shape:
    if not any(stacks):
        return ()
    # np.broadcast_shapes would refuse sizes that can be described but not allocated.
    depth = max(map(len, stacks))
    axes = zip(*((1,) * (depth - len(stack)) + stack for stack in stacks), strict=True)
    lengths = [set(axis) - {1} or {1} for axis in axes]
    if any(len(length) > 1 for length in lengths):
        raise Invalid(f"stacks of shapes {' and '.join(map(str, stacks))} do not broadcast")
    return tuple(length.pop() for length in lengths)


def plainly_stored(value: Any) -> Any:
    """LAPACK's wrappers misread swapped bytes, and strides that are no whole number of elements."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.isnative and not any(step % (value.itemsize or 1) for step in value.strides):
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


def mirrored(a: Array, lower: bool, hermitian: bool = True) -> Array:
    """The symmetric or Hermitian matrix that one triangle stands for."""
    kept = np.tri(a.shape[-1], dtype=bool)
    whole: Array = np.where(kept if lower else kept.T, a, adjoint(a) if hermitian else a.mT)
    if hermitian:
        diagonal(whole)[...] = diagonal(a).real
    return whole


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


def noise(operand: Operand, random: Random) -> Array:
    """Entries spread over (-1/2, 1/2)."""
    parts = 2 if operand.dtype.kind == "c" else 1
    values: Array = random.random(parts * operand.size, real_dtype(operand.dtype))
    values -= 0.5
    return values.view(operand.dtype).reshape(operand.shape)


def dominant(operand: Operand, random: Random) -> Array:
    """A diagonal near 1 that outweighs the rest, so every triangle and mirror image is benign."""
    values = noise(operand, random)
    values /= max(operand.shape[-2:])
    side = min(operand.shape[-2:])
    corner = diagonal(values[..., :side, :side])
    corner[...] = corner.real + 1.25
    return values


def shuffled_dominant(operand: Operand, random: Random) -> Array:
    """Well conditioned, but in need of pivoting."""
    order = random.random(operand.shape[:-1]).argsort()
    return dominant(operand, random)[*np.indices(order.shape, sparse=True)[:-1], order]


def norm(a: Array) -> Array:
    """The infinity norm of each matrix."""
    norms: Array = np.abs(a).sum(axis=-1).max(axis=-1)
    return norms


@functools.lru_cache(16)
def probes(n: int, dtype: DType) -> Array:
    """Columns to apply a residual to: all of them if that is cheap, else two of random signs."""
    if n <= 32:
        return np.eye(n, dtype=dtype)
    return np.random.default_rng(0).choice([-0.5, 0.5], (n, 2)).astype(dtype)


def ratio(residual: Array, scale: Array | float, n: int) -> float:
    return float(np.max(norm(residual) / scale) / (n * np.finfo(residual.dtype).eps))
