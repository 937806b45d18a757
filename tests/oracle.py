"""The contract of each op, written apart from the ops: inputs, flags and LAPACK's test ratios."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg


def gaussian(random, shape, dtype):
    values = random.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.standard_normal(shape)
    return values.astype(dtype)


def h(a):
    return a.conj().mT


def conditioned(random, stack, n, dtype, condition=10, scale=1, hermitian=False):
    """Singular values from `scale` down to `scale / condition`."""
    wide = np.promote_types(dtype, np.float64)
    left, right = (np.linalg.qr(gaussian(random, (*stack, n, n), wide))[0] for _ in range(2))
    a = (left * np.geomspace(scale, scale / condition, n)) @ h(left if hermitian else right)
    return ((a + h(a)) / 2 if hermitian else a).astype(dtype)


def with_noise_opposite(a, lower):
    """Whatever must be ignored is made to matter if it is not."""
    kept = np.tri(a.shape[-1], dtype=bool)
    return np.where(kept if lower else kept.T, a, 1000 * np.abs(a).max()).astype(a.dtype)


def wide(a):
    return np.asarray(a).astype(np.clongdouble if a.shape[-1:] < (20,) else np.complex128)


def norm(a):
    return np.abs(wide(a)).sum(axis=-2).max(axis=-1)


def ratio(residual, scale, n, dtype):
    return float(np.max(norm(residual) / scale) / (n * np.finfo(dtype).eps))


def solution_ratio(a, x, b):
    x, b = (x[..., None], b[:, None]) if b.ndim == 1 else (x, b)
    return ratio(wide(a) @ wide(x) - b, norm(a) * norm(x), a.shape[-1], x.dtype)


def skew(basis):
    m, n = basis.shape[-2:]
    return ratio(h(wide(basis)) @ wide(basis) - np.eye(n), 1, m, basis.dtype)


def assert_sign_rule(vectors):
    sizes = np.abs(vectors)
    rows = (sizes >= 0.37 * sizes.max(axis=-2, keepdims=True)).argmax(axis=-2, keepdims=True)
    leaders = np.take_along_axis(vectors, rows, axis=-2)
    assert (leaders.real > 0).all() and not leaders.imag.any()


def turned(a, trans):
    return {0: a, "N": a, 1: a.mT, "T": a.mT, 2: h(a), "C": h(a)}[trans]


class Example(NamedTuple):
    args: tuple
    ratio: Any  # From the result to its test ratio.


def solve_triangular(make, b, trans=0, lower=False, unit_diagonal=False, **_):
    # The factor of a pivoted LU is no worse conditioned than the matrix, unlike its own triangle.
    _, unit, upper = scipy.linalg.lu(make(), p_indices=True)
    a = (unit.mT if unit_diagonal else upper).astype(b.dtype)
    a = a.mT if lower else a
    given = with_noise_opposite(a + 3 * unit_diagonal * np.eye(a.shape[-1], dtype=a.dtype), lower)
    return Example((given, b), lambda x: solution_ratio(turned(a, trans), x, b))


def matmul(make, b):
    a = make()
    columns = (lambda x: x[..., None]) if b.ndim == 1 else (lambda x: x)

    def judge(c):
        exact = wide(a) @ wide(columns(b))
        return ratio(columns(c) - exact, norm(a) * norm(columns(b)), 1, c.dtype) * 30 / 16

    return Example((a, b), judge)


def cholesky(make, b, lower=False, **_):
    a = make(hermitian=True)

    def judge(factor):
        factor = wide(factor if lower else h(factor))
        assert not np.triu(factor, 1).any()
        return ratio(factor @ h(factor) - a, norm(a), a.shape[-1], a.dtype)

    return Example((with_noise_opposite(a, lower),), judge)


def cho_factor(make, b, lower=False, **_):
    args, judge = cholesky(make, b, lower)
    return Example(args, lambda result: judge(result[0]) if np.all(result[1] == lower) else np.inf)


def cho_solve(make, b, lower=False, **_):
    a = make(hermitian=True)
    factor = with_noise_opposite(np.linalg.cholesky(a, upper=not lower), lower)
    return Example(((factor, lower), b), lambda x: solution_ratio(a, x, b))


def lu_factor(make, b, extra_rows=0, **_):
    a = make()
    a = np.concatenate([a, a[..., :extra_rows, ::-1]], axis=-2) if extra_rows > 0 else a
    a = a[..., : max(a.shape[-2] + extra_rows, 1), :] if extra_rows < 0 else a
    rank = min(a.shape[-2:])

    def judge(result):
        factors, pivots = wide(result[0]), result[1]
        lower = np.tril(factors[..., :rank], -1) + np.eye(a.shape[-2], rank)
        assert np.abs(lower).max() <= 1.5
        exchanged = a.copy()
        for index in np.ndindex(a.shape[:-2]):
            for row, other in enumerate(pivots[index]):
                exchanged[index][[row, other]] = exchanged[index][[other, row]]
        product = lower @ np.triu(factors[..., :rank, :])
        return ratio(product - exchanged, norm(a), max(a.shape[-2:]), a.dtype)

    return Example((a,), judge)


def lu(make, b, permute_l=False, p_indices=False, extra_rows=0, **_):
    (a,), _ = lu_factor(make, b, extra_rows)
    # The extra rows repeat others, and would tie with them as pivots.
    a = (a * np.linspace(1, 1.2, a.shape[-2])[:, None]).astype(a.dtype)

    def judge(result):
        *first, lower, upper = result
        assert not np.tril(upper, -1).any() and np.abs(lower).max() <= 1.5
        if not permute_l:
            assert (np.triu(lower) == np.eye(*lower.shape[-2:])).all()
            p = np.eye(a.shape[-2])[first[0]] if p_indices else first[0]
            assert set(p.flat) <= {0, 1} and (p @ p.mT == np.eye(a.shape[-2])).all()
            lower = p @ lower
        return ratio(wide(lower) @ wide(upper) - a, norm(a), max(a.shape[-2:]), a.dtype)

    return Example((a,), judge)


def lu_solve(make, b, trans=0, **_):
    a = make()
    factors = tuple(scipy.linalg.lu_factor(a))
    return Example((factors, b), lambda x: solution_ratio(turned(a, trans), x, b))


def _structured(make, assume_a, lower):
    if assume_a in (None, "gen"):
        return (a := make()), a
    a = make(hermitian=True)
    if assume_a == "sym" and a.dtype.kind == "c":
        a = (a.real * (1 + 2j)).astype(a.dtype)
    a = a if assume_a == "pos" else -a
    return a, with_noise_opposite(a, lower)


def solve(make, b, assume_a=None, lower=False, transposed=False, **_):
    a, given = _structured(make, assume_a, lower)
    return Example((given, b), lambda x: solution_ratio(a.mT if transposed else a, x, b))


def inv(make, b, assume_a=None, lower=False, **_):
    a, given = _structured(make, assume_a, lower)
    n = a.shape[-1]

    def judge(x):
        sides = wide(a) @ wide(x), wide(x) @ wide(a)
        return min(ratio(side - np.eye(n), norm(a) * norm(x), n, a.dtype) for side in sides)

    return Example((given,), judge)


def _determinant_judge(a):
    """A determinant moves by the condition number times the backward error."""
    exact = np.linalg.slogdet(a.astype(np.complex128))
    allowed = a.shape[-1] * np.linalg.cond(a.astype(np.complex128)) + np.abs(exact.logabsdet)

    def judge(sign, logarithm):
        error = np.abs(logarithm - exact.logabsdet) + np.abs(sign - exact.sign)
        return float(np.max(error / allowed) / np.finfo(a.dtype).eps)

    return judge


def det(make, b, **_):
    a = make()
    # Scaled so that the determinant is near 1 whatever the size.
    a = (a / np.exp(np.linalg.slogdet(a).logabsdet / a.shape[-1])[..., None, None]).astype(a.dtype)
    judge = _determinant_judge(a)
    return Example((a,), lambda d: judge(d / np.abs(d), np.log(np.abs(d))))


def slogdet(make, b):
    a = make()
    judge = _determinant_judge(a)
    return Example((a,), lambda result: judge(result.sign, result.logabsdet))


def eigh(make, b, lower=True, eigvals_only=False, **_):
    a = make(hermitian=True)
    n = a.shape[-1]
    a = a - (np.abs(a).max() / 2 * np.eye(n)).astype(a.dtype)

    def judge(result):
        if eigvals_only:
            exact = np.linalg.eigvalsh(a.astype(np.complex128))
            return ratio((result - exact)[..., None], norm(a), n, a.dtype)
        values, vectors = result[0], wide(result[1])
        assert (np.diff(values) >= 0).all()
        assert_sign_rule(vectors)
        residual = wide(a) @ vectors - vectors * values[..., None, :]
        return max(ratio(residual, norm(a), n, a.dtype), skew(result[1]))

    return Example((with_noise_opposite(a, lower),), judge)


def eigvalsh(make, b, lower=True, **_):
    return eigh(make, b, lower, eigvals_only=True)


def _oblong(make, extra_cols):
    a = make()
    if extra_cols > 0:
        return np.concatenate([a, make()[..., :extra_cols]], axis=-1)
    return a[..., : max(a.shape[-1] + extra_cols, 1)]


def _double(a):
    return a.astype(np.promote_types(a.dtype, "d"))


def q_of(packed, taus):
    """The product of LAPACK's reflections."""
    m, rank = packed.shape[-2], taus.shape[-1]
    vectors, q = np.tril(wide(packed)[..., :rank], -1) + np.eye(m, rank), np.eye(m, rank)
    for k in reversed(range(rank)):
        v = vectors[..., k, None]
        q = q - taus[..., k, None, None] * v * (h(v) @ q)
    return q.astype(np.result_type(packed, 1j))


def qr(make, b, mode="full", pivoting=False, extra_cols=0, **_):
    a = _oblong(make, extra_cols)
    (m, n), eps = a.shape[-2:], np.finfo(a.dtype).eps

    def judge(result):
        result = list(result) if isinstance(result, tuple | list) else [result]
        given = np.take_along_axis(a, result.pop()[..., None, :], axis=-1) if pivoting else a
        r = wide(result[-1])
        leading = r.diagonal(0, -2, -1)
        assert not np.tril(r, -1).any() and not leading.imag.any()
        assert not pivoting or (np.diff(abs(leading)) <= eps**0.5 * abs(leading[..., :-1])).all()
        if (np.linalg.cond(_double(a)) < 100).all():
            lapacks = np.linalg.qr(_double(given), "r").diagonal(0, -2, -1)
            assert (np.sign(leading.real) == np.sign(lapacks.real)).all()
        if mode == "r":
            gram = h(r) @ r - h(wide(given)) @ wide(given)
            return ratio(gram, norm(a) * norm(h(a)), max(m, n), a.dtype)
        q = q_of(*result[0]) if mode == "raw" else result[0]
        return max(ratio(wide(q) @ r - given, norm(a), max(m, n), a.dtype), skew(q))

    return Example((a,), judge)


def _values_ratio(values, a):
    exact = np.linalg.svdvals(_double(a))
    assert (np.diff(values) <= 0).all() and (values >= 0).all()
    return float(np.max(np.abs(values - exact) / exact[..., :1]) / np.finfo(a.dtype).eps / 3)


def svd(make, b, compute_uv=True, extra_cols=0, **_):
    a = _oblong(make, extra_cols)

    def judge(result):
        if not compute_uv:
            return _values_ratio(result, a)
        (u, values, vh), rank = result, min(a.shape[-2:])
        assert_sign_rule(u)
        residual = wide(u[..., :rank]) * values[..., None, :] @ wide(vh[..., :rank, :]) - a
        backward = ratio(residual, norm(a), max(a.shape[-2:]), a.dtype)
        return max(backward, skew(u), skew(vh.mT), _values_ratio(values, a))

    return Example((a,), judge)


def svdvals(make, b, extra_cols=0, **_):
    return svd(make, b, False, extra_cols)


def lstsq(make, b, extra_cols=0, **_):
    a = _oblong(make, extra_cols)
    (m, n), sides = a.shape[-2:], b if b.ndim > 1 else b[:, None]

    def judge(result):
        x, residues, rank, values = result
        x = wide(x if b.ndim > 1 else x[..., None])
        misfit, reach = sides - wide(a) @ x, norm(a) * norm(x) + norm(sides)
        assert np.all(rank == min(m, n)) and bool(np.size(residues)) == (m > n)
        errors = [_values_ratio(values, a)]
        if m > n:
            squares = (abs(misfit) ** 2).sum(axis=-2)
            drift = (squares - np.reshape(residues, squares.shape))[..., None, :]
            errors += [ratio(drift, reach**2, m, a.dtype)]
            return max(*errors, ratio(h(wide(a)) @ misfit, norm(h(a)) * reach, m, a.dtype))
        # The solution of least norm lies in the span of the rows.
        basis = np.linalg.qr(h(_double(a)))[0]
        stray = ratio(x - basis @ (h(basis) @ x), norm(x) * np.linalg.cond(_double(a)), n, a.dtype)
        return max(*errors, ratio(misfit, reach, n, a.dtype), stray)

    return Example((a, b), judge)


def pinv(make, b, return_rank=False, extra_cols=0, **_):
    a = _oblong(make, extra_cols)
    exact, condition = np.linalg.pinv(_double(a), 0), np.linalg.cond(_double(a))

    def judge(result):
        assert not return_rank or np.all(result[1] == min(a.shape[-2:]))
        error = (result[0] if return_rank else result) - exact
        return ratio(error, norm(exact) * condition, max(a.shape[-2:]), a.dtype)

    return Example((a,), judge)


def _assert_conjugate_pairs(values):
    is_first = values.imag > 0
    assert (values[..., 1:][is_first[..., :-1]] == values[is_first].conj()).all()
    assert is_first.sum() == (values.imag < 0).sum()


def eigenvalue_ratio(values, a):
    """Each is exact for a matrix that near, and their sum shows that none is repeated in error."""
    n, shifted = a.shape[-1], _double(a)[..., None, :, :]
    some = values[..., :: n // 4 + 1, None, None]
    distances = np.linalg.svdvals(shifted - some * np.eye(n))[..., -1:]
    drift = wide(values).sum(-1) - np.trace(wide(a), 0, -2, -1)
    return max(ratio(x, norm(a), n, a.dtype) for x in (distances, drift[..., None, None]))


def eig(make, b, right=True, **_):
    a = make()
    n = a.shape[-1]

    def judge(result):
        values = result[0] if right else result
        if a.dtype.kind == "f":
            _assert_conjugate_pairs(values)
        if not right:
            return eigenvalue_ratio(values, a)
        assert_sign_rule(vectors := wide(result[1]))
        residual = wide(a) @ vectors - vectors * values[..., None, :]
        excess = np.linalg.norm(vectors, axis=-2, keepdims=True) - 1
        return max(ratio(residual, norm(a), n, a.dtype), ratio(excess, 1, n, a.dtype))

    return Example((a,), judge)


def eigvals(make, b, **_):
    return eig(make, b, right=False)


def schur_ratio(t, z, a):
    below = t.diagonal(-1, -2, -1) != 0
    assert not np.tril(t, -2).any() and not (below[..., 1:] & below[..., :-1]).any()
    assert t.dtype.kind == "f" or not below.any()
    # A block has equal diagonal entries, and complex eigenvalues.
    assert not np.diff(t.diagonal(0, -2, -1))[below].any()
    assert (np.sign(t.diagonal(-1, -2, -1)) == -np.sign(t.diagonal(1, -2, -1)))[below].all()
    return max(ratio(wide(z) @ wide(t) @ h(wide(z)) - a, norm(a), a.shape[-1], t.dtype), skew(z))


def schur(make, b, **_):
    a = make()
    return Example((a,), lambda result: schur_ratio(*result, a))


def expm(make, b):
    a = make()
    exact = term = np.eye(a.shape[-1])
    for k in range(1, 25):
        exact = exact + (term := wide(a) @ term / k)
    return Example((a,), lambda x: ratio(x - exact, norm(exact), a.shape[-1], a.dtype))


def einsum(make, b):
    """Three operands, so that there is an order to choose."""
    a, other = make(), make()
    subscripts = "...ij,...jk,k->...i" if b.ndim == 1 else "...ij,...jk,...kl->...il"

    def judge(result):
        exact, bound = (
            np.einsum(subscripts, *map(f, (a, other, b)), optimize=True) for f in (wide, abs)
        )
        return float(np.max(abs(result - exact) / bound) / np.finfo(a.dtype).eps)

    return Example((subscripts, a, other, b), judge)


def _grid(**choices):
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


BOTH = [False, True]
_STRUCTURES = [{}, {"assume_a": "gen"}, *_grid(assume_a=["pos", "sym", "her"], lower=BOTH)]
_UNCHECKED = {"check_finite": False}
FLAGS = {
    "solve_triangular": [
        *_grid(trans=[0, "T", 2], lower=BOTH, unit_diagonal=BOTH),
        {"lower": True, **_UNCHECKED},
    ],
    "matmul": [{}],
    "cholesky": _grid(lower=BOTH, check_finite=BOTH),
    "cho_factor": _grid(lower=BOTH),
    "cho_solve": _grid(lower=BOTH, check_finite=BOTH),
    "lu_factor": [_UNCHECKED, *_grid(extra_rows=[0, 2, -2])],
    "lu_solve": _grid(trans=[0, 1, 2]),
    "lu": [
        {},
        *_grid(permute_l=BOTH, extra_rows=[2, -2]),
        *_grid(p_indices=[True], extra_rows=[0, 2]),
    ],
    "solve": [*_STRUCTURES, _UNCHECKED, *(flags | {"transposed": True} for flags in _STRUCTURES)],
    "inv": [*_STRUCTURES, _UNCHECKED],
    "det": _grid(check_finite=BOTH),
    "slogdet": [{}],
    "eigh": _grid(lower=BOTH, eigvals_only=BOTH),
    "eigvalsh": _grid(lower=BOTH),
    "qr": [
        *_grid(mode=["full", "economic", "r"], extra_cols=[-2, 3]),
        _UNCHECKED,
        *_grid(mode=["raw"], extra_cols=[-2, 3]),
        *_grid(mode=["raw", "r"], pivoting=[True]),
        *_grid(mode=["full", "economic"], pivoting=[True], extra_cols=[3, -2]),
    ],
    "svd": [_UNCHECKED, {"compute_uv": False}, *_grid(full_matrices=BOTH, extra_cols=[-2, 3])],
    "svdvals": _grid(extra_cols=[0, -2, 3]),
    "lstsq": [_UNCHECKED, *_grid(extra_cols=[3, -2]), {"extra_cols": -1, "cond": 1e-9}],
    "pinv": [*_grid(return_rank=BOTH, extra_cols=[0, 3, -2]), {"atol": 0.0, "rtol": 1e-9}],
    "eig": [{}, _UNCHECKED, {"right": False}],
    "eigvals": _grid(check_finite=BOTH),
    "schur": [{}, _UNCHECKED, {"output": "complex"}],
    "expm": [{}],
    "einsum": [{}],
}


def example(name, flags, random, stack, n, b_shape, dtype, **spectrum):
    """The arguments, the keywords and the judge of one call."""
    flags = {k: v for k, v in flags.items() if k != "transposed" or np.dtype(dtype).kind == "f"}

    def make(hermitian=False):
        return conditioned(random, stack, n, dtype, hermitian=hermitian, **spectrum)

    args, judge = globals()[name](make, gaussian(random, b_shape, dtype), **flags)
    only_for_the_example = ("extra_rows", "extra_cols", *["lower"] * (name == "cho_solve"))
    return args, {k: v for k, v in flags.items() if k not in only_for_the_example}, judge


def _by_columns(factor):
    return np.ascontiguousarray(factor.mT).mT


@functools.wraps(scipy.linalg.cholesky)
def _cholesky(*args, **kwargs):
    return _by_columns(scipy.linalg.cholesky(*args, **kwargs))


@functools.wraps(scipy.linalg.cho_factor)
def _cho_factor(a, *args, **kwargs):
    factor, lower = scipy.linalg.cho_factor(np.asarray(a), *args, **kwargs)
    return _by_columns(factor), bool(lower) if factor.ndim == 2 else lower


def _qrs(stack, flags):
    results = scipy.linalg.qr(stack, **flags)
    return [results] if isinstance(results, np.ndarray) else results


@functools.wraps(scipy.linalg.qr)
def _qr(a, *args, **kwargs):
    """SciPy cannot stack the raw mode's results."""
    if kwargs.get("mode") != "raw" or np.ndim(a) == 2:
        first, *rest = scipy.linalg.qr(a, *args, **kwargs) if np.ndim(a) == 2 else _qrs(a, kwargs)
        if kwargs.get("mode") in ("r", "raw"):
            return (first, *rest) if rest or np.ndim(a) == 2 else first
        return _by_columns(first), *rest
    each = [scipy.linalg.qr(x, *args, **kwargs) for x in a.reshape(-1, *a.shape[-2:])]
    parts = zip(*((*pair, *rest) for pair, *rest in each), strict=True)
    packed, taus, *rest = (np.stack(p).reshape(a.shape[:-2] + p[0].shape) for p in parts)
    return (packed, taus), *rest


@functools.wraps(scipy.linalg.lstsq)
def _lstsq(a, b, *args, **kwargs):
    """SciPy's solution may be a slice of a longer array."""
    dtype = scipy.linalg.lapack.find_best_lapack_type([a, b])[1]
    x, residues, rank, s = scipy.linalg.lstsq(a.astype(dtype), b.astype(dtype), *args, **kwargs)
    residues = residues.real.copy()[()] if residues.size else residues
    x = _by_columns(x) if np.ndim(b) > 1 else np.ascontiguousarray(x)
    return x, residues, rank if np.ndim(rank) else int(rank), s


@functools.wraps(scipy.linalg.svd)
def _svd(*args, **kwargs):
    found = scipy.linalg.svd(*args, **kwargs)
    if isinstance(found, np.ndarray):
        return found
    return _by_columns(found[0]), found[1], _by_columns(found[2])


@functools.wraps(scipy.linalg.eig)
def _eig(*args, **kwargs):
    found = scipy.linalg.eig(*args, **kwargs)
    return found if isinstance(found, np.ndarray) else (found[0], *map(_by_columns, found[1:]))


@functools.wraps(scipy.linalg.pinv)
def _pinv(*args, **kwargs):
    found = scipy.linalg.pinv(*args, **kwargs)
    return (_by_columns(found[0]), found[1]) if kwargs.get("return_rank") else _by_columns(found)


@functools.wraps(scipy.linalg.lu)
def _lu(*args, **kwargs):
    """For a matrix of one entry, SciPy's P has another dtype."""
    *first, lower, upper = scipy.linalg.lu(*args, **kwargs)
    return *(p.astype("i") if p.dtype.kind == "i" else p.real for p in first), lower, upper


def reference(name):
    special = {"matmul": np.matmul, "slogdet": np.linalg.slogdet, "qr": _qr, "lstsq": _lstsq}
    special |= {"lu": _lu, "einsum": np.einsum}
    if np.lib.NumpyVersion(scipy.__version__) >= "1.18.0":
        # It changed the layout of these results, and the contract is that of 1.17.
        special |= {"cholesky": _cholesky, "cho_factor": _cho_factor, "svd": _svd, "pinv": _pinv}
        special["eig"] = _eig
    return special.get(name) or getattr(scipy.linalg, name)
