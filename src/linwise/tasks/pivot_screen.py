"""Finds the matrices in which a library's pivot may be nothing but rounding error.

This is the screen of kernels/lost_pivot.hpp, which has the reasons.
"""

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.matrices import diagonal


def _any_cancelled(pivots: Array, terms: Array) -> Array:
    most_cancellation = 2**9 if pivots.dtype == np.float32 else 2**22
    cancelled: Array = np.asarray((pivots * most_cancellation < terms).any(axis=-1))
    return cancelled


def cholesky_suspects(a: Array, factor: Array) -> Array:
    return _any_cancelled(diagonal(factor).real ** 2, diagonal(a).real)


def lu_suspects(factors: Array) -> Array:
    rank = min(factors.shape[-2:])
    sizes = np.abs(factors[..., :rank, :rank])
    above, beside = np.triu(sizes, 1).max(axis=-2), np.tril(sizes, -1).max(axis=-1)
    return _any_cancelled(diagonal(sizes), above * beside)
