"""Serial kernels for numba, on C-ordered stacks. Parallel ones would not survive a fork.

Each function here makes a kernel. A nonzero `size` is compiled in as the order of the matrices,
which lets LLVM unroll the loops; 0 gives a kernel for any size.
"""

from collections.abc import Callable

import numpy as np

from linwise.core.problem import Array


def multiply(size: int) -> Callable[..., bool]:
    def kernel(a: Array, b: Array, c: Array) -> bool:
        depth = size or a.shape[2]
        for m in range(a.shape[0]):
            for i in range(a.shape[1]):
                if b.shape[2] == 1:
                    total = c[m, i, 0]
                    for k in range(depth):
                        total += a[m, i, k] * b[m, k, 0]
                    c[m, i, 0] = total
                    continue
                for k in range(depth):
                    weight = a[m, i, k]
                    for j in range(b.shape[2]):
                        c[m, i, j] += weight * b[m, k, j]
        return True

    return kernel


def substitute(size: int) -> Callable[..., bool]:
    """Each row of `x` is one right-hand side."""

    def kernel(a: Array, x: Array, lower: bool) -> bool:
        n = size or a.shape[1]
        for m in range(a.shape[0]):
            for j in range(x.shape[1]):
                for step in range(n):
                    i = step if lower else n - 1 - step
                    first = 0 if lower else i + 1
                    row, known = a[m, i, first:], x[m, j, first:]
                    rest = x[m, j, i]
                    for k in range(step):
                        rest -= row[k] * known[k]
                    if a[m, i, i] == 0:
                        return False
                    x[m, j, i] = rest / a[m, i, i]
        return True

    return kernel


def cholesky(size: int) -> Callable[..., bool]:
    def kernel(a: Array, factor: Array) -> bool:
        n = size or a.shape[1]
        for m in range(a.shape[0]):
            for i in range(n):
                for j in range(i + 1):
                    rest = a[m, i, j]
                    for k in range(j):
                        rest -= factor[m, i, k] * factor[m, j, k]
                    if i == j and not rest > 0:
                        return False
                    factor[m, i, j] = np.sqrt(rest) if i == j else rest / factor[m, j, j]
        return True

    return kernel


def eliminate(size: int) -> Callable[..., bool]:
    """Pivoted LU of the leading square of `a`; further columns are carried along."""

    def kernel(a: Array, pivots: Array) -> bool:
        n, width = size or a.shape[1], a.shape[2]
        for m in range(a.shape[0]):
            for k in range(n):
                best = k
                for i in range(k + 1, n):
                    if abs(a[m, i, k]) > abs(a[m, best, k]):
                        best = i
                pivots[m, k] = best
                for j in range(width):
                    a[m, k, j], a[m, best, j] = a[m, best, j], a[m, k, j]
                if a[m, k, k] == 0:
                    return False
                top = a[m, k, k + 1 :]
                for i in range(k + 1, n):
                    multiplier = a[m, i, k] = a[m, i, k] / a[m, k, k]
                    row = a[m, i, k + 1 :]
                    for j in range(width - k - 1):
                        row[j] -= multiplier * top[j]
        return True

    return kernel


def jacobi(size: int) -> Callable[..., bool]:
    """Diagonalises `a`, turning the rows of `v` alike. The method is that of lanes/eigh.cpp."""

    def kernel(a: Array, v: Array, tolerance: float, tiny: float) -> bool:
        n = size or a.shape[1]
        for m in range(a.shape[0]):
            rotated, sweeps = True, 0
            while rotated:
                rotated, sweeps = False, sweeps + 1
                for p in range(n):
                    for q in range(p + 1, n):
                        entry = a[m, p, q]
                        beside = np.sqrt(abs(a[m, p, p])) * np.sqrt(abs(a[m, q, q]))
                        if abs(entry) <= max(tolerance * beside, tiny):
                            continue
                        rotated, slope = True, (a[m, q, q] - a[m, p, p]) / (2 * entry)
                        t = np.copysign(1, slope) / (abs(slope) + np.hypot(1, slope))
                        c = 1 / np.sqrt(1 + t * t)
                        first, second = a[m, p, p] - t * entry, a[m, q, q] + t * entry
                        for k in range(n):
                            x, y = a[m, p, k], a[m, q, k]
                            a[m, p, k] = a[m, k, p] = c * (x - t * y)
                            a[m, q, k] = a[m, k, q] = c * (y + t * x)
                            x, y = v[m, p, k], v[m, q, k]
                            v[m, p, k], v[m, q, k] = c * (x - t * y), c * (y + t * x)
                        a[m, p, p], a[m, q, q], a[m, p, q], a[m, q, p] = first, second, 0, 0
                if sweeps > 40:
                    return False
        return True

    return kernel


def reflect(size: int) -> Callable[..., bool]:
    """The economic QR, by SciPy's LAPACK."""

    def kernel(a: Array, q: Array, r: Array) -> bool:
        for m in range(a.shape[0]):
            left, right = np.linalg.qr(a[m])
            for i, j in np.ndindex(left.shape):
                q[m, i, j] = left[i, j]
            for i, j in np.ndindex(right.shape):
                r[m, i, j] = right[i, j]
        return True

    return kernel


def decompose(size: int) -> Callable[..., bool]:
    """The SVD, by SciPy's LAPACK."""

    def kernel(a: Array, u: Array, values: Array, vh: Array, full: bool) -> bool:
        for m in range(a.shape[0]):
            left, middle, right = np.linalg.svd(a[m], full)
            for i, j in np.ndindex(left.shape):
                u[m, i, j] = left[i, j]
            for i in range(len(middle)):
                values[m, i] = middle[i]
            for i, j in np.ndindex(right.shape):
                vh[m, i, j] = right[i, j]
        return True

    return kernel
