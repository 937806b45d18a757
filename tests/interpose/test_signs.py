"""Routed eigenvectors and singular vectors are the installed library's, signs and all."""

import functools
import itertools

import numpy as np
import pytest
import scipy.linalg
from agreement import EIGH, FAMILIES, SVD, assert_promise, counts, matrices, survey, total
from oracle import assert_sign_rule, gaussian
from support import candidates, candidates_with

import linwise
from linwise.core import blas
from linwise.ops import signs
from linwise.ops.base import CallOptions

FUNCTIONS = {f"eigh, {k}": x for k, x in EIGH.items()} | {f"svd, {k}": x for k, x in SVD.items()}
USUAL = [EIGH["numpy"], EIGH["evd, upper"], SVD["numpy"], SVD["gesdd"]]


@pytest.fixture
def random(default_planner):
    default_planner()
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_size_keeps_its_signs_as_often_as_the_original(random, name, dtype):
    function = FUNCTIONS[name]
    small = total(
        counts(random, function, matrices(random, "dense", 6, (n, n), dtype), n % 2)
        for n in range(1, 35)
    )
    assert_promise(small)
    assert_promise(survey(random, function, "dense", dtype, 1, 32, 30, 6))
    assert_promise(large := survey(random, function, "dense", dtype, 33, 110, 6, 2))
    # NumPy rounds a double result to single precision, and that may hide who computed it.
    if dtype in "dD" or "numpy" not in name:
        assert small.by_original < small.total / 10 and not large.by_original


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize(
    "shape", [(205, 205), (420, 420), (300, 170), (170, 300), (2500, 40), (40, 2500), (9000, 3)]
)
def test_large_matrices_have_the_same_vectors(random, shape, dtype):
    thin = functools.partial(np.linalg.svd, full_matrices=False)
    for function in USUAL[:3] if shape[0] == shape[1] else [thin if max(shape) > 500 else USUAL[2]]:
        found = counts(random, function, matrices(random, "dense", 1, shape, dtype))
        assert (found.routed, found.by_original) == (0, 0)


@pytest.mark.parametrize("dtype", "dD")
def test_each_side_of_the_shape_from_which_lapack_starts_with_qr(random, dtype):
    shapes = [(m, n) for n in (2, 3, 9, 30) for m in range(n * 3 // 2, 2 * n + 1)]
    for function in (SVD["numpy"], SVD["gesvd"]):
        stacks = (matrices(random, "dense", 3, x[::way], dtype) for x in shapes for way in (1, -1))
        assert_promise(total(counts(random, function, x, i % 3 == 0) for i, x in enumerate(stacks)))


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "dense"])
def test_exact_structure(random, family):
    for function in USUAL:
        assert_promise(small := survey(random, function, family, "dD", 1, 32, 12, 12))
        assert small.routed <= small.total / 20  # However often rounding picks the vectors.
        assert_promise(survey(random, function, family, "dDfF", 33, 70, 8, 2))


def test_small_graded_matrices(random):
    for n, function in itertools.product((3, 4, 6), USUAL[::2]):
        scales = np.geomspace(1, 1e-6, n)
        stack = gaussian(random, (2000, n, n), "d") * np.outer(scales, scales)
        assert_promise(counts(random, function, stack, is_stacked=True))


def test_drivers_that_only_iterate_keep_a_graded_matrixs_small_values_and_their_vectors(random):
    x, scales = random.standard_normal((40, 40)), np.geomspace(1, 1e-10, 40)
    a = (x @ x.T / 40 + np.eye(40)) * np.outer(scales, scales)
    for function, place in [(EIGH["ev"], 0), (SVD["gesvd"], 1)]:
        theirs = function(a)
        with linwise.install():
            ours = function(a)
        np.testing.assert_allclose(ours[place], theirs[place], rtol=1e-10)
        assert 0 < abs(abs(ours[1 - place]) - abs(theirs[1 - place])).max() < 1e-10


def test_scipys_default_eigh_of_two_rows(random):
    for family in ("dense", "diagonal", "small integers"):
        assert (
            counts(random, scipy.linalg.eigh, matrices(random, family, 40, (2, 2), "d")).routed == 0
        )


@pytest.mark.parametrize("n", [5, 30])
def test_scipys_default_eigh_keeps_the_sign_of_a_value_of_zero(random, n):
    weights = (half := random.random((20, n, n))) + half.mT
    laplacians = weights.sum(-1)[..., None] * np.eye(n) - weights
    for is_stacked in (False, True):
        assert counts(random, scipy.linalg.eigh, laplacians, is_stacked).by_original == 20


def test_a_pivot_of_negative_zero_is_left_to_the_original(random):
    stack = matrices(random, "sparse, with negative zeros", 30, (40, 40), "d")
    assert counts(random, np.linalg.svd, stack).routed == 0
    skew = 1j * (stack - stack.mT + (dense := gaussian(random, stack.shape, "d")) - dense.mT)
    assert counts(random, lambda a: scipy.linalg.eigh(a, np.eye(40)), skew[:8]).routed == 0


def test_a_tall_matrix_keeps_the_signs_of_pivots_that_are_exactly_zero(random):
    stack = matrices(random, "block-diagonal", 4, (3000, 36), "d")
    found = counts(random, SVD["gesdd"], stack)
    assert found.routed <= 1 and not found.by_original


@pytest.mark.parametrize("family", ["block-diagonal", "one entry a row", "sparse"])
def test_a_tall_qr_keeps_them_too(random, family):
    for a in matrices(random, family, 4, (3000, 12), "d"):
        for ours in candidates("cpp", "qr", a, mode="economic"):
            r, expected = ours(a, mode="economic")[1], scipy.linalg.qr(a, mode="economic")[1]
            assert np.allclose(r, expected) and ours.reruns == 0


def test_a_tall_matrix_whose_pivots_fade_into_rounding_error(random):
    centres = np.linspace(4, 96, 20) + random.normal(0, 0.2, (8, 1, 20))
    offsets = (np.linspace(0, 100, 1500)[:, None] - centres) / random.uniform(1, 2, (8, 1, 20))
    jacobians = np.concatenate([np.exp(-(offsets**2)) * offsets**k for k in range(3)], axis=-1)
    stack = np.where(abs(jacobians) > 1e-9, jacobians, 0)
    assert counts(random, SVD["gesdd"], stack).routed == 0


@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_every_kernel_has_the_signs_or_doubts(random, name):
    for n in (1, 2, 3, 7, 16, 25, 30):
        stack = gaussian(random, (19, n, n), "D")
        expected, steps = getattr(np.linalg, name)(stack), signs.known_steps("numpy", name)
        for by_rows in (False, True):
            for label, run in candidates_with(CallOptions(False, (), by_rows, steps), name, stack):
                if label.startswith("cpp"):
                    for ours, theirs in zip(run(stack), expected, strict=True):
                        np.testing.assert_allclose(ours, theirs, atol=1e-10, err_msg=label)
                else:
                    assert run(stack) is None


def with_repeats(random, n):
    basis = np.linalg.qr(random.standard_normal((n, n)))[0]
    repeated = (basis * np.maximum(np.arange(n), n // 2)) @ basis.T
    low = (points := random.standard_normal((n, n - 2))) @ points.T
    return [np.eye(n), 0.3 + 0.7 * np.eye(n), (repeated + repeated.T) / 2, low]


@pytest.mark.parametrize("n", [3, 4, 9, 25, 26, 32])
def test_up_to_32_rows_the_original_serves_at_repeated_values(random, n):
    stack = np.array(with_repeats(random, n))
    for function in FUNCTIONS.values():
        assert counts(random, function, stack).by_original == len(stack)
    mixed = np.concatenate([stack, gaussian(random, (20, n, n), "d")])
    for function in USUAL:
        found = counts(random, function, mixed, is_stacked=True)
        assert found.routed <= 1 and found.by_original == len(stack)


@pytest.mark.parametrize("n", [2, 3, 10, 32])
def test_a_seeded_multivariate_normal_draws_the_same_samples(random, n):
    covariances = np.cov(random.standard_normal((n, 3 * n))), *with_repeats(random, n)[:3]

    def draws():
        for cov in covariances:
            yield np.random.RandomState(2).multivariate_normal(np.zeros(n), cov, 3)
            for method in ("svd", "eigh"):
                generator = np.random.default_rng(2)
                yield generator.multivariate_normal(np.zeros(n), cov, 3, method=method)

    expected = list(draws())
    with linwise.install():
        np.testing.assert_allclose(list(draws()), expected, atol=1e-10)
    assert {problem.partition("(")[0] for problem in linwise.planner.stats()} >= {"eigh", "svd"}


def test_two_rows_with_an_exact_tie_are_still_ours(random):
    hopping = gaussian(random, 50, "D")
    bands = hopping[:, None, None] * np.tri(2, k=-1)
    for stack in (bands, bands.real + np.diag([1.0, -1]), bands.real + np.eye(2)):
        found = counts(random, np.linalg.eigh, stack, is_stacked=True)
        assert found.routed == 0 and found.by_original < 40


def test_larger_matrices_of_low_rank_are_ours_and_keep_their_leading_vectors(random):
    a = (points := random.standard_normal((60, 20))) @ points.T
    expected = np.linalg.eigh(a)[1][:, -20:], np.linalg.svd(a)[0][:, :20]
    with linwise.install():
        found = np.linalg.eigh(a)[1][:, -20:], np.linalg.svd(a)[0][:, :20]
    assert 0 < abs(found[0] - expected[0]).max() < 1e-10
    # LAPACK's own signs for this SVD change with the last bits about half of the time.
    assert 0 < abs(abs(found[1]) - abs(expected[1])).max() < 1e-10


def test_a_hermitian_svd_whose_values_tie_with_their_opposites(random):
    for n in range(2, 9):
        turn = np.linalg.qr(random.standard_normal((n, n)))[0]
        a = (turn * (np.arange(n) - (n - 1) / 2)) @ turn.T
        expected = np.linalg.svd(a, hermitian=True)
        with linwise.install():
            np.testing.assert_array_equal(np.linalg.svd(a, hermitian=True).U, expected.U)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_signs_keeps_the_rule(random, name):
    for stack in (gaussian(random, (9, 4, 4), "D"), gaussian(random, (40, 40), "d"), np.eye(3) - 2):
        with linwise.install(any_signs=True):
            assert_sign_rule(FUNCTIONS[name](stack)["eigh" in name])


@pytest.fixture
def unchecked():
    signs.known_steps.cache_clear()
    yield
    signs.known_steps.cache_clear()


def test_another_lapack_than_openblas_keeps_its_calls(random, unchecked, monkeypatch):
    monkeypatch.setattr(blas, "is_openblas", lambda package: package == "scipy")
    stack = gaussian(random, (5, 6, 6), "d")
    assert counts(random, np.linalg.eigh, stack).by_original == 5
    assert counts(random, SVD["gesdd"], stack).by_original == 0


@pytest.mark.parametrize("from_rows", [0, 26])
def test_an_openblas_with_other_signs_keeps_its_calls(unchecked, monkeypatch, from_rows):
    def svd(a):
        u, values, vh = scipy.linalg.svd(a)
        return (-u, values, -vh) if len(a) >= from_rows else (u, values, vh)

    monkeypatch.setattr(signs, "scipy_linalg", lambda name: svd)
    assert signs.known_steps("numpy", "svd") and not signs.known_steps("scipy", "svd")
