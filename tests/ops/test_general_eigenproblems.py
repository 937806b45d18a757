"""`eig`, `eigvals` and `schur` on the matrices that are hard for the QR iteration."""

import numpy as np
import oracle
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian, norm, ratio, wide
from support import DTYPES, candidates

from linwise import Planner
from linwise.core.effort import Effort


def similar(random, a):
    q = np.linalg.qr(random.standard_normal(a.shape))[0]
    return q @ a @ q.T


def coupled_exchanges(n, eta):
    """Day's family (1996), on which Francis's shifts make no progress."""
    a = np.kron(np.eye(n // 2), [[0, 1], [1, 0]])
    a[np.arange(2, len(a) + 2, 2) % len(a), np.arange(1, len(a), 2)] += eta
    return a


FAMILIES = {
    "Jordan block": lambda random, n: 2 * np.eye(n) + np.eye(n, k=1),
    "defective": lambda random, n: similar(random, 2 * np.eye(n) + np.eye(n, k=1)),
    "defective pairs": lambda random, n: similar(
        random, np.kron(np.eye(n // 2), [[1, 2], [-2, 1]]) + np.eye(n, k=2)
    ),
    "nilpotent": lambda random, n: similar(random, np.triu(random.standard_normal((n, n)), 1)),
    "companion": lambda random, n: scipy.linalg.companion(np.poly(np.linspace(-1, 2, n))),
    "cyclic": lambda random, n: np.roll(np.eye(n), 1, 0),
    "permutation": lambda random, n: np.eye(n)[random.permutation(n)],
    "coupled exchanges": lambda random, n: coupled_exchanges(n, 10.0 ** -random.integers(1, 10)),
    "Hadamard": lambda random, n: scipy.linalg.hadamard(n),
    "skew tridiagonal": lambda random, n: np.diag(x := random.random(n - 1), 1) - np.diag(x, -1),
    "Grcar": lambda random, n: np.triu(np.tril(np.ones((n, n)), 3)) - np.eye(n, k=-1),
    "graded": lambda random, n: random.standard_normal((n, n)) * np.geomspace(1, 1e-14, n),
    "rank one": lambda random, n: np.outer(*random.standard_normal((2, n))),
    "sparse": lambda random, n: random.standard_normal((n, n)) * (random.random((n, n)) < 2 / n),
    "zero": lambda random, n: np.zeros((n, n)),
}
# Their substitution may overflow, and is then left to LAPACK, which scales as it goes.
MAY_OVERFLOW = (
    "Jordan block",
    "defective pairs",
    "sparse",
    "graded",
    "nilpotent",
    "defective",
    "rank one",
)


def ours(name, a):
    functions = candidates("cpp", name, a, effort=Effort.EXHAUSTIVE)
    assert any("lanes" in function.candidate for function in functions) == (a.ndim > 2)
    return functions


def residual_ratio(a, values, vectors):
    residual = wide(a) @ wide(vectors) - vectors * values[..., None, :]
    return ratio(residual, np.maximum(norm(a), np.finfo(a.dtype).tiny), a.shape[-1], a.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("family", FAMILIES)
def test_hard_matrices_have_small_backward_errors(family, dtype):
    random = np.random.default_rng(0)
    for n in (2, 4, 8, 16):
        stack = np.array([FAMILIES[family](random, n) for _ in range(5)], dtype)
        # Balancing can cost the residual some digits, in LAPACK too.
        allowed = max(30, 10 * residual_ratio(stack, *scipy.linalg.eig(stack)))
        for function in ours("eig", stack):
            values, vectors = function(stack)
            assert residual_ratio(stack, values, vectors) < allowed, function.candidate
            assert_allclose(np.linalg.norm(vectors, axis=-2), 1, rtol=1e-5)
            assert family in MAY_OVERFLOW or not function.reruns, function.candidate
        for function in ours("eigvals", stack):
            values = function(stack)
            assert not function.reruns, function.candidate
            assert oracle.eigenvalue_ratio(values, stack) < 30 if stack.any() else not values.any()
        for function in ours("schur", stack):
            t, z = function(stack)
            assert not function.reruns, function.candidate
            assert oracle.schur_ratio(t, z, stack) < 30 if stack.any() else not t.any()


@pytest.mark.parametrize(("dtype", "span"), [("f", 1e5), ("F", 1e5), ("d", 1e30), ("D", 1e30)])
def test_balancing_keeps_the_eigenvalues_of_a_badly_scaled_matrix(dtype, span):
    random = np.random.default_rng(1)
    for n in (3, 7, 20):
        plain, scales = (
            gaussian(random, (6, n, n), dtype),
            2 ** np.round(np.log2(span) * random.uniform(-1, 1, (6, n))),
        )
        scaled = (plain * scales[..., None] / scales[..., None, :]).astype(dtype)
        for function in ours("eigvals", scaled):
            assert oracle.eigenvalue_ratio(function(scaled), plain) < 100 and not function.reruns


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_that_a_permutation_sets_apart_are_exact(dtype):
    random = np.random.default_rng(2)
    triangle, order = np.triu(gaussian(random, (5, 9, 9), dtype)), random.permutation(9)
    a = triangle[:, order][..., order]
    for function in ours("eigvals", a):
        assert_array_equal(np.sort(function(a)), np.sort(triangle.diagonal(0, 1, 2)))
        assert not function.reruns


@pytest.mark.parametrize("name", ["eig", "schur"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_matrix_in_lanes_does_not_depend_on_its_neighbours(name, dtype):
    random = np.random.default_rng(3)
    stack = gaussian(random, (40, 6, 6), dtype)
    mixed = stack.copy()
    mixed[1::2] = [
        FAMILIES[family](random, 6) for family in ("cyclic", "sparse", "zero", "Grcar")
    ] * 5
    for function in ours(name, stack):
        for alone, among in zip(function(stack), function(mixed), strict=True):
            assert_array_equal(alone[::2], among[::2])


@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e150, 1e300])
def test_extreme_scales(scale):
    a = gaussian(np.random.default_rng(4), (5, 5), "d")
    for backend in ("cpp", "scipy", "numpy"):
        planner = Planner(backends=[backend])
        for values in planner.eigvals(a * scale), planner.eig([a * scale, a])[0][0]:
            assert_allclose(np.sort(values / scale), np.sort(np.linalg.eigvals(a)))


def test_vectors_are_real_only_if_the_whole_stack_has_real_values():
    planner, turn = Planner(backends=["cpp"]), [[0.0, -1], [1, 0]]
    for _ in ("miss", "hit"):
        assert [x.dtype for x in planner.eig(np.diag([1.0, 2]))] == ["D", "d"]
        assert [x.dtype for x in planner.eig(np.array(turn))] == ["D", "D"]
        assert planner.eig(np.diag([1j, 2]).real + 0j)[1].dtype == "D"
    bad = np.array([turn, np.full((2, 2), np.nan)])
    for backend in ("cpp", "scipy"):
        vectors = Planner(backends=[backend]).eig(bad, errors="nan")[1]
        assert_allclose(vectors[0] * 2**0.5, [[1, 1], [-1j, 1j]])


def test_what_is_not_planned_is_scipys():
    planner, a = Planner(), gaussian(np.random.default_rng(5), (4, 4), "d")
    calls = [
        ("eig", (a, a.T), {}),
        ("eig", (a,), {"left": True}),
        ("eigvals", (a,), {"homogeneous_eigvals": True}),
        ("schur", (a,), {"sort": "lhp"}),
    ]
    for name, args, kwargs in calls:
        theirs = getattr(scipy.linalg, name)(*args, **kwargs)
        np.testing.assert_equal(getattr(planner, name)(*args, **kwargs), theirs)
    assert not planner.stats()
