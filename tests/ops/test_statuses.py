"""A bad matrix in a stack costs only itself: it alone is redone, named, or given NaN."""

import pickle
import re
import warnings

import numpy as np
import oracle
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from support import FALLIBLE, candidates, general_backends

from linwise import Planner, UsageError
from linwise.core.effort import Effort
from linwise.core.problem import leaves, map_leaves

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BACKENDS = general_backends()
LIGHT = ("cpp", "scipy", "numpy")
RAISING = ["solve_triangular", "cholesky", "cho_factor", "solve", "inv"]
STACK, BAD = (7, 11), ([2, 5], [9, 0])


def sound_call(name, dtype="d", stack=STACK, **flags):
    flags = {"lower": True} | flags if name == "solve_triangular" else flags
    random = np.random.default_rng(0)
    args, kwargs, _ = oracle.example(name, flags, random, stack, 3, (*stack, 3, 2), dtype)
    return args, kwargs


def arrays_in(values):
    return [x for x in leaves(tuple(values)) if isinstance(x, np.ndarray) and x.dtype != bool]


def results_of(result):
    return arrays_in(result if isinstance(result, tuple) else (result,))


def spoilt(args, operand, value, where=BAD):
    args = map_leaves(lambda x: x.copy() if isinstance(x, np.ndarray) else x, args)
    arrays_in(args)[operand][where] = value
    return args


def each(backend, name, args, kwargs):
    effort = Effort.EXHAUSTIVE if backend == "cpp" else Effort.MEASURE
    functions = candidates(backend, name, *args, effort=effort, **kwargs)
    if not functions:
        pytest.skip("the backend declines it")
    return [function for function in functions if function.candidate != "numba.unrolled"]


def assert_nan_only_at(where, result, expected):
    for ours, theirs in zip(results_of(result), results_of(expected), strict=True):
        assert ours.dtype == theirs.dtype and (ours.strides == theirs.strides or not ours.size)
        theirs = theirs.copy()
        theirs[where] = {"int32": np.arange(3), "int64": -1}.get(theirs.dtype.name, np.nan)
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", RAISING)
def test_a_failed_matrix_is_named_or_gives_nan(backend, name):
    args, kwargs = sound_call(name)
    bad = spoilt(args, 0, 0)
    for function in each(backend, name, args, kwargs):
        expected = function(*args, **kwargs)
        for _ in ("miss", "hit"):
            with pytest.raises(LinAlgError, match=r"^matrix \[2, 9\] of the stack: "):
                function(*bad, **kwargs)
            assert_nan_only_at(BAD, function(*bad, **kwargs, errors="nan"), expected)
        assert 0 < function.redone < 20


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "tf_xla"])
@pytest.mark.parametrize("name", FALLIBLE)
def test_input_that_is_not_finite_gives_nan_whatever_the_check(backend, name):
    settings = [("d", {"check_finite": False})] + [("F", {}), ("f", {})] * (backend in LIGHT)
    for dtype, flags in settings:
        args, kwargs = sound_call(name, dtype, **({} if name in ("slogdet", "expm") else flags))
        if not candidates(backend, name, *args, **kwargs) and dtype == "F":
            continue
        spots = [
            (0, np.inf, (1, 1)),
            (0, np.nan, (0, 2)),
            (0, np.inf, (2, 0)),
            (-1, np.nan, (2, 1)),
        ]
        for function in each(backend, name, args, kwargs):
            expected = function(*args, **kwargs)
            for operand, value, entry in spots:
                bad = spoilt(args, operand, value, (*BAD, *entry))
                assert_nan_only_at(BAD, function(*bad, **kwargs, errors="nan"), expected)
            assert function.redone == 0


@pytest.mark.parametrize("backend", LIGHT)
@pytest.mark.parametrize("name", [name for name in FALLIBLE if name not in ("slogdet", "expm")])
def test_input_that_is_not_finite_is_named(backend, name):
    args, kwargs = sound_call(name)
    for function in each(backend, name, args, kwargs):
        with pytest.raises(ValueError, match=r"^matrix \[2, 9\] of the stack: .*infs or NaNs"):
            function(*spoilt(args, -1, np.nan), **kwargs)
        assert function.redone < 5


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["solve", "inv"])
def test_an_ill_conditioned_matrix_is_named_and_keeps_its_answer(backend, name):
    args, kwargs = sound_call(name)
    graded = spoilt(args, 0, arrays_in(args)[0][0, 0] * [1, 1, 1e-20])
    for function in each(backend, name, args, kwargs):
        with pytest.warns(LinAlgWarning) as caught:
            expected = function(*graded)
        (warning,) = caught
        assert re.match(r"matrices \[2, 9\], \[5, 0\] of the stack: An ill-c", str(warning.message))
        assert "slice" not in str(warning.message) and function.redone < 5
        assert_array_equal(function(*graded, errors="nan"), expected)
        assert np.isfinite(expected).all()


@pytest.mark.parametrize("backend", ["cpp", "scipy"])
def test_a_singular_matrix_has_factors_and_a_determinant_but_no_solution(backend):
    planner = Planner(effort="estimate", backends=[backend])
    (a, b), _ = sound_call("solve")
    a[2, 9] = [[1, 2, 3], [2, 4, 6], [1, 0, 1]]
    filters = list(warnings.filters)
    with pytest.warns(LinAlgWarning, match=r"^matrix \[2, 9\] of the stack: Diag") as caught:
        expected = planner.lu_factor(a)
    assert caught[0].filename == __file__ and warnings.filters == filters
    factors = planner.lu_factor(a, errors="nan")
    assert all(map(np.array_equal, factors, expected))
    assert planner.det(a, errors="nan")[2, 9] == 0
    assert planner.slogdet(a, errors="nan").logabsdet[2, 9] == -np.inf
    factors[1][5, 0, 1] = 3
    failed = np.isnan(planner.lu_solve(factors, b, errors="nan"))
    assert failed[BAD].all() and failed.sum() == 2 * b[0, 0].size


@pytest.mark.parametrize("backend", ["cpp", "scipy"])
def test_only_the_product_that_overflows_is_redone(backend):
    a = np.random.default_rng(0).random((700, 3, 3))
    a[345] = 1e200
    for function in each(backend, "matmul", (a, a), {}):
        for out in (None, np.empty_like(a)) * 2:
            with pytest.warns(RuntimeWarning, match="overflow"):
                result = function(a, a, out=out)
                assert_allclose(result, a @ a)
            assert out is None or result is out
        assert function.redone == 4


@pytest.mark.parametrize("backend", LIGHT)
@pytest.mark.parametrize("shared", [2, 300])
def test_a_shared_matrix(backend, shared):
    random = np.random.default_rng(0)
    a, b = oracle.conditioned(random, (3, 1), 3, "d"), random.random((shared, 3, 2))
    expected = np.linalg.solve(a, b)
    a[1], b[1, 0, 0], expected[1], expected[:, 1] = 0, np.inf, np.nan, np.nan
    for function in each(backend, "solve", (a, b), {}):
        assert_allclose(function(a, b, errors="nan"), expected)
        with pytest.raises(LinAlgError, match=r"matrix \[1, 0\]"):
            function(a, np.ones_like(b))
    for function in each(backend, "solve", (a[0, 0], b), {}):
        assert_allclose(function(a[0, 0], b, errors="nan"), expected[0])
        assert function.redone == 0


@pytest.mark.parametrize("dtype", ["f", "D"])
@pytest.mark.parametrize("lower", [False, True])
def test_cholesky_gives_nan_exactly_where_scipy_raises(dtype, lower):
    random = np.random.default_rng(0)
    roots = oracle.gaussian(random, (600, 4, 3), dtype)
    shifts = random.choice([-1, 1], 600) * np.geomspace(np.finfo(dtype).eps / 99, 1, 600)
    a = (roots @ oracle.h(roots) + shifts[:, None, None] * np.eye(4)).astype(dtype)
    a = oracle.with_noise_opposite(a, lower)

    def raises(x):
        try:
            return scipy.linalg.cholesky(x, lower) is None
        except LinAlgError:
            return True

    fails = list(map(raises, a))
    for backend in LIGHT:
        for function in candidates(backend, "cholesky", a, lower):
            assert np.isnan(function(a, lower, errors="nan")[:, 0, 0]).tolist() == fails
    clearly, (function, *_) = a[shifts < -0.01], each("scipy", "cholesky", (a, lower), {})
    assert np.isnan(function(clearly, lower, errors="nan")).all() and function.reruns <= 2


@pytest.mark.parametrize("stack", [(), (1,), (4,)])
@pytest.mark.parametrize("name", FALLIBLE)
def test_when_every_matrix_fails(name, stack):
    args, kwargs = sound_call(name, stack=stack)
    function = getattr(Planner(effort="estimate"), name)
    result = function(*spoilt(args, 0, np.nan, ...), errors="nan", **kwargs)
    expected = function(*args, **kwargs)
    assert type(result) is type(expected)
    if name in ("det", "slogdet") and not stack:
        assert np.isnan(result).all()
    else:
        assert_nan_only_at(..., result, expected)


def test_calls_that_are_not_planned_take_the_flag_too():
    planner, ((a,), _) = Planner(), sound_call("cholesky", stack=(4,))
    b = np.array([np.eye(3), -np.eye(3), np.eye(3), np.eye(3)])
    values = planner.eigh(a, b, eigvals_only=True, errors="nan")
    assert_nan_only_at(1, values, scipy.linalg.eigvalsh(a))
    b[1] = 0
    x = planner.inv(b, assume_a="diagonal", errors="nan")
    assert_nan_only_at(1, x, np.array([np.eye(3)] * 4))
    assert planner.cholesky(np.ones((0, 0)), errors="nan").shape == (0, 0)


@pytest.mark.parametrize("unusual", [np.ma.array, lambda x: x.astype(object)])
def test_masked_and_object_arrays_that_scipy_takes(unusual):
    planner, stack = Planner(), unusual(np.array([np.eye(3), -np.eye(3)]))
    is_refused = np.lib.NumpyVersion(scipy.__version__) >= "1.18.0"
    with pytest.raises(
        ValueError, match="not supported" if is_refused else r"matrix \[1\]"
    ) as error:
        planner.cholesky(stack)
    if not is_refused:
        assert error.type is LinAlgError
        assert np.isnan(planner.cholesky(stack, errors="nan")[:, 0, 0]).tolist() == [False, True]
    with pytest.raises(ValueError, match="not supported"):
        planner.inv(stack, errors="nan")


def test_a_singular_matrix_of_one_entry():
    planner = Planner(effort="estimate")
    for a, b in [(0.0, 1.0), (np.zeros((1, 1)), np.ones((2, 1, 1)))]:
        assert np.isnan(planner.solve(a, b, errors="nan")).all()
        with pytest.raises(LinAlgError):
            planner.solve(a, b)


def test_a_mistake_in_the_call_still_raises():
    planner = Planner()
    for a in (np.ones((2, 3)), np.full((4, 2, 3), np.nan)):
        with pytest.raises(ValueError, match="square"):
            planner.inv(a, errors="nan")
    with pytest.raises(UsageError, match="unknown value of errors 'ignore'; choose from 'raise'"):
        planner.inv(np.eye(2), errors="ignore")
    with pytest.raises(UsageError, match="subset_by_value"):
        planner.eigh(np.eye(2), subset_by_value=(0, 2), errors="nan")
    with pytest.raises(TypeError, match="errors"):
        planner.matmul(np.eye(2), np.eye(2), errors="nan")


def test_the_flag_is_no_part_of_the_key_and_a_plan_keeps_it():
    key, singular = "inv(f64[2,2], check_finite=False)", np.ones((2, 2))
    plan = Planner().plan("inv", singular, check_finite=False, errors="nan")
    assert plan.problem == Planner().plan(key[:-1] + ", errors='nan')").problem == key
    assert np.isnan(pickle.loads(pickle.dumps(plan))(singular)).all()
    with pytest.raises(LinAlgError):
        plan(singular, errors="raise")
    planner = Planner(wisdom_only=True)
    assert np.isnan(planner.inv(singular, check_finite=False, errors="nan")).all()
    assert list(planner.stats()) == [key]
