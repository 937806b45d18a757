"""`expm` against extended precision, beside SciPy's."""

import functools

import mpmath
import numpy as np
import pytest
import scipy.linalg
from agreement import with_other_last_bits
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from support import DTYPES, candidates, installed_backends

from linwise import Planner
from linwise.core.effort import Effort


def generator(random, a):
    return abs(a) - np.diag(abs(a).sum(1))


def hump(random, a):
    """It decays in the end, but first grows by orders of magnitude."""
    q = np.linalg.qr(a)[0]
    return q @ (3 * np.triu(a, 1) - np.diag(random.uniform(0.05, 0.3, len(a)))) @ q.conj().T


def with_large_corner(random, a):
    """As in the exponential that gives a derivative, or an integral."""
    half = len(a) // 2
    a = a / 8
    a[half:, :half], a[:half, half:] = 0, 1e4 * a[:half, half:]
    return a


def badly_scaled(random, a):
    scales = np.geomspace(1, 1e3, len(a))
    return a / 8 * scales[:, None] / scales


FAMILIES = {
    "dense": lambda random, a: a / 2,
    "skew": lambda random, a: 5 * (a - a.conj().T),
    "decaying": lambda random, a: -a @ a.conj().T / 4 - np.eye(len(a)),
    "stiff generator": lambda random, a: 10 * generator(random, a),
    "hump": hump,
    "triangle": lambda random, a: np.triu(a),
    "stiff triangle": lambda random, a: (
        np.tril(a, -1) * 100 - np.diag(np.geomspace(0.1, 300, len(a)))
    ),
    "nilpotent": lambda random, a: 10 * np.triu(a, 1),
    "large corner": with_large_corner,
    "badly scaled": badly_scaled,
}


def exact(a):
    with mpmath.workdps(50):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), complex)


@functools.cache
def examples(family, dtype):
    random = np.random.default_rng(0)
    each = [FAMILIES[family](random, gaussian(random, (5, 5), dtype)) for _ in range(10)]
    stack = (np.array(each) * np.geomspace(0.01, 20, 10)[:, None, None]).astype(dtype)
    return stack, np.array([*map(exact, stack)])


def errors(results, expected):
    return abs(results - expected).sum(1).max(1) / abs(expected).sum(1).max(1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("family", FAMILIES)
def test_it_is_as_accurate_as_scipys(family, dtype):
    (stack, expected), floor = examples(family, dtype), 5 * np.finfo(dtype).eps
    theirs = np.maximum(errors(scipy.linalg.expm(stack), expected), floor)
    # On an ill-conditioned matrix one error is a matter of luck.
    nearby = [with_other_last_bits(np.random.default_rng(seed), stack) for seed in range(3)]
    noise = np.max([errors(scipy.linalg.expm(a), expected) for a in nearby], axis=0)
    for function in candidates("cpp", "expm", stack, effort=Effort.EXHAUSTIVE):
        ours = np.maximum(errors(function(stack), expected), floor)
        assert not function.reruns, function.candidate
        assert (ours < 10 * np.maximum(theirs, noise)).all(), function.candidate
        assert np.log(ours / theirs).mean() < np.log(1.5), function.candidate


@pytest.mark.parametrize("backend", [x for x in ("torch", "tf_eager") if x in installed_backends()])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_framework_takes_only_the_norms_that_it_is_good_for(backend, family):
    stack, expected = examples(family, np.float64)
    theirs = errors(scipy.linalg.expm(stack), expected)
    for function in candidates(backend, "expm", stack):
        assert (errors(function(stack), expected) < 10 * np.maximum(theirs, 5 * 2.0**-52)).all()
        assert function.redone < len(stack) or abs(stack[0]).sum(0).max() > 8


@functools.cache
def chains(n, dtype):
    """Birth and death, over short times. Its uniformised series has no cancellation."""
    steps = np.eye(n, k=1) + np.eye(n, k=-1) / 2
    steps += np.diag(1.5 - steps.sum(1))
    times = 2.0 ** np.array([-17, -12, -7, -3, 0])[:, None, None]
    expected = term = np.exp(-1.5 * times) * np.eye(n)
    for k in range(1, n + 40):
        expected = expected + (term := term @ steps * times / k)
    return (times * (steps - 1.5 * np.eye(n))).astype(dtype), expected


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [4, 5, 6, 10, 16, 27, 50, 70])
def test_the_entries_at_the_ends_of_long_paths_keep_their_digits(n, dtype):
    (stack, expected), limits = chains(n, dtype), np.finfo(dtype)
    is_normal = expected > limits.tiny / limits.eps
    for function in candidates("cpp", "expm", stack, effort=Effort.EXHAUSTIVE):
        assert_allclose(function(stack)[is_normal], expected[is_normal], rtol=np.cbrt(limits.eps))
        assert not function.reruns


@pytest.mark.parametrize("backend", [x for x in ("torch", "tf_eager") if x in installed_backends()])
def test_a_framework_leaves_no_zero_at_the_end_of_a_path(backend):
    stack, _ = chains(10, np.float64)
    (function,) = candidates(backend, "expm", stack)
    assert function(stack).all()


def test_a_large_corner_costs_the_small_blocks_no_digit():
    a = gaussian(np.random.default_rng(1), (3, 3), "d")
    whole = np.block([[a, 1e12 * a.T], [0 * a, a]])
    for function in candidates("cpp", "expm", whole):
        assert_allclose(function(whole)[:3, :3], exact(a).real, atol=3e-15)
        assert not function.reruns


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_matrix_of_a_stack_has_its_own_scaling(dtype):
    stack = gaussian(np.random.default_rng(2), (32, 4, 4), dtype) / 100
    mixed = stack.copy()
    mixed[1::2] = 1e4 * (stack - stack.conj().mT)[1::2]
    for function in candidates("cpp", "expm", stack):
        assert_array_equal(function(stack)[::2], function(mixed)[::2])
        assert not function.reruns


@pytest.mark.parametrize("dtype", DTYPES)
def test_zeros_and_a_triangles_diagonal_are_exact(dtype):
    a = 10 * np.triu(gaussian(np.random.default_rng(3), (6, 5, 5), dtype))
    a[0] = 0
    for function in candidates("cpp", "expm", a):
        result = function(a)
        assert not np.tril(result, -1).any() and not function.reruns
        assert_array_equal(result[0], np.eye(5))
        diagonals = (x.diagonal(0, 1, 2) for x in (result, np.exp(a)))
        assert_allclose(*diagonals, rtol=4 * np.finfo(dtype).eps)


def test_what_overflows_is_scipys():
    stack = np.array([np.eye(2), [[800, 1], [1, 0]], [[-1e200, 1], [0, 0]]])
    with np.errstate(all="ignore"):
        assert_allclose(Planner(backends=["cpp"]).expm(stack), scipy.linalg.expm(stack))
