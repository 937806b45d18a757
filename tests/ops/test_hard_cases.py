"""Inputs on which the underlying libraries disagree or fail, on every backend that takes them."""

import functools
import warnings

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from support import LAYOUTS, candidates, installed_backends, proven_candidates, record_field

from linwise import Planner


@pytest.fixture(params=installed_backends())
def calls(request):
    """calls(op, ...) gives that call on each of the backend's candidates."""

    def each(name, *args, **kwargs):
        functions = proven_candidates(request.param, name, *args, **kwargs)
        if not functions:
            pytest.skip("the backend declines it")
        return [functools.partial(function, *args, **kwargs) for function in functions]

    each.backend = request.param
    return each


def raises(calls, error, match=None):
    for call in calls:
        with pytest.raises(error, match=match):
            call()


def returns(calls, expected, may_defer=False, rtol=1e-6):
    for call in calls:
        assert_allclose(call(), expected, rtol=rtol, atol=1e-14)
        assert may_defer or call.func.reruns == 0, "the reference answered"


# The triangular cases share one shape, and so one compilation.
UPPER, ONES = np.array([[2.0, 1.0], [0.0, 4.0]]), np.ones((2, 1))
SINGULAR = np.array([[1.0, 1.0], [0.0, 0.0]])


def test_singular_triangle(calls):
    raises(calls("solve_triangular", SINGULAR, ONES), LinAlgError, "diagonal 1")
    raises(calls("solve_triangular", SINGULAR, 0 * ONES), LinAlgError, "diagonal 1")
    # The contract table has this shape too, which saves a compilation.
    stack, b = np.triu(np.ones((11, 5, 5))), np.ones((11, 5, 2))
    stack[[6, 8], 1, 1] = 0
    raises(calls("solve_triangular", stack, b), LinAlgError, r"matrix \[6\].*diagonal 1")
    if calls.backend != "xla_aot":
        raises(calls("solve_triangular", stack, b[0]), LinAlgError, r"matrix \[6\].*diagonal 1")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_value_in_the_unused_triangle(calls, bad):
    a = np.array([[2.0, 1.0], [bad, 4.0]])
    raises(calls("solve_triangular", a, ONES), ValueError, "infs or NaNs")
    returns(calls("solve_triangular", a, ONES, check_finite=False), [[0.375], [0.25]])


def test_unit_diagonal_ignores_the_stored_one(calls):
    a = np.array([[0.0, 3.0], [0.0, 0.0]])
    returns(calls("solve_triangular", a, ONES, unit_diagonal=True), [[-2], [1]])


def test_read_only_b_is_never_overwritten(calls):
    b = LAYOUTS["read-only"](ONES)
    returns(calls("solve_triangular", UPPER, b, overwrite_b=True), [[0.375], [0.25]])
    raises(calls("solve_triangular", SINGULAR, b, overwrite_b=True), LinAlgError)
    assert_array_equal(b, ONES)


@pytest.mark.parametrize("backend", ["cpp", "numba"])
@pytest.mark.parametrize("columns", [1, 9])
def test_subnormal_diagonal(backend, columns):
    a, b = np.float32([[1e-40]]), np.full((1, columns), 1e-40, np.float32)
    for function in proven_candidates(backend, "solve_triangular", a, b):
        assert_array_equal(function(a, b), np.ones((1, columns)))
        assert function.reruns == 0


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("last", [-1, 0])
def test_indefinite_cholesky(calls, dtype, last):
    a = np.diag([1, 2, 3, last]).astype(dtype)
    raises(calls("cholesky", a), LinAlgError, "not positive definite")
    stack = np.array([[np.eye(4)] * 5, [np.eye(4), np.eye(4), a, np.eye(4), a]])
    raises(calls("cho_factor", stack), LinAlgError, r"matrix \[1, 2\] of the stack")


@pytest.mark.parametrize("a", [[[1, 4], [2, 8]], [[0.0]], [[0, 0], [0, 0]]])
def test_singular_solve_and_inverse(calls, a):
    raises(calls("solve", a, np.ones(len(a))), LinAlgError, "singular")
    raises(calls("solve", a, np.array(a)[:, 0]), LinAlgError, "singular")
    raises(calls("inv", a), LinAlgError, "singular")


def test_singular_matrix_in_a_stack(calls):
    stack = np.array([[[2.0, 1], [1, 3]]] * 9)
    stack[[4, 7]] = [[1, 4], [2, 8]]
    raises(calls("solve", stack, ONES), LinAlgError, r"matrix \[4\] of the stack")
    raises(calls("inv", stack), LinAlgError, r"matrix \[4\] of the stack")
    returns(calls("det", stack), [5, 5, 5, 5, 0, 5, 5, 0, 5], may_defer=True)
    for call in calls("slogdet", stack):
        assert (call().sign[4], call().logabsdet[4]) == (0, -np.inf)
    for call in calls("lu_factor", stack):
        with pytest.warns(LinAlgWarning, match="exactly zero"):
            call()


def test_hilbert_matrix_warns(calls):
    a = scipy.linalg.hilbert(14)
    for call in [*calls("solve", a, a.sum(axis=1)), *calls("inv", a)]:
        with pytest.warns(LinAlgWarning):
            assert np.isfinite(call()).all()


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_inverse_that_crashes_scipy(calls, dtype):
    a = np.asfortranarray([[1, 2], [2, 3]], dtype)
    returns(calls("inv", a, overwrite_a=True), [[-3, 2], [2, -1]])


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("place", [0, 170, 299])
def test_threads_stop_at_a_negative_pivot_in_any_strip(dtype, place):
    a = np.eye(300, dtype=dtype)
    a[place, place] = -1
    for function in proven_candidates("cpp", "cholesky", a):
        with pytest.raises(np.linalg.LinAlgError):
            function(a)


def test_big_endian_inverse(calls):
    a = np.array([[2, 1], [1, 3]], ">f8")
    returns(calls("inv", a), [[0.6, -0.2], [-0.2, 0.4]])


@pytest.mark.parametrize("bad", [3, -1, 2**32 + 1])
def test_pivots_out_of_range(calls, bad):
    factors = np.eye(3), np.array([0, bad, 2])
    raises(calls("lu_solve", factors, np.ones(3)), ValueError, "pivot")


def test_pivots_may_name_earlier_rows(calls):
    factors, b = (np.eye(3) + 0.1, np.array([2, 0, 1], np.int32)), np.arange(3.0)
    returns(calls("lu_solve", factors, b), scipy.linalg.lu_solve(factors, b))


def test_offsets_beyond_32_bits():
    """Only the touched pages of the array are ever backed by memory."""
    a = np.zeros((3, 2**30 + 8), np.float32)[:, :3]
    a[...] = [[4, 1, 2], [1, 5, 1], [2, 1, 6]]
    for backend in ("cpp", "scipy"):
        for name, *args in [("solve_triangular", a, a), ("cholesky", a), ("inv", a)]:
            for function in proven_candidates(backend, name, *args):
                expected = getattr(scipy.linalg, name)(*(x.copy() for x in args))
                assert_allclose(function(*args), expected, atol=1e-6)
                assert function.reruns == 0


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
@pytest.mark.parametrize("n", [3, 20, 300])
@pytest.mark.parametrize("bad", [np.nan, np.inf, complex(0, np.inf)])
def test_a_bad_value_anywhere_is_refused(backend, n, bad):
    random = np.random.default_rng(n)
    spots = [(0, 0), (n - 1, n - 1), (0, n - 1), (n - 1, 0), *random.integers(n, size=(3, 2))]
    for spot, order in zip(spots, "CFCFCFC", strict=True):
        a, b = np.asarray(np.eye(n) + 0.1 / n, type(bad), order), np.zeros(n)
        a[tuple(spot)] = bad
        cases = [(name, (a,), {}) for name in ("cholesky", "lu_factor", "inv", "det", "eigh")]
        cases += [("solve", (a, b), {"assume_a": kind}) for kind in (None, "pos", "sym")]
        cases += [("cho_solve", ((a, True), b), {})]
        cases += [("solve_triangular", (a, b), {"lower": flag}) for flag in (False, True)]
        cases += [("solve_triangular", (a, b), {"lower": True, "unit_diagonal": True})]
        for name, args, kwargs in cases:
            for function in proven_candidates(backend, name, *args, **kwargs):
                with pytest.raises(ValueError, match="infs or NaNs"):
                    function(*args, **kwargs)


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
@pytest.mark.parametrize("n", [3, 9, 150])
@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_structure_is_noticed_and_its_zeros_kept(backend, n, dtype):
    full = np.random.default_rng(n).random((n, 2 * n)).view(complex) / n + 0.1 * np.eye(n)
    full = (full if dtype == np.complex64 else full.real).astype(dtype) + np.eye(n, dtype=dtype)
    full[-1, 0] = 5
    banded, both = np.triu(np.tril(full, 1), -1), full + full.conj().T
    for a in (
        np.tril(full),
        np.triu(full),
        np.diag(np.diag(full)),
        banded,
        both,
        full @ both @ full.conj().T,
        both @ both.conj().T,
    ):
        tolerance = 1e4 * np.finfo(dtype).eps * np.linalg.cond(a)
        if not (inverses := proven_candidates(backend, "inv", a)):
            pytest.skip("the backend declines it")
        for function in inverses:
            assert_allclose(a @ function(a), np.eye(n), atol=tolerance)
            for part in (np.tril, np.triu):
                assert np.array_equal(part(a), a) <= np.array_equal(part(x := function(a)), x)
        for function in proven_candidates(backend, "solve", a, full):
            assert_allclose(a @ function(a, full), full, atol=tolerance)


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
@pytest.mark.parametrize("n", [3, 40])
def test_ill_conditioned_structure_warns(backend, n):
    diagonal = np.diag(np.geomspace(1, 1e-20, n))
    for a in (diagonal, diagonal + np.tri(n, k=-1), diagonal + np.tri(n, k=-1).T):
        for function in proven_candidates(backend, "solve", a, np.ones(n)):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                function(a, np.ones(n))
            assert [warning.category for warning in caught] == [LinAlgWarning]


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
def test_matmul_warns_of_overflow_like_numpy(backend):
    a = np.full((3, 3), 1e200)
    for function in proven_candidates(backend, "matmul", a, a):
        with pytest.warns(RuntimeWarning, match="overflow"):
            assert np.isinf(function(a, a)).all()


def test_a_complex_field_of_a_structured_array(calls):
    plain = np.array([[2, 1j, 2], [1, 3, 1], [5, 1, 4]])
    z, lower = record_field(plain), np.tri(3) + np.eye(3)
    returns(calls("solve_triangular", lower, z, lower=True), np.linalg.solve(lower, plain))
    returns(calls("inv", z), np.linalg.inv(plain))
    returns(calls("det", z), -6 + 1j)
    returns(calls("slogdet", z), np.linalg.slogdet(plain))


def test_cho_solve_takes_a_list_of_flags_for_a_stack(calls):
    expected = scipy.linalg.cho_solve((UPPER, False), ONES)
    returns(calls("cho_solve", (np.array([UPPER] * 2), [False, False]), ONES), [expected] * 2)


@pytest.mark.parametrize("backend", ["cpp", "scipy"])
def test_a_repeated_row_gives_the_references_exact_zeros(backend):
    for a in np.random.default_rng(0).integers(1, 100, (20, 8, 8)).astype(float):
        a[-1] = a[0]
        for name, reference in (("det", scipy.linalg.det), ("slogdet", np.linalg.slogdet)):
            assert all(f(a) == reference(a) for f in proven_candidates(backend, name, a))


@pytest.mark.parametrize("backend", ["cpp", "scipy"])
def test_slogdet_with_subnormal_pivots(backend):
    a = np.float32([[3, 2], [1, 3]]) * np.float32(1e-39)
    for function in proven_candidates(backend, "slogdet", a):
        assert_allclose(function(a), np.linalg.slogdet(a), rtol=1e-5)
        assert function.reruns == 0


def test_a_sum_past_the_last_whole_number_of_float32(calls):
    if calls.backend not in ("cpp", "scipy", "numpy"):
        pytest.skip("the differential test has shorter sums for it")
    x = np.ones((2**24 + 2**20, 2), np.float32)
    returns(calls("matmul", x.T, x), np.full((2, 2), len(x)), rtol=0)


@pytest.mark.parametrize("a", [[[49.0, 7], [7, 1]], [[9.0, -6], [-6, 4]]])
def test_cholesky_of_an_outer_product(calls, a):
    raises(calls("cholesky", a), LinAlgError, "not positive definite")
    stack = np.array([np.eye(2)] * 5 + [a] + [np.eye(2)] * 5)
    raises(calls("cholesky", stack), LinAlgError, r"matrix \[5\] of the stack")


@pytest.mark.parametrize(
    ("large", "block", "small"),
    [(1e9, [[1, 2], [2, 1]], [-1, 3]), (1e8, [[0.5, 0.45], [0.45, 0.5]], [0.05, 0.95])],
)
@pytest.mark.parametrize("stack", [(), (9,)])
def test_small_eigenvalues_beside_a_large_one(calls, large, block, small, stack):
    a = np.tile(scipy.linalg.block_diag(large, block).astype(np.float32), (*stack, 1, 1))
    expected = np.tile([*small, large], (*stack, 1))
    may_defer = calls.backend.startswith("tf_")
    returns(calls("eigh", a, eigvals_only=True), expected, may_defer, rtol=1e-5)
    for call in calls("eigh", a):
        assert_allclose(call()[0], expected, rtol=1e-5)
        assert may_defer or call.func.reruns == 0


@pytest.mark.parametrize("stack", [(), (9,)])
def test_slogdet_of_float32_is_computed_in_double(calls, stack):
    a = np.tile(np.float32([[10001, 10000], [10000, 9999]]), (*stack, 1, 1))
    for call in calls("slogdet", a):
        sign, logarithm = call()
        assert (sign == -1).all() and np.abs(logarithm).max() < 1e-6 and sign.dtype == np.float32
        assert call.func.reruns == 0


def test_a_transposed_solve_factors_the_matrix_as_given(calls):
    wilkinson = np.eye(60) - np.tri(60, k=-1)
    wilkinson[:, -1] = 1
    x = np.random.default_rng(0).standard_normal(60)
    solves = calls("solve", wilkinson.T.copy(), wilkinson @ x, transposed=True)
    returns(solves, x, may_defer=calls.backend not in ("cpp", "scipy"), rtol=1e-10)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_eigh_of_a_matrix_that_is_not_finite_returns(calls, bad):
    for seed in range(20):
        random = np.random.default_rng(seed)
        a = random.random((7, 7))
        a[tuple(sorted(random.integers(7, size=2)))] = bad
        raises(calls("eigh", a, lower=False, check_finite=False), LinAlgError, "not finite")


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize("n", [2, 3, 7, 20, 70])
def test_a_lone_diagonal_system_is_solved_exactly(n, dtype):
    diagonal = np.resize(np.array([49, 2, 41, 47, 98, 103, 107], dtype), n)
    for solve in candidates("cpp", "solve", np.diag(diagonal), diagonal):
        assert (solve(np.diag(diagonal), diagonal) == 1).all() and not solve.reruns, solve.candidate


@pytest.mark.parametrize("backend", installed_backends())
@pytest.mark.parametrize("name", ["matmul", "solve"])
def test_a_subnormal_entry_is_kept(backend, name):
    a, b = np.eye(3, dtype="f"), np.array([[1e-40], [1], [2]], "f")
    for function in proven_candidates(backend, name, a, b):
        assert function(a, b)[0, 0] == b[0, 0], function.candidate


def test_another_lapack_driver_takes_lists():
    x, _, rank, _ = Planner(wisdom=":memory:").lstsq([[1], [1]], [1, 3], lapack_driver="gelsy")
    assert rank == 1 and x == pytest.approx([2])
