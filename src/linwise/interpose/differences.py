"""How far a routed call's result is from the original's."""

import math
from typing import Any

import numpy as np

from linwise.core.problem import Array
from linwise.ops.forms import flattened

_BEYOND_ROUNDING = 1e-3


def differences(name: str, ours: Any, theirs: Any, first_operand: Any) -> tuple[bool, float]:
    """Whether vectors differ in sign, and the largest difference apart from that.

    It is relative to the largest entry of the same result, for each matrix of a stack.
    """
    stack = getattr(flattened(first_operand)[0], "shape", ())[:-2]
    with np.errstate(all="ignore"):
        pairs = _pairs(name, *([*map(np.asarray, flattened(x))] for x in (ours, theirs)))
        largest = max(_difference(x, y, stack) for x, y in pairs)
        if name not in ("eig", "eigh", "schur", "svd") or len(pairs) == 1:
            return False, largest
        in_size = max(_difference(abs(x), abs(y), stack) for x, y in pairs)
    return largest > in_size + _BEYOND_ROUNDING, in_size


def _pairs(name: str, ours: list[Array], theirs: list[Array]) -> list[tuple[Array, Array]]:
    if name == "cho_factor":  # The other triangle may hold anything.
        triangle = np.tril if theirs[1].all() else np.triu
        return [(triangle(ours[0]), triangle(theirs[0]))]
    if name == "cholesky":  # JAX clears the other triangle only after its call of LAPACK.
        triangle = np.triu if np.triu(ours[0], 1).any() else np.tril
        return [(triangle(ours[0]), triangle(theirs[0]))]
    if name == "slogdet":  # By the determinants' ratio, since a logarithm may be near zero.
        gap = np.where(ours[1] == theirs[1], 0, ours[1] - theirs[1])
        return [(ours[0] * np.exp(gap), theirs[0])]
    if name == "lstsq":  # The residues follow from the solution, and may be rounding alone.
        del ours[1], theirs[1]
    return list(zip(ours, theirs, strict=True))


def _difference(ours: Array, theirs: Array, stack: tuple[int, ...]) -> float:
    if np.array_equal(ours, theirs):
        return 0
    if theirs.dtype.kind not in "fc" or ours.size != theirs.size:
        return math.inf  # A rank or a pivot.
    ours = ours.reshape(theirs.shape)
    axes = tuple(range(len(stack) * (theirs.shape[: len(stack)] == stack), theirs.ndim))
    is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    errors = np.where(is_same, 0, abs(ours - theirs)).max(axes)
    ratios = np.where(errors == 0, 0, errors / np.fmax.reduce(abs(theirs), axes))
    return float(np.nan_to_num(ratios.max(), nan=math.inf, posinf=math.inf))
