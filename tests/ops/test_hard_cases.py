"""Inputs on which the underlying libraries disagree or fail, on every backend that takes them."""

import warnings

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from support import LAYOUTS, candidates, installed_backends, python

from linwise.effort import Effort
from linwise.ops import read_problem
from linwise.planning.contest import OpContest


@pytest.fixture(params=installed_backends())
def calls(request):
    """calls(op, ...) gives that call on each of the backend's candidates."""

    def each(name, *args, **kwargs):
        functions = candidates(request.param, name, *args, **kwargs)
        if not functions:
            pytest.skip("the backend declines it")
        return [lambda function=function: function(*args, **kwargs) for function in functions]

    each.backend = request.param
    return each


def raises(calls, error, match=None):
    for call in calls:
        with pytest.raises(error, match=match):
            call()


def returns(calls, expected):
    for call in calls:
        assert_allclose(call(), expected, rtol=1e-6, atol=1e-14)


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


@pytest.mark.parametrize("trans", ["c", 7, None, 1.5])
def test_invalid_trans(calls, trans):
    with pytest.raises(ValueError, match="trans must be"):
        calls("solve_triangular", UPPER, ONES, trans=trans)


@pytest.mark.parametrize("backend", ["cpp", "numba"])
@pytest.mark.parametrize("columns", [1, 9])
def test_subnormal_diagonal(backend, columns):
    a, b = np.float32([[1e-40]]), np.full((1, columns), 1e-40, np.float32)
    for function in candidates(backend, "solve_triangular", a, b):
        assert_array_equal(function(a, b), np.ones((1, columns)))


def test_empty_operands(calls):
    returns(calls("matmul", np.ones((3, 0)), np.ones(0)), np.zeros(3))
    for call in calls("cholesky", np.ones((0, 0))):
        assert call().shape == (0, 0)
    for call in calls("cho_factor", np.ones((0, 0))):
        assert call()[0].shape == (0, 0)
    for call in calls("solve_triangular", UPPER, np.ones((2, 0))):
        assert call().shape == (2, 0)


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
    returns(calls("det", stack), [5, 5, 5, 5, 0, 5, 5, 0, 5])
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


def test_big_endian_inverse(calls):
    a = np.array([[2, 1], [1, 3]], ">f8")
    returns(calls("inv", a), [[0.6, -0.2], [-0.2, 0.4]])
    returns(
        calls("inv", np.array([[2, 0], [0, 3]], ">f8"), assume_a="diagonal"), [[0.5, 0], [0, 1 / 3]]
    )


@pytest.mark.parametrize("bad", [3, -1, 2**32 + 1])
def test_pivots_out_of_range(calls, bad):
    factors = np.eye(3), np.array([0, bad, 2])
    raises(calls("lu_solve", factors, np.ones(3)), ValueError, "pivot")


def test_pivots_may_name_earlier_rows(calls):
    factors, b = (np.eye(3) + 0.1, np.array([2, 0, 1], np.int32)), np.arange(3.0)
    returns(calls("lu_solve", factors, b), scipy.linalg.lu_solve(factors, b))


@pytest.mark.parametrize("backend", installed_backends())
def test_more_than_2_to_the_31_elements(backend):
    problem = read_problem("solve_triangular(f32[50000,50000], f32[50000])")
    declined = OpContest(problem, 2).offer(backend, Effort.MEASURE).declined
    assert declined is None if backend in ("cpp", "numpy", "numba") else "32 bits" in declined


def test_offsets_beyond_32_bits():
    """Only the touched pages of the array are ever backed by memory."""
    a = np.zeros((3, 2**30 + 8), np.float32)[:, :3]
    a[...] = [[4, 1, 2], [1, 5, 1], [2, 1, 6]]
    for backend in ("cpp", "scipy"):
        for name, *args in [("solve_triangular", a, a), ("cholesky", a), ("inv", a)]:
            for function in candidates(backend, name, *args):
                expected = getattr(scipy.linalg, name)(*(x.copy() for x in args))
                assert_allclose(function(*args), expected, atol=1e-6)


@pytest.mark.parametrize("backend", [b for b in installed_backends() if b != "xla_aot"])
def test_fork_after_use(backend):
    if backend in ("tf_function", "tf_xla"):
        pytest.skip("the rule is the same object as tf_eager's")
    script = """
        import os, signal, sys, numpy as np, linwise
        planner = linwise.Planner(wisdom=":memory:", effort="estimate", backends=[sys.argv[1]])
        a, b = np.random.default_rng(0).standard_normal((200, 200)), np.ones(200)
        def is_right():
            return np.allclose(a @ planner.solve(a, b), b)
        assert is_right()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                os._exit(0 if is_right() else 1)
            except linwise.NoBackendError as error:
                os._exit(3 if "forked" in str(error) else 1)
        assert is_right()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    stands_aside = backend in ("tf_eager", "torch")
    assert python(script, backend).stdout.strip() == ("3" if stands_aside else "0")


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
@pytest.mark.parametrize("n", [3, 20, 300])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_value_anywhere_is_refused(backend, n, bad):
    random = np.random.default_rng(n)
    spots = [(0, 0), (n - 1, n - 1), (0, n - 1), (n - 1, 0), *random.integers(n, size=(3, 2))]
    for spot, order in zip(spots, "CFCFCFC", strict=True):
        a, b = np.asarray(np.eye(n) + 0.1 / n, order=order), np.zeros(n)
        a[tuple(spot)] = bad
        cases = [(name, (a,), {}) for name in ("cholesky", "lu_factor", "inv", "det", "eigh")]
        cases += [("solve", (a, b), {"assume_a": kind}) for kind in (None, "pos", "sym")]
        cases += [("cho_solve", ((a, True), b), {})]
        cases += [("solve_triangular", (a, b), {"lower": flag}) for flag in (False, True)]
        cases += [("solve_triangular", (a, b), {"lower": True, "unit_diagonal": True})]
        for name, args, kwargs in cases:
            for function in candidates(backend, name, *args, **kwargs):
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
        for function in candidates(backend, "inv", a):
            assert_allclose(a @ function(a), np.eye(n), atol=tolerance)
            for part in (np.tril, np.triu):
                assert np.array_equal(part(a), a) <= np.array_equal(part(x := function(a)), x)
        for function in candidates(backend, "solve", a, full):
            assert_allclose(a @ function(a, full), full, atol=tolerance)


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
@pytest.mark.parametrize("n", [3, 40])
def test_ill_conditioned_structure_warns(backend, n):
    diagonal = np.diag(np.geomspace(1, 1e-20, n))
    for a in (diagonal, diagonal + np.tri(n, k=-1), diagonal + np.tri(n, k=-1).T):
        for function in candidates(backend, "solve", a, np.ones(n)):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                function(a, np.ones(n))
            assert [warning.category for warning in caught] == [LinAlgWarning]


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
def test_matmul_warns_of_overflow_like_numpy(backend):
    a = np.full((3, 3), 1e200)
    for function in candidates(backend, "matmul", a, a):
        with pytest.warns(RuntimeWarning, match="overflow"):
            assert np.isinf(function(a, a)).all()


def test_a_complex_field_of_a_structured_array(calls):
    a = np.zeros((2, 2), [("value", "c16"), ("weight", "f8")])["value"]
    a[...] = [[2, 1j], [0, 4]]
    returns(calls("inv", a), [[0.5, -0.125j], [0, 0.25]])
    returns(calls("solve", a, ONES), [[0.5 - 0.125j], [0.25]])


def test_cho_solve_takes_a_list_of_flags_for_a_stack(calls):
    expected = scipy.linalg.cho_solve((UPPER, False), ONES)
    returns(calls("cho_solve", (np.array([UPPER] * 2), [False, False]), ONES), [expected] * 2)


@pytest.mark.parametrize("backend", ["cpp", "scipy"])
def test_a_repeated_row_gives_the_namesakes_exact_zeros(backend):
    for a in np.random.default_rng(0).integers(1, 100, (20, 8, 8)).astype(float):
        a[-1] = a[0]
        for name, namesake in (("det", scipy.linalg.det), ("slogdet", np.linalg.slogdet)):
            assert all(f(a) == namesake(a) for f in candidates(backend, name, a))


@pytest.mark.parametrize("backend", ["cpp", "scipy"])
def test_slogdet_with_subnormal_pivots(backend):
    a = np.float32([[3, 2], [1, 3]]) * np.float32(1e-39)
    for function in candidates(backend, "slogdet", a):
        assert_allclose(function(a), np.linalg.slogdet(a), rtol=1e-5)
