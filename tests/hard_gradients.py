"""Losses through each op on hard matrices, and their gradients by differences in 250 digits."""

import functools
from typing import NamedTuple

import mpmath
import numpy as np
import scipy.linalg

COUNT = 6  # Matrices in a family.
LOW_RANK = 2
SQUARE, TALL, WIDE = (4, 4), (5, 3), (3, 5)
FULL_RANK = ("ill conditioned", "graded rows", "graded columns", "tiny", "huge", "vandermonde")
PIVOTS = np.arange(4, dtype=np.int32)


def adjoint(a):
    if hasattr(a, "conj"):
        return a.mT.conj()
    import tensorflow as tf

    return tf.linalg.adjoint(a)


class Case(NamedTuple):
    op: str
    # Of a library with SciPy's signatures, a, b and a row of weights for a basis's leading columns.
    # No sign or phase may change it.
    function: object
    shape: tuple = SQUARE
    structure: str = "general"
    takes_low_rank: bool = False
    has_b: bool = False

    @property
    def families(self):
        return FULL_RANK + ("low rank", "zero rows") * self.takes_low_rank


def _hermitian(a):
    return (a + adjoint(a)) / 2


def _weighted(left, weights, right):
    count = weights.shape[-1]
    return (left[..., :count] * weights) @ right[..., :count, :]


def _eigenvectors(m, a, b, w):
    vectors = m.eigh(-_hermitian(a))[1]
    return _weighted(vectors, w, adjoint(vectors))


def _singular_vectors(m, a, b, w):
    u, _, vh = m.svd(a, full_matrices=False)
    return _weighted(u, w, vh)


def _left_vectors(m, a, b, w):
    u = m.svd(a, full_matrices=False)[0]
    return _weighted(u, w, adjoint(u))


def _orthogonal_factor(m, a, b, w):
    q = m.qr(a, mode="economic")[0]
    return _weighted(q, w, adjoint(q))


def _both_factors(m, a, b, w):
    q, r = m.qr(a, mode="economic")
    return _weighted(q, w, r)


def _solving(op, function, shape=SQUARE, structure="general", takes_low_rank=False):
    return Case(op, lambda m, a, b, w: function(m, a, b), shape, structure, takes_low_rank, True)


def _of_one(op, function, *details):
    return Case(op, lambda m, a, b, w: function(m, a), *details)


CASES = {
    "matmul": _solving("matmul", lambda m, a, b: m.matmul(a, b)),
    "solve_triangular": _solving(
        "solve_triangular", lambda m, a, b: m.solve_triangular(a, b, lower=True), SQUARE, "lower"
    ),
    "cholesky": _of_one(
        "cholesky", lambda m, a: m.cholesky(_hermitian(a), lower=True), SQUARE, "definite"
    ),
    "cho_factor": _of_one(
        "cho_factor", lambda m, a: m.cho_factor(_hermitian(a), lower=True)[0], SQUARE, "definite"
    ),
    "cho_solve": _solving("cho_solve", lambda m, a, b: m.cho_solve((a, True), b), SQUARE, "factor"),
    "lu_factor": _of_one("lu_factor", lambda m, a: m.lu_factor(a)[0], SQUARE, "pivoted"),
    "lu_solve": _solving("lu_solve", lambda m, a, b: m.lu_solve((a, PIVOTS), b), SQUARE, "lu"),
    "lu": _of_one("lu", lambda m, a: m.lu(a)[1] + m.lu(a)[2], SQUARE, "pivoted"),
    "solve": _solving("solve", lambda m, a, b: m.solve(a, b)),
    "inv": _of_one("inv", lambda m, a: m.inv(a)),
    "det": _of_one("det", lambda m, a: m.det(a)[..., None, None], (3, 3), "general", True),
    "slogdet": _of_one("slogdet", lambda m, a: m.slogdet(a)[1][..., None, None]),
    "eigh": Case("eigh", _eigenvectors, SQUARE, "definite", True),
    "eigvalsh": Case(
        "eigvalsh",
        lambda m, a, b, w: m.eigvalsh(-_hermitian(a))[..., None, : w.shape[-1]],
        SQUARE,
        "definite",
        True,
    ),
    "qr, Q": Case("qr", _orthogonal_factor, TALL),
    "qr, both": Case("qr", _both_factors, TALL),
    "svd, square": Case("svd", _singular_vectors, (3, 3), "general", True),
    "svd, tall": Case("svd", _singular_vectors, TALL, "general", True),
    "svd, U of wide": Case("svd", _left_vectors, WIDE, "general", True),
    "svdvals": Case(
        "svdvals", lambda m, a, b, w: m.svdvals(a)[..., None, : w.shape[-1]], TALL, "general", True
    ),
    **{
        f"lstsq, {name}": _solving(
            "lstsq", lambda m, a, b: m.lstsq(a, b, cond=m.cutoff)[0], shape, "general", True
        )
        for name, shape in {"tall": TALL, "wide": WIDE}.items()
    },
    **{
        f"pinv, {name}": _of_one(
            "pinv", lambda m, a: m.pinv(a, rtol=m.cutoff), shape, "general", True
        )
        for name, shape in {"tall": TALL, "wide": WIDE, "square": (3, 3)}.items()
    },
}


def cutoff_for(dtype):
    """Below every singular value of a family with full rank, and above the noise in the others."""
    return 30 * float(np.finfo(dtype).eps)


def _noise(random, shape, dtype):
    values = random.standard_normal((2, *shape))
    return values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]


def _matrices(family, shape, dtype, random, power):
    """The condition number and the scale are raised to that power."""
    (m, n), limits, rank = shape, np.finfo(dtype), min(shape)
    a = _noise(random, (COUNT, m, n), dtype)
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    benign = (u * np.linspace(2, 1, rank)) @ vh
    grades = lambda count, share: float(limits.eps) ** np.linspace(0, share * power, count)
    match family:
        case "ill conditioned":
            return (u * grades(rank, 0.6)) @ vh
        case "graded rows":
            return benign * grades(m, 0.5)[:, None]
        case "graded columns":
            return benign * grades(n, 0.5)
        case "tiny" | "huge":
            return benign * float(limits.tiny) ** (power * (0.33 if family == "tiny" else -0.33))
        case "vandermonde":
            width = float(limits.eps) ** (0.4 * power / (rank - 1))
            points = width * (np.arange(max(shape)) + random.random((COUNT, 1)))[..., None] / 2
            tall = (points * np.sign(a[:, :1, :1])) ** np.arange(rank)
            return tall if m >= n else tall.mT
        case "low rank":
            left, right = (_noise(random, (COUNT, x, LOW_RANK), dtype) for x in shape)
            return np.round(3 * left) @ np.round(3 * right).mT
        case "zero rows":
            return a * (np.arange(m) < LOW_RANK)[:, None]


def _structured(case, family, dtype, random):
    is_squared = case.structure in ("definite", "factor")
    a = _matrices(family, case.shape, dtype, random, 0.5 if is_squared else 1)
    if is_squared:
        a = _hermitian(a @ adjoint(a))
        return np.linalg.cholesky(a) if case.structure == "factor" else a
    if case.structure == "lower":
        return np.linalg.qr(a.mT).R.mT
    if case.structure == "pivoted":
        a = a * random.uniform(1, 2, (COUNT, len(PIVOTS), 1))  # No two pivots may tie.
        return scipy.linalg.lu(a.astype(dtype))[0].mT @ a
    return scipy.linalg.lu_factor(a)[0] if case.structure == "lu" else a


def _to_mp(a):
    return mpmath.matrix(a.tolist())


def _from_mp(matrix):
    return np.array(matrix.tolist(), object)


class Precise:
    """SciPy's functions, for one matrix of mpmath's numbers."""

    def __init__(self, cutoff):
        self.cutoff = cutoff

    matmul = staticmethod(np.dot)

    def inv(self, a):
        return _from_mp(mpmath.inverse(_to_mp(a)))

    def solve(self, a, b):
        return self.inv(a) @ b

    def solve_triangular(self, a, b, lower):
        return self.solve(np.tril(a), b)

    def cholesky(self, a, lower):
        return _from_mp(mpmath.cholesky(_to_mp(a), tol=0))

    def cho_factor(self, a, lower):
        return self.cholesky(a, lower), lower

    def cho_solve(self, pair, b):
        return self.solve(np.tril(pair[0]) @ adjoint(np.tril(pair[0])), b)

    def lu_factor(self, a):
        a = a.copy()
        for k in range(len(a)):
            a[k + 1 :, k] /= a[k, k]
            a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
        return a, PIVOTS

    def lu(self, a):
        factors = self.lu_factor(a)[0]
        return None, np.tril(factors, -1) + np.eye(len(a), dtype=int), np.triu(factors)

    def lu_solve(self, pair, b):
        return self.solve((np.tril(pair[0], -1) + np.eye(len(b), dtype=int)) @ np.triu(pair[0]), b)

    def det(self, a):
        if len(a) == 1:
            return np.array(a[0, 0])
        minors = (self.det(np.delete(a[1:], j, axis=1))[()] for j in range(len(a)))
        return np.array(sum((-1) ** j * a[0, j] * minor for j, minor in enumerate(minors)))

    def slogdet(self, a):
        return None, np.array(mpmath.log(abs(self.det(a)[()])))

    def eigh(self, a):
        values, vectors = mpmath.eigh(_to_mp(a))
        return _from_mp(values)[:, 0], _from_mp(vectors)

    def eigvalsh(self, a):
        return self.eigh(a)[0]

    def qr(self, a, mode):
        r = adjoint(self.cholesky(adjoint(a) @ a, True))
        return a @ self.inv(r), r

    def svd(self, a, full_matrices):
        u, values, vh = map(_from_mp, mpmath.svd(_to_mp(a), full_matrices=False))
        return u, values[:, 0], vh

    def svdvals(self, a):
        return self.svd(a, False)[1]

    def pinv(self, a, rtol):
        u, values, vh = self.svd(a, False)
        kept = values > rtol * values[0]
        return (adjoint(vh[kept]) / values[kept]) @ adjoint(u[:, kept])

    def lstsq(self, a, b, cond):
        return [self.pinv(a, cond) @ b]


class Trial(NamedTuple):
    operands: list  # a and b.
    weights: np.ndarray
    direction: np.ndarray  # The loss is the real part of its inner product with the function.
    gradients: list  # Of those operands that are used.


@functools.cache
def trial(name, family, dtype):
    case, random = CASES[name], np.random.default_rng(0)
    a = _structured(case, family, dtype, random).astype(dtype)
    b = _noise(random, (COUNT, case.shape[0], 2), dtype)
    b[::2] = (a / abs(a).max() @ _noise(random, (COUNT, case.shape[1], 2), dtype))[
        ::2
    ]  # No residual.
    count = min(case.shape) if family in FULL_RANK else LOW_RANK
    operands, weights = [a, b.astype(dtype)], (1 + np.arange(count)[None]).astype(dtype)
    precise, exact = Precise(cutoff_for(dtype)), np.vectorize(mpmath.mpmathify, [object])
    function = lambda pair: case.function(precise, *pair, exact(weights))
    gradients = [np.zeros(x.shape, complex) for x in operands[: 1 + case.has_b]]
    with mpmath.workdps(250):
        direction = None
        for member in range(COUNT):
            pair = [exact(x[member].astype(np.promote_types(dtype, float))) for x in operands]
            value = function(pair)
            if direction is None:
                direction = _noise(random, value.shape, dtype).astype(dtype)
            for x, gradient in zip(pair, gradients, strict=False):
                step = abs(x[x != 0]).min() * mpmath.mpf(10) ** -50
                for place in np.ndindex(x.shape):
                    for unit in (1, 1j) if np.dtype(dtype).kind == "c" else (1,):
                        entry, x[place] = x[place], x[place] + step * unit
                        change = ((function(pair) - value) * exact(direction.conj())).sum()
                        gradient[member][place] += unit * float(mpmath.re(change) / step)
                        x[place] = entry
    return Trial(operands, weights, direction, gradients)


def error_of(found, trial):
    """The worst in the family, relative to each gradient's largest entry. NaN is infinite."""
    limits, worst = np.finfo(trial.direction.dtype), 0.0
    for ours, exact in zip(found, trial.gradients, strict=True):
        sizes = abs(exact).max(axis=(1, 2))
        fits = (sizes > float(limits.tiny / limits.eps)) & (sizes < float(limits.max) / 16)
        with np.errstate(all="ignore"):
            errors = abs(np.asarray(ours) - exact).max(axis=(1, 2)) / sizes
        worst = max(worst, np.nan_to_num(errors[fits], nan=np.inf, posinf=np.inf).max(initial=0))
    return worst
