"""The `cpp` products on small integers, where every order of summation gives the same bits."""

import itertools

import families
import numpy as np
import oracle
import pytest
from support import DTYPES, LAYOUTS, candidates

from linwise.core.effort import Effort

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


def assert_exact(a, b):
    """Returns the methods that served."""
    functions = candidates("cpp", "matmul", a, b, effort=Effort.EXHAUSTIVE)
    for function in functions:
        about = f"{function.candidate} on {a.shape} and {b.shape}"
        assert np.array_equal(function(a, b), a @ b) and function.reruns == 0, about
    return {function.candidate.partition("(")[0] for function in functions}


def test_every_height_and_width_of_tile(dtype):
    random = np.random.default_rng(0)
    for cols in range(1, 53):
        rows, depth = 1 + cols * 5 % 26, 1 + cols % 7
        a, b = (families.integers(random, (2, *x), dtype) for x in ((rows, depth), (depth, cols)))
        assert {"cpp.small", "cpp.blocked"} <= assert_exact(a, b)


@pytest.mark.parametrize(
    "shape", [(2, 2, 2), (3, 3, 3), (4, 4, 4), (9, 5, 1), (19, 27, 1), (6, 11, 19), (32, 32, 32)]
)
def test_stacks_in_any_layout_and_with_a_shared_operand(shape, dtype):
    random = np.random.default_rng(1)
    a, b = (families.integers(random, (37, *x), dtype) for x in (shape[:2], shape[1:]))
    layouts = [LAYOUTS[name] for name in ("C", "F", "transposed", "strided", "block", "reversed")]
    for first, second in itertools.pairwise([layouts[0], *layouts, layouts[0]]):
        for pair in ((a, b), (a[0], b), (a, b[0])):
            methods = assert_exact(first(pair[0]), second(pair[1]))
            assert methods == {"cpp.lanes", "cpp.small", "cpp.blocked"}


@pytest.mark.parametrize("layout", ["C", "transposed"])
def test_a_stack_times_vectors_notices_an_overflow(layout, dtype):
    a, b = np.ones((9, 19, 27), dtype), np.ones((9, 27, 1), dtype)
    a[4, -1] = np.finfo(dtype).max
    for function in candidates("cpp", "matmul", a := LAYOUTS[layout](a), b):
        with np.errstate(over="raise"), pytest.raises(FloatingPointError):
            function(a, b)


@pytest.mark.parametrize(
    "shape",
    [(61, 1024, 403), (403, 290, 11), (150, 8, 24)],
    ids=["rows that share a cache set", "narrow", "shallow"],
)
def test_special_paths_of_a_large_product(shape, dtype):
    random = np.random.default_rng(2)
    a, b = (families.integers(random, x, dtype) for x in (shape[:2], shape[1:]))
    for left in (a, a[::-1], np.asfortranarray(a)):
        assert assert_exact(left, b)


@pytest.mark.parametrize(("few", "more"), [(2, 2), (2, 7), (3, 45), (4, 256), (7, 45)])
def test_a_long_sum_with_a_small_result(few, more, dtype):
    random = np.random.default_rng(4)
    a, b = (families.integers(random, (5003, x), dtype) for x in (few, more))
    for left in (a, np.asfortranarray(a), a[::-1]):
        assert assert_exact(left.T, b) and assert_exact(b.T, left)
    a[-1] = b[-1] = np.finfo(dtype).max
    for function in candidates("cpp", "matmul", a.T, b):
        with np.errstate(all="raise"), pytest.raises(FloatingPointError):
            function(a.T, b)


@pytest.mark.parametrize("backend", ["cpp", "scipy", "numpy"])
@pytest.mark.parametrize("shape", [(37, 5), (203, 130), (50, 9000)])
def test_a_matrix_times_its_own_transpose(backend, shape, dtype):
    a = families.integers(np.random.default_rng(3), shape, dtype)
    almost = a.T.copy()
    almost[-1, -1] += 1
    for left in (a, np.asfortranarray(a)):
        for right in (left.T, a.T.copy(), oracle.h(a), almost):
            functions = candidates(backend, "matmul", left, right)
            assert functions
            for function in functions:
                assert np.array_equal(function(left, right), left @ right) and function.reruns == 0


@pytest.mark.parametrize("shape", [(40, 3, 3), (40, 7, 7), (5, 30, 30), (131, 131), (45, 600)])
def test_an_overflow_in_any_tile_goes_to_numpy(shape, dtype):
    random, large = np.random.default_rng(4), np.finfo(dtype).max ** 0.75
    *stack, n, depth = shape
    for row, col in [(0, 0), (n - 1, n - 1), (0, n - 1), random.integers(n, size=2)]:
        a, b = np.ones(shape, dtype), np.full((*stack, depth, n), 2, dtype)
        last = (-1,) * len(stack)
        a[(*last, row, -1)] = b[(*last, -1, col)] = large
        for right in (b, a.mT):
            for function in candidates("cpp", "matmul", a, right):
                with np.errstate(all="ignore"):
                    function(a, right)
                assert function.redone == 1, function.candidate


@pytest.mark.parametrize("count", [32, 45, 9001])
def test_points_times_a_tiny_matrix(count, dtype):
    random = np.random.default_rng(5)
    for sides in itertools.product(range(1, 5), repeat=2):
        points, b = (families.integers(random, x, dtype) for x in ((count, sides[0]), sides))
        for a in (points, np.asfortranarray(points), points[::-1]):
            assert assert_exact(a, b) and assert_exact(b.T, a.T)
    for row in (0, count - 1):
        a = np.ones_like(points)
        a[row] = np.finfo(dtype).max
        for function in candidates("cpp", "matmul", a, b):
            with np.errstate(all="ignore"):
                function(a, np.full_like(b, 2))
            assert function.redone == 1
