"""Textbook linear algebra on stacks, in more precision than the operands have."""

import numpy as np


def extended(a):
    return np.asarray(a).astype(np.clongdouble if np.iscomplexobj(a) else np.longdouble)


def _eliminated(a, b):
    """Gauss-Jordan with complete pivoting, after levelling the rows and the columns.

    Returns the solutions, and numbers whose product is each determinant.
    """
    a, b, n, each = extended(a), extended(b), a.shape[-1], np.arange(len(a))
    rows = 2 ** -np.round(np.log2(np.abs(a).max(axis=2, keepdims=True)))
    columns = 2 ** -np.round(np.log2(np.abs(a * rows).max(axis=1, keepdims=True)))
    work = np.concatenate([a * rows * columns, b * rows], axis=2)
    order, pivots = np.tile(np.arange(n), (len(a), 1)), np.empty_like(a[:, 0])
    for k in range(n):
        sizes = np.abs(work[:, k:, k:n].astype(complex)).reshape(len(a), -1)
        i, j = np.add(np.divmod(sizes.argmax(axis=1), n - k), k)
        for lines, other in ((work, i), (work.mT, j), (order, j)):
            lines[each, k], lines[each, other] = lines[each, other], lines[each, k]
        pivots[:, k] = work[:, k, k] * np.where((i == k) == (j == k), 1, -1)
        top = work[:, k, k:] / work[:, k, k, None]
        work[..., k:] -= work[..., k, None] * top[:, None]
        work[:, k, k:] = top
    solutions = work[each[:, None], order.argsort(), n:] * columns.mT
    return solutions, pivots / rows[..., 0] / columns[:, 0]


def solve(a, b):
    return _eliminated(a, b)[0]


def slogdet(a):
    if np.tril(a, -1).any() and np.triu(a, 1).any():
        factors = _eliminated(a, a[..., :0])[1]
    else:
        factors = extended(a).diagonal(0, 1, 2)
    return (factors / np.abs(factors)).prod(axis=1), np.log(np.abs(factors)).sum(axis=1)


def substitute(lower, b):
    lower, x = extended(lower), extended(b)
    for i in range(lower.shape[-1]):
        x[:, i] = (x[:, i] - (lower[:, i, :i, None] * x[:, :i]).sum(axis=1)) / lower[:, i, i, None]
    return x


def lu_without_pivoting(a):
    work = extended(a)
    for k in range(a.shape[-1]):
        work[:, k + 1 :, k] /= work[:, k, k, None]
        work[:, k + 1 :, k + 1 :] -= work[:, k + 1 :, k, None] * work[:, None, k, k + 1 :]
    return work


def cholesky(a):
    factors = lu_without_pivoting(a)
    roots = np.sqrt(factors.diagonal(0, 1, 2).real)[:, None]
    return (np.tril(factors, -1) + np.eye(a.shape[-1])) * roots


def qr(a):
    """The economic factors, with LAPACK's signs."""
    r, (m, n) = extended(a), a.shape[-2:]
    q = np.tile(np.eye(m, dtype=r.dtype), (len(a), 1, 1))
    for k in range(min(m - np.isrealobj(a), n)):
        x = r[:, k:, k, None]
        beta = -np.copysign(np.sqrt((np.abs(x) ** 2).sum(axis=1)), x[:, 0].real)
        v, tau = x / (x[:, 0] - beta)[:, None], ((beta - x[:, 0]) / beta)[:, None]
        v[:, 0] = 1
        r[:, k:] -= tau.conj() * v * (v.conj().mT @ r[:, k:])
        q[:, :, k:] -= (q[:, :, k:] @ v) * tau * v.conj().mT
    return q[..., :n], np.triu(r[:, :n])


def pinv(a):
    """Of matrices with full rank."""
    if a.shape[-2] < a.shape[-1]:
        return pinv(a.mT).mT
    q, r = qr(a)
    return substitute(r[:, ::-1, ::-1], q.conj().mT[:, ::-1])[:, ::-1]


def singular_values(a):
    """By the one-sided Jacobi method, which finds even the small ones of a graded matrix."""
    rows = extended(a if a.shape[-2] <= a.shape[-1] else a.mT)
    for _ in range(10):
        for p, q in zip(*np.triu_indices(rows.shape[1], 1), strict=True):
            x, y = rows[:, p].copy(), rows[:, q].copy()
            cross, gap = (
                (x.conj() * y).sum(axis=1),
                (np.abs(y) ** 2 - np.abs(x) ** 2).sum(axis=1) / 2,
            )
            slope = cross / (gap + np.copysign(np.hypot(gap, np.abs(cross)), gap) + (cross == 0))
            cosine = 1 / np.hypot(1, np.abs(slope))[:, None]
            sine = cosine * slope[:, None]
            rows[:, p], rows[:, q] = cosine * x - sine.conj() * y, sine * x + cosine * y
    return -np.sort(-np.sqrt((np.abs(rows) ** 2).sum(axis=2)))


def eigenvalues(a):
    """By Jacobi's method, which finds even the small ones of a graded matrix."""
    work, n = extended(a), a.shape[-1]
    for _ in range(10):
        for p, q in zip(*np.triu_indices(n, 1), strict=True):
            size, gap = np.abs(work[:, p, q]), (work[:, q, q] - work[:, p, p]).real / 2
            is_done = size < np.finfo(np.longdouble).tiny ** 0.4
            size = np.where(is_done, 1, size)
            tangent = np.where(is_done, 0, size / (gap + np.copysign(np.hypot(gap, size), gap)))
            cosine = 1 / np.hypot(1, tangent)[:, None]
            sine = cosine * (tangent * work[:, p, q] / size)[:, None]
            for view, turn in ((work, sine), (work.mT, sine.conj())):
                x, y = view[:, p].copy(), view[:, q].copy()
                view[:, p], view[:, q] = cosine * x - turn * y, turn.conj() * x + cosine * y
            work[:, p, q] = work[:, q, p] = 0
    return np.sort(work.diagonal(0, 1, 2).real)
