"""Routed `eig`, `eigvals`, `schur` and `expm` give what the installed library would."""

import numpy as np
import pytest
import scipy.linalg
from agreement import FAMILIES, GENERAL, assert_promise, counts, matrices, survey, total
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_sign_rule, gaussian
from support import calls

import linwise
from linwise.ops.forms import axis_order, flattened

FUNCTIONS = [np.linalg.eig, np.linalg.eigvals, scipy.linalg.eig, scipy.linalg.eigvals]
FUNCTIONS += [scipy.linalg.schur, scipy.linalg.expm]


@pytest.fixture
def random(default_planner):
    default_planner()
    return np.random.default_rng(0)


def both_ways(function, *args, **kwargs):
    theirs = function(*args, **kwargs)
    with linwise.install():
        missed, hit = (function(*args, **kwargs) for _ in range(2))
    np.testing.assert_equal(flattened(missed), flattened(hit))
    return hit, theirs


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("name", GENERAL)
def test_order_and_signs_are_kept_as_often_as_the_original_keeps_them(random, name, dtype):
    function = GENERAL[name]
    found = total(
        counts(random, function, matrices(random, "dense", 12, (n, n), dtype), n % 2)
        for n in (*range(1, 18), 24, 33)
    )
    assert_promise(found)
    assert_promise(large := survey(random, function, "dense", dtype, 34, 75, 4, 2))
    if dtype in "dD":
        assert found.by_original < found.total / 5 and not large.by_original


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "dense"])
def test_exact_structure(random, family):
    for name in ("numpy eig", "eigvals", "schur", "order in schur"):
        assert_promise(survey(random, GENERAL[name], family, "dD", 1, 16, 12, 10))
        assert_promise(survey(random, GENERAL[name], family, "dD", 17, 75, 3, 3))


def test_a_complex_matrixs_vectors_are_the_same(random):
    for n in (2, 3, 9, 30, 60):
        found = counts(random, np.linalg.eig, matrices(random, "dense", 9, (n, n), "D"), n < 30)
        assert (found.routed, found.by_original) == (0, 0)


@pytest.mark.parametrize("n", [76, 100])
def test_where_lapack_takes_many_shifts_the_original_serves(random, n):
    for function in FUNCTIONS[:5]:
        np.testing.assert_equal(*map(flattened, both_ways(function, gaussian(random, (n, n), "d"))))


@pytest.mark.parametrize("n", [3, 5, 12, 32])
def test_where_rounding_alone_decides_the_original_serves(random, n):
    q = np.linalg.qr(gaussian(random, (n, n), "d"))[0]
    tied = {
        "repeated values": q @ np.diag([1.0, *range(1, n)]) @ q.T,
        "a defective value": q @ (np.diag([1.0, *range(1, n)]) + np.eye(n, k=1)) @ q.T,
        "a Laplacian": 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1),
        "a circulant": scipy.linalg.circulant(gaussian(random, n, "D")),
        "a real matrix as a complex one": q + 0j,
    }
    for name, a in tied.items():
        for ours, theirs in zip(*both_ways(np.linalg.eig, a), strict=True):
            assert_array_equal(ours, theirs, name)


@pytest.mark.parametrize("n", [33, 40, 64, 75])
def test_a_simple_value_keeps_its_place_beside_a_repeated_one(random, n):
    for a in (np.ones((n, n)) / n, np.ones((n, n)) - np.eye(n), np.outer(*[np.arange(1.0, n)] * 2)):
        for function in FUNCTIONS[:5]:
            np.testing.assert_equal(*map(flattened, both_ways(function, a)))


def test_a_complex_stack_with_repeated_values_is_ours(random):
    thin = gaussian(random, (50, 8, 6), "D")
    a = 20 * np.eye(8) + thin @ thin.mT
    (values, vectors), theirs = both_ways(np.linalg.eig, a)
    assert_allclose(a @ vectors, vectors * values[:, None], atol=1e-12)
    assert (vectors != theirs[1]).any((1, 2)).mean() > 0.9


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("dtype", "fdFDl")
@pytest.mark.parametrize("stack", [(), (6,), (2, 3)])
def test_forms_follow_the_values_as_the_originals_do(default_planner, function, dtype, stack):
    planner = default_planner()
    real = np.broadcast_to(np.array([[9, 2, 1], [1, 5, 3], [2, 1, -4]], dtype), (*stack, 3, 3))
    mixed = real.copy()
    mixed[(0,) * len(stack)] = [[1, 2, 7], [-5, 3, 1], [1, -3, 1]]
    for a in (real, mixed, real):
        ours, theirs = both_ways(function, a)
        assert type(ours) is type(theirs)
        for x, y in zip(flattened(ours), flattened(theirs), strict=True):
            assert (type(x), x.dtype, x.shape) == (type(y), y.dtype, y.shape)
            assert axis_order(x) == axis_order(y)
            assert_allclose(abs(x), abs(y), atol=1e-4 * abs(y).max())
    assert calls(planner) == 6


def test_doubtful_matrices_of_a_stack_are_the_originals(random):
    a = gaussian(random, (20, 4, 4), "d")
    a[3], a[7] = np.ones((4, 4)), np.roll(np.eye(4), 1, 0)
    for function in (np.linalg.eig, scipy.linalg.eig, scipy.linalg.schur):
        for ours, theirs in zip(*both_ways(function, a), strict=True):
            assert_array_equal(ours[3], theirs[3])
            assert not np.array_equal(ours, theirs)


@pytest.mark.parametrize("function", FUNCTIONS[:5])
def test_errors_are_the_originals(random, function):
    for a in (np.full((3, 3), np.nan), np.ones((2, 3)), np.ones(3)):
        with pytest.raises(ValueError) as theirs:
            function(a)
        with linwise.install(), pytest.raises(type(theirs.value)) as ours:
            function(a)
        assert str(ours.value) == str(theirs.value)


def test_schur_in_place(random):
    a = np.asfortranarray(gaussian(random, (5, 5), "d"))
    theirs = scipy.linalg.schur(given := a.copy("F"), overwrite_a=True)
    with linwise.install():
        t, z = scipy.linalg.schur(work := a.copy("F"), overwrite_a=True)
    assert np.shares_memory(t, work) == np.shares_memory(theirs[0], given)
    assert_allclose(z @ t @ z.T, a)


@pytest.mark.parametrize("n", [4, 100])
def test_our_own_rule_is_for_those_who_ask(random, n):
    a = gaussian(random, (n, n), "d")
    with linwise.install(any_signs=True):
        assert_sign_rule(np.linalg.eig(a)[1])
    assert_sign_rule(linwise.linalg.eig(a).eigenvectors)
    assert calls(linwise.planner, "eig") == 2
