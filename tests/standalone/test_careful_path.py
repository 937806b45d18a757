"""Whatever SciPy solves, a C plan solves, and it has a status for what SciPy refuses."""

import numpy as np
import oracle
import pytest
import scipy.linalg
from c_plans import c_plan, in_c, notation_of
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)
SQUARE = oracle.conditioned(RANDOM, (), 4, np.complex128)
DEFINITE = oracle.conditioned(RANDOM, (), 4, np.complex128, hermitian=True)
TALL = oracle.gaussian(RANDOM, (6, 4), np.complex128)
B = oracle.gaussian(RANDOM, (4,), np.complex128)
SINGULAR = np.arange(16).reshape(4, 4) + 0j
TINY, HUGE = 2.0**-1030, 2.0**1022


def answer(name, *args, **kwargs):
    status, results = in_c(name, *args, **kwargs)
    assert status == 0
    return results if results[1:] else results[0]


@pytest.mark.parametrize("scale", [TINY, HUGE])
def test_systems_at_the_ends_of_the_range(scale):
    a, b, upper = SQUARE * scale, B * scale, np.triu(SQUARE) + np.eye(4)
    assert_allclose(answer("solve", a, b), np.linalg.solve(SQUARE, B), 1e-10)
    x = answer("solve_triangular", upper * scale, b)
    assert_allclose(x, scipy.linalg.solve_triangular(upper, B), 1e-10)
    factors, pivots = answer("lu_factor", a)
    assert_allclose(answer("lu_solve", (factors, pivots), b), np.linalg.solve(SQUARE, B), 1e-10)
    factor = answer("cholesky", DEFINITE * scale)
    assert_allclose(factor, scipy.linalg.cholesky(DEFINITE) * scale**0.5, 1e-10)
    sign, logarithm = answer("slogdet", a)
    assert_allclose(sign, np.linalg.slogdet(SQUARE).sign, 1e-10)
    assert_allclose(logarithm, np.linalg.slogdet(SQUARE).logabsdet + 4 * np.log(scale))


@pytest.mark.parametrize("scale", [TINY, HUGE / 8])
def test_decompositions_at_the_ends_of_the_range(scale):
    assert_allclose(
        answer("eigh", DEFINITE * scale)[0], np.linalg.eigvalsh(DEFINITE) * scale, 1e-10
    )
    assert_allclose(answer("svd", TALL * scale)[1], np.linalg.svdvals(TALL) * scale, 1e-10)
    assert_allclose(answer("qr", TALL * scale)[0], scipy.linalg.qr(TALL)[0], 1e-9)
    assert_allclose(answer("lstsq", TALL * scale, TALL @ B * scale)[0], B, 1e-10)


def test_a_large_tridiagonal_system():
    a = 4 * np.eye(150) + np.eye(150, k=1) - 2 * np.eye(150, k=-1)
    assert_allclose(a @ answer("solve", a, np.ones(150)), 1)


def test_a_subnormal_pivot_in_a_large_triangle():
    a, b = np.tril(np.ones((150, 150))), np.arange(1.0, 151)
    a[70], b[70] = a[70] * TINY, b[70] * TINY
    assert_allclose(answer("solve_triangular", a, b, lower=True), 1)


def test_an_ill_conditioned_system_has_its_answer_and_a_warning():
    near = np.diag([1, 1, 1, 3e-16 + 0j])
    assert_allclose(answer("solve", near, B), scipy.linalg.solve(near, B))
    graded = np.diag([1e140, 1, 1, 1e-140]) @ SQUARE
    status, (x,) = in_c("solve", graded, graded @ B)
    assert status == -1
    assert_allclose(x, B)
    hilbert = scipy.linalg.hilbert(13)
    status, (inverse,) = in_c("inv", hilbert)
    assert status == -1 and np.isfinite(inverse).all()
    assert_array_equal(inverse, inverse.T)
    status, (inverse,) = in_c("inv", np.tril(hilbert) * np.logspace(0, -30, 13))
    assert status == -1 and not np.triu(inverse, 1).any()


def test_scaling_does_not_spoil_what_plain_pivoting_gets_right():
    tridiagonal = 4 * np.eye(13) + np.eye(13, k=1) + np.eye(13, k=-1)
    scales = np.r_[1e100, 1e3 ** np.arange(12)]
    assert_allclose(
        in_c("inv", tridiagonal * scales)[1][0] * scales[:, None], np.linalg.inv(tridiagonal)
    )
    wide = np.array([[2e-270, 3e-300], [2e300, 1e-270]])
    assert_allclose(in_c("solve", wide, np.ones(2))[1][0], [-1e-270 / 6, 1e300 / 3])
    a = np.array([[-1e180, 2e180, 1e120], [0, 0, 3e-270], [2e-210, 0, 3e150]])
    assert_allclose(answer("det", a), 1.2e-299)


def test_singular_matrices():
    assert in_c("solve", SINGULAR, B)[0] in (1, -1)
    assert in_c("solve", np.ones((4, 4)) + 0j, B)[0] == 1
    assert in_c("solve_triangular", SINGULAR, B)[0] == 1
    assert in_c("lu_solve", (SQUARE, np.array([0, 1, 2, 4])), B)[0] == 1
    status, (factors, pivots) = in_c("lu_factor", SINGULAR)
    assert status == -1 and pivots[0] == 3 and np.isfinite(factors).all()
    assert answer("det", np.ones((4, 4))) == 0
    assert answer("det", 1e100 * np.eye(4)) == np.inf
    assert [*answer("slogdet", np.ones((4, 4)) + 0j)] == [0, -np.inf]


def test_no_outer_product_of_small_integers_is_definite():
    vectors = np.indices((30, 30)).reshape(2, -1).T + 1.0
    status, (factors,) = in_c("cholesky", vectors[:, :, None] * vectors[:, None, :])
    assert status == 1 and np.isnan(factors).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_only_what_is_read_or_checked_must_be_finite(bad):
    spoilt = DEFINITE.copy()
    spoilt[3, 0] = bad
    for name in ("cholesky", "eigh", "lu_factor", "slogdet"):
        assert in_c(name, spoilt)[0] == 1
    assert in_c("solve_triangular", spoilt, B)[0] == in_c("solve", spoilt, B)[0] == 1
    x = answer(
        "solve_triangular",
        np.where(spoilt == DEFINITE, DEFINITE * TINY, bad),
        B * TINY,
        check_finite=False,
    )
    assert_allclose(x, scipy.linalg.solve_triangular(DEFINITE, B), 1e-10)
    assert in_c("svd", np.where(np.eye(6, 4), bad, TALL))[0] == 1
    assert_array_equal(answer("matmul", np.diag([bad, 1]), np.ones(2)), [bad, 1])


@pytest.mark.parametrize("shape", [(4, 4), (6, 4), (4, 6)])
def test_singular_values_that_span_more_than_a_square_can_hold(shape):
    blocks = [SQUARE[:2, :2], SQUARE[2:, 2:]]
    a = np.zeros(shape, complex)
    a[:4, :4] = scipy.linalg.block_diag(1e150 * blocks[0], 1e-250 * blocks[1])[:, [0, 2, 1, 3]]
    u, values, vh = answer("svd", a)
    exact = [*1e150 * np.linalg.svdvals(blocks[0]), *1e-250 * np.linalg.svdvals(blocks[1])]
    assert_allclose(values, exact, 1e-13)
    assert max(oracle.skew(u), oracle.skew(vh.T)) < 10
    assert_allclose(u[:, :4] * values @ vh[:4], a, atol=1e-14 * values[0])


def test_eigenvalues_that_span_more_than_a_square_can_hold():
    scales = np.array([1e-120, 1e100, 1, 1e-60])
    a = scales[:, None] * DEFINITE * scales
    values, vectors = answer("eigh", a)
    # Those of a matrix so steeply graded are the pivots of its elimination, largest row first.
    order = np.argsort(-scales)
    pivots = np.diag(np.linalg.cholesky(DEFINITE[np.ix_(order, order)])).real * scales[order]
    assert_allclose(values, pivots[::-1] ** 2, 1e-13)
    assert oracle.skew(vectors) < 10
    oracle.assert_sign_rule(vectors)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_error_does_not_decide_a_rank(dtype):
    random = np.random.default_rng(0)
    a = random.integers(-9, 9, (300, 12, 3)) @ random.integers(-9, 9, (300, 3, 8))
    b = random.standard_normal((300, 12, 1))
    text, operands = notation_of("lstsq", a.astype(dtype), b.astype(dtype))
    status, (x, residues, rank, _) = c_plan(text)(*operands)
    assert status == 0 and (rank == 3).all() and np.isnan(residues).all()
    assert_allclose(x, np.linalg.pinv(a, 1e-9) @ b, atol=100 * np.finfo(dtype).eps)
    kept = np.eye(3, 2) * [1, 3 * np.finfo(dtype).eps]
    assert answer("lstsq", kept.astype(dtype), np.ones(3, dtype))[2] == 2


def test_one_point_that_is_not_finite_spoils_no_other():
    points = np.ones((200_000, 3))
    points[0, 0] = np.nan
    assert_array_equal(answer("matmul", points, np.eye(3) + 1), points @ (np.eye(3) + 1))
