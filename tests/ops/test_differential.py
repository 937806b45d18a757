"""Every candidate against its reference, on hard families, alone and in a stack.

Over a family, its worst forward error may be 10 times the reference's, or n epsilon. It fails where
the reference fails on an exactly singular matrix, and keeps the symmetry that the reference keeps.
"""

import functools
import warnings
from typing import Any, NamedTuple

import families
import numpy as np
import oracle
import precise
import pytest
import scipy.linalg
from support import DTYPES, candidates, general_backends, record_field

from linwise.core.effort import Effort
from linwise.core.problem import map_leaves

NATIVE = ("cpp", "scipy")
BACKENDS = general_backends()


def sizes_for(backend):
    """Unrolled lanes, looped lanes and blocks. XLA compiles for each size, so it gets one."""
    return (3, 11, 35) if backend in NATIVE else (5,) if backend == "tf_xla" else (3, 11)


def each_candidate(backend, name, args, kwargs):
    effort = Effort.EXHAUSTIVE if backend == "cpp" else Effort.MEASURE
    return candidates(backend, name, *args, effort=effort, **kwargs)


def member(args, index):
    return map_leaves(lambda x: x[index] if isinstance(x, np.ndarray) else x, args)


def one_by_one(function, args, kwargs):
    count = len(args[-1])
    results = [function(*member(args, index), **kwargs) for index in range(count)]
    if isinstance(results[0], tuple):
        return tuple(map(np.array, zip(*results, strict=True)))
    return np.array(results)


def relative(result, exact, axis=None):
    """The worst error, against the largest entry of its matrix or along an axis."""
    axis = tuple(range(1, exact.ndim)) if axis is None else axis
    return float(np.max(np.abs(result - exact) / np.abs(exact).max(axis=axis, keepdims=True)))


class Trial(NamedTuple):
    op: str
    args: tuple
    kwargs: dict
    error: Any  # From a result to its forward error.
    rivals: tuple = ()  # Other functions that our own kernels serve, and so must match.


def _solution(op, args, exact, **kwargs):
    return Trial(op, args, kwargs, lambda x: relative(x, exact))


def _lu_trial(a):
    def error(result):
        exchanged = a.copy()
        for matrix, pivots in zip(exchanged, result[1], strict=True):
            for row, other in enumerate(pivots):
                matrix[[row, other]] = matrix[[other, row]]
        exact = precise.lu_without_pivoting(exchanged)
        lower = np.tril(exact, -1) + np.eye(a.shape[-1])
        below = relative(np.tril(result[0], -1) + np.eye(a.shape[-1]), lower)
        return max(below, relative(np.triu(result[0]), np.triu(exact)))

    return Trial("lu_factor", (a,), {}, error)


def _determinant_trials(a):
    sign, logarithm = precise.slogdet(a)

    def slogdet_error(result):
        drift = np.abs(result[1] - logarithm) / np.maximum(np.abs(logarithm), 1)
        return float(np.max(drift + np.abs(result[0] - sign)))

    yield Trial("slogdet", (a,), {}, slogdet_error)
    if np.abs(logarithm).max() < 600:
        rivals = (np.linalg.det,) * (a.dtype.char in "dD")
        yield Trial("det", (a,), {}, lambda d: relative(d, sign * np.exp(logarithm)), rivals)


def _eigh_trials(a, is_graded):
    exact = precise.eigenvalues(a)
    axis = () if is_graded else None
    yield Trial("eigh", (a,), {"eigvals_only": True}, lambda w: relative(w, exact, axis))
    yield Trial("eigh", (a,), {}, lambda result: relative(result[0], exact, axis))
    yield Trial("eigvalsh", (a,), {}, lambda w: relative(w, exact, axis))


def _oblong_trials(a, b, family):
    """Singular values of a graded matrix are each held to their own size."""
    q, r = precise.qr(a)
    is_graded, has_graded_rows = family.startswith("graded"), family == "graded rows"
    values, inverse, axis = precise.singular_values(a), precise.pinv(a), () if is_graded else None

    def factors_error(result):
        if has_graded_rows:
            # Both sides' forward errors are then so scattered that luck would decide.
            return relative(precise.extended(result[0]) @ result[1], a, -2)
        return max(relative(result[0], q), relative(result[1], r, -2))

    def svd_error(result):
        u, s, vh = map(precise.extended, result)
        return max(relative(s, values, axis), relative(u * s[:, None] @ vh, a))

    # Where a reflection's pivot is zero, rounding decides its sign.
    if np.abs(a).min() > 0:
        yield Trial("qr", (a,), {"mode": "economic"}, factors_error)
    yield Trial("svdvals", (a,), {}, lambda s: relative(s, values, axis))
    yield Trial("svd", (a,), {"full_matrices": False}, svd_error)
    yield _solution("pinv", (a,), inverse)
    yield Trial("lstsq", (a, b), {}, lambda result: relative(result[0], inverse @ b))


@functools.cache
def trials(family, n, dtype, count=families.COUNT, columns=2):
    random = np.random.default_rng([n, families.REGULAR.index(family)])
    a, definite = (
        families.regular(family, random, n, dtype, flag)[:count] for flag in (False, True)
    )
    b = oracle.gaussian(random, (count, n, columns), dtype)
    stored = record_field if family == "record field" else np.ascontiguousarray
    b, identity = stored(b), np.broadcast_to(np.eye(n, dtype=dtype), a.shape)
    root = stored(precise.cholesky(definite).astype(dtype))
    halfway = precise.substitute(root, b)
    factors, pivots = scipy.linalg.lu_factor(a.copy())
    inverse, definite_inverse = precise.solve(a, identity), precise.solve(definite, identity)
    found = [
        _solution("matmul", (a, b), precise.extended(a) @ precise.extended(b)),
        _solution("solve_triangular", (root, b), halfway, lower=True),
        _solution("cho_solve", ((root, True), b), precise.solve(oracle.h(root), halfway)),
        _solution("lu_solve", ((stored(factors), pivots), b), inverse @ b),
        _lu_trial(a),
        *_determinant_trials(a),
    ]
    exact = precise.cholesky(definite)
    found.append(Trial("cholesky", (definite,), {"lower": True}, lambda x: relative(x, exact, -1)))
    for matrix, inverted, flags in (
        (a, inverse, {}),
        (definite, definite_inverse, {}),
        (definite, definite_inverse, {"assume_a": "pos"}),
    ):
        found.append(_solution("solve", (matrix, b), inverted @ b, **flags))
        found.append(_solution("inv", (matrix,), inverted, **flags))
    if np.dtype(dtype).kind == "f":
        found.append(_solution("solve", (a, b), inverse.mT @ b, transposed=True))
    if n == columns and family != "huge":
        found.append(_solution("matmul", (a, a.mT), precise.extended(a) @ precise.extended(a.mT)))
    if n <= 16 or (n <= 48 and family in ("graded columns", "huge")):
        found += _eigh_trials(definite, family.startswith("graded"))
        side = n * 2 // 3
        found += _oblong_trials(stored(a[..., :side]), b, family)
        found += _oblong_trials(stored(a[:, :side]), stored(b[:, :side]), family)
    return found


def compare(backend, trial, n, may_defer):
    """Returns how many candidates it compared."""
    op, args, kwargs, error, rivals = trial
    reference = oracle.reference(op)
    references = [reference, *(rivals if backend in NATIVE else ())]
    if op.startswith("eig"):
        references = [functools.partial(reference, driver="evd")]
    # SciPy misreads a complex field of a record array.
    packed = map_leaves(lambda x: x.copy() if isinstance(x, np.ndarray) else x, args)
    theirs = min(error(one_by_one(function, packed, kwargs)) for function in references)
    roundings = 2 * n if backend.startswith("tf_") and op.startswith("svd") else n  # By Jacobi.
    limit = max(10 * theirs, roundings * np.finfo(np.ravel(args[-1]).dtype).eps)
    stacked = each_candidate(backend, op, args, kwargs)
    alone = each_candidate(backend, op, member(args, 0), kwargs) * (backend != "tf_xla")
    for function in stacked + alone:
        result = (
            function(*args, **kwargs) if function in stacked else one_by_one(function, args, kwargs)
        )
        about = f"{op}{kwargs} on {function.candidate}, n={n}, stacked={function in stacked}"
        assert error(result) <= limit, about
        assert may_defer or function.reruns == 0, f"the reference served {about}"
    return len(stacked)


def may_defer(backend, op, family):
    """A library's primitive shows too little of its work to be trusted with these."""
    if backend.startswith("tf_") and family in ("tiny", "huge"):
        return True  # It would flush subnormal numbers.
    if backend == "tf_eager" and op in ("eigh", "eigvalsh", "svd", "svdvals", "lstsq", "pinv"):
        return family.startswith("graded")
    if op in ("lstsq", "pinv"):
        return backend not in (*NATIVE, "numpy") and family.startswith("graded")
    is_factorisation = op in ("det", "slogdet", "lu_factor")
    return backend not in NATIVE and is_factorisation and family != "record field"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("family", families.REGULAR)
def test_forward_error(family, dtype, backend):
    if backend == "tf_xla" and dtype != np.float32:
        pytest.skip("each dtype would cost more compilations")
    compared = sum(
        compare(backend, trial, n, may_defer(backend, trial.op, family))
        for n in sizes_for(backend)
        for trial in trials(family, n, dtype)
    )
    assert compared


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("family", ["graded rows", "huge"])
@pytest.mark.parametrize(("n", "count"), [(2, families.COUNT), (4, families.COUNT), (150, 2)])
def test_forward_error_with_square_right_hand_sides(n, count, family, dtype):
    """Closed forms and the unrolled products, and at 150 threads that work on strips."""
    for trial in trials(family, n, dtype, count, columns=n):
        assert compare("cpp", trial, n, may_defer=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [2, 3])
def test_small_determinants_that_cancel_or_leave_the_range(n, dtype):
    random, limits = np.random.default_rng(n), np.finfo(dtype)
    a = random.standard_normal((400, n, n))
    nearly_rank_one = a[:, :1] * a[..., :1] + a * np.geomspace(1e-2, 1, 400)[:, None, None]
    rows = np.float64(limits.tiny) ** np.array([-0.9, 0.55, 0.55])[:n, None]
    for stack in (nearly_rank_one, a * rows, a * rows.T, a / rows):
        stack = stack.astype(dtype)
        sign, logarithm = precise.slogdet(stack)
        errors = [
            relative(f(stack)[:, None], (sign * np.exp(logarithm))[:, None])
            for f in (scipy.linalg.det, *each_candidate("cpp", "det", (stack,), {}))
        ]
        assert len(errors) > 1 and max(errors[1:]) <= min(10 * errors[0], 0.01)


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "tf_xla"])
@pytest.mark.parametrize("part", [np.tril, np.triu])
@pytest.mark.parametrize("n", [8, 45])
def test_determinant_of_a_triangle(backend, part, n):
    a = part(np.random.default_rng(n).standard_normal((families.COUNT, n, n)))
    for trial in _determinant_trials(a):
        assert compare(backend, trial, n, may_defer=backend not in NATIVE)


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "tf_xla"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_eigenvalues_of_blocks_of_unequal_scale(backend, dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    for large, small in [
        (10 / limits.eps, 1),
        (float(limits.max) ** 0.3, float(limits.tiny) ** 0.3),
    ]:
        a = np.zeros((families.COUNT, 5, 5), dtype)
        a[:, :2, :2] = large * families.regular("", random, 2, dtype, definite=True)
        a[:, 2:, 2:] = small * (families.regular("", random, 3, dtype, True) - 0.7 * np.eye(3))
        for trial in _eigh_trials(a, is_graded=True):
            compare(backend, trial, 5, may_defer=backend == "tf_eager")


def failures(op, function, a):
    """For each matrix, whether it is reported as singular."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(a, a[..., :1]) if op == "solve" else function(a)
        except np.linalg.LinAlgError:
            return np.ones(a.shape[:-2], bool)
    if op in ("det", "slogdet"):
        return (result if op == "det" else result[0]) == 0
    if op == "lu_factor":
        has_zero = ~result[0].diagonal(0, -2, -1).all(axis=-1)
        assert bool(caught) == has_zero.any()
        return has_zero
    # SciPy's choice between raising and warning is made by rounding error.
    return np.full(a.shape[:-2], bool(caught))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["cholesky", "lu_factor", "det", "slogdet", "solve", "inv"])
def test_fails_where_the_reference_fails(op, dtype, backend):
    if backend == "tf_xla" and dtype != np.float32:
        pytest.skip("each dtype would cost more compilations")
    count, ran = 12 if backend in NATIVE else 4, False
    for n in sizes_for(backend):
        random = np.random.default_rng(n)
        sound = families.regular("", random, n, dtype, definite=op == "cholesky")
        kinds = [
            families.singular(f, random, count, n, dtype, op == "cholesky")
            for f in families.SINGULAR
        ]
        bad = [a for a in np.concatenate(kinds) if failures(op, oracle.reference(op), a)]
        assert bad
        for benign in (sound, sound[0]):
            args = (benign, benign[..., :1])[: 1 + (op == "solve")]
            for function in each_candidate(backend, op, args, {}):
                assert not failures(op, function, benign).any() and function.reruns == 0
                for a in bad[:: 1 if benign.ndim == 2 else 3]:
                    given, place = benign.copy(), 13 if benign.ndim == 3 else ...
                    given[place] = a
                    assert failures(op, function, given)[place], f"{function.candidate} took {a}"
                ran = True
    if not ran:
        pytest.skip("the backend declines it")


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "tf_xla"])
@pytest.mark.parametrize("shape", [(3001,), (7, 3, 5)])
@pytest.mark.parametrize("op", ["det", "cholesky"])
def test_only_the_doubtful_matrices_are_redone(backend, shape, op):
    random = np.random.default_rng(0)
    a = oracle.conditioned(random, shape, 2, np.float64, hermitian=True)
    doubtful = tuple(random.integers(shape, size=(2, len(shape))).T)
    a[doubtful] = [[49, 7], [7, 1 + 2**-50]]
    for laid_out in (a, np.asfortranarray(a)):
        for function in each_candidate(backend, op, (laid_out,), {}):
            for _ in ("miss", "hit"):
                result, expected = function(laid_out), oracle.reference(op)(a)
                np.testing.assert_allclose(result, expected, rtol=1e-12)
                np.testing.assert_array_equal(result[doubtful], expected[doubtful])
            assert function.redone == 4


@pytest.mark.parametrize("backend", NATIVE)
@pytest.mark.parametrize("n", [6, 200])
def test_small_but_sound_pivots_stay_with_the_kernel(backend, n):
    points = np.linspace(0, 0.01, n)
    covariance = np.exp(-(np.subtract.outer(points, points) ** 2)) + 1e-10 * np.eye(n)
    for op in ("cholesky", "lu_factor", "slogdet"):
        for function in each_candidate(backend, op, (covariance,), {}):
            function(covariance)
            assert function.reruns == 0


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_very_long_sums(backend, dtype):
    random, length = np.random.default_rng(0), 300_007
    x = (random.random((2, length, 3)) * (1 + 1j if dtype == np.complex64 else 1)).astype(dtype)
    pairs = [(x[0].T, x[1]), (x[0].T, x[1, :, 0].copy()), (x[0, :, 0].copy(), x[1, :, 0].copy())]
    pairs += [(x[0].T.copy(), x[1].T.copy().T), (x[1, :, 0].copy(), x[0]), (x.mT, x[::-1])]
    for a, b in pairs:
        exact = np.atleast_1d(a.astype(complex) @ b.astype(complex))[None]
        # Halving leaves a few roundings, which NumPy may beat by luck.
        limit = max(relative(a @ b, exact), 8 * np.finfo(dtype).eps)
        for function in each_candidate(backend, "matmul", (a, b), {}):
            assert relative(function(a, b), exact) <= limit, (function.candidate, a.shape, b.shape)
            assert function.reruns == 0


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_symmetry_is_kept(backend, dtype):
    if backend == "tf_xla" and dtype != np.float32:
        pytest.skip("each dtype would cost more compilations")
    for n in sizes_for(backend):
        random = np.random.default_rng(n)
        z = oracle.gaussian(random, (families.COUNT, n, 2 * n + 1), dtype)
        definite = families.regular("", random, n, dtype, definite=True)
        indefinite = definite * np.where(np.add.outer(*[np.arange(n) % 2] * 2) == 2, -1, 1)
        indefinite, plain = indefinite.astype(dtype), definite + definite.mT
        plain = (plain * np.asarray(1 + 1j if z.dtype.kind == "c" else 1)).astype(dtype)
        cases = [("matmul", (z, z.mT), {}, np.matrix_transpose)]
        cases += [("inv", (plain,), {"assume_a": x}, np.matrix_transpose) for x in (None, "sym")]
        cases += [("inv", (definite,), {"assume_a": x}, oracle.h) for x in (None, "pos", "her")]
        cases += [("inv", (indefinite,), {"assume_a": x}, oracle.h) for x in (None, "her")]
        for op, stack, kwargs, image in cases:
            for args in (stack, member(stack, 0)):
                expected = oracle.reference(op)(*args, **kwargs)
                for function in each_candidate(backend, op, args, kwargs):
                    result = function(*args, **kwargs)
                    assert np.array_equal(result, image(result)), (op, kwargs, function.candidate)
                    assert np.allclose(result, expected, 1e-3, 1e-3) and function.reruns == 0
