"""`cpp`'s values of tridiagonal and bidiagonal matrices, each checked by Sturm's count."""

import platform

import numpy as np
import pytest
from precise import extended
from support import candidates, python

from linwise.core.effort import Effort


def entries(family, random, n, epsilon=2e-16):
    """A diagonal, and what lies beside it."""
    i, ones, noise = np.arange(n), np.ones(n), random.standard_normal((2, n))
    d, e = {
        "Gaussian": lambda: noise,
        "constant": lambda: (ones, ones),
        "singular Laplacian": lambda: (2 - (i % (n - 1) == 0), -ones),
        "glued Wilkinson": lambda: (abs(i % 21 - 10) + 0.5, np.where(i % 21 == 20, 1e-7, 1)),
        "one cluster": lambda: (ones, 50 * epsilon * noise[1]),
        "low rank": lambda: noise * np.where(i < 5, 1, 5 * epsilon),
        "graded down": lambda: noise * np.geomspace(1, epsilon, n),
        "graded up": lambda: noise * np.geomspace(epsilon, 1, n),
        "any sizes": lambda: noise * 10 ** random.uniform(-3, 0, (2, n)),
        "blocks": lambda: (noise[0], noise[1] * (i % 37 != 36)),
        "zeros on the diagonal": lambda: (noise[0] * (i % 50 != 7), ones),
    }[family]()
    return d, e[:-1]


FAMILIES = [
    "Gaussian",
    "constant",
    "singular Laplacian",
    "glued Wilkinson",
    "one cluster",
    "low rank",
    "graded down",
    "graded up",
    "any sizes",
    "blocks",
    "zeros on the diagonal",
]


def count_below(d, e, points):
    pivots, count = np.ones_like(points), 0
    for diagonal, square in zip(extended(d), np.append(0, extended(e) ** 2), strict=True):
        pivots = diagonal - points - square / np.where(pivots == 0, 1e-250, pivots)
        count += pivots < 0
    return count


def assert_are_eigenvalues(d, e, values, errors, about):
    """They are the largest, ascending."""
    numbers, values = np.arange(len(d) - len(values), len(d)), extended(values)
    assert (count_below(d, e, values - errors) <= numbers).all(), about
    assert (count_below(d, e, values + errors) > numbers).all(), about


def blocked(name, a):
    found = candidates("cpp", name, a, effort=Effort.EXHAUSTIVE)
    found = [function for function in found if "blocked" in function.candidate]
    assert found
    return found


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize("n", [12, 25, 97, 420])
def test_an_eigenvalues_error_does_not_grow_with_the_size(n, dtype):
    """That of the QL iteration does."""
    random = np.random.default_rng(n)
    for family in FAMILIES:
        d, e = (x.astype(dtype) for x in entries(family, random, n, np.finfo(dtype).eps))
        a = np.diag(d) + np.diag(e, 1) + np.diag(e, -1)
        for function in blocked("eigvalsh", a):
            error = 4 * np.finfo(dtype).eps * np.abs(a).sum(0).max()
            assert_are_eigenvalues(d, e, function(a), error, f"{function.candidate} on {family}")
            assert function.reruns == 0


@pytest.mark.parametrize("n", [12, 25, 97, 420])
def test_singular_values_have_small_relative_errors(n):
    random = np.random.default_rng(n)
    for family in ("Gaussian", "constant", "glued Wilkinson", "one cluster", "blocks"):
        d, e = entries(family, random, n)
        d = np.copysign(np.abs(d) + 0.4, d)  # A graded matrix would be reordered, and so rounded.
        a, beside = np.diag(d) + np.diag(e, 1), np.insert(d, range(1, n), e)
        for function in blocked("svdvals", a):
            values, about = function(a)[::-1], f"{function.candidate} on {family}"
            errors = (8 + n / 8) * np.finfo(float).eps * values
            assert_are_eigenvalues(np.zeros(2 * n), beside, values, errors, about)
            assert function.reruns == 0


@pytest.mark.parametrize("least", [1e-20, 1e-55, 1e-70, 1e-140])
def test_entries_of_any_range_keep_the_small_eigenvalues(least):
    sizes = np.geomspace(least, 1, 60)
    d, e = sizes * np.resize([1, 1, -1], 60), np.sqrt(sizes[1:] * sizes[:-1]) / 3
    a = np.diag(d) + np.diag(e, 1) + np.diag(e, -1)
    for function in blocked("eigvalsh", a):
        values = function(a)
        assert_are_eigenvalues(d, e, values, 1e-14 * np.abs(values), function.candidate)
        assert function.reruns == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the modes have other numbers")
@pytest.mark.parametrize("mode", [0x400, 0x800, 0xC00], ids=["down", "up", "to zero"])
def test_bisection_ends_under_directed_rounding(mode):
    script = """
        import ctypes, sys, numpy as np, linwise
        planner = linwise.Planner(effort="estimate", backends=["cpp"])
        noise = np.random.default_rng(0).standard_normal((100, 40, 40))
        ctypes.CDLL(None).fesetround(int(sys.argv[1]))
        for sign in (1, -1):
            for a in sign * np.eye(40) + 1e-16 * noise:
                assert np.allclose(planner.eigvalsh(a), sign) and np.allclose(planner.svdvals(a), 1)
    """
    python(script, mode, timeout=20)
