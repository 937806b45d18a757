"""The loop behind `@`."""

import concurrent.futures
import operator

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, python

import linwise
from linwise.core import native
from linwise.interpose import targets

RANDOM = np.random.default_rng(0)
SHAPES = [
    ((40, 3, 3), (40, 3, 3)),
    ((40, 6, 24), (24, 5)),
    ((3, 8), (40, 8, 3)),
    ((3, 1, 4, 4), (20, 4, 4)),
    ((40, 5, 7), (7,)),
    ((70, 33), (33, 50)),
    ((3000, 3), (3, 3)),
]


def sample(shape, dtype=np.float64):
    real, imaginary = RANDOM.integers(-9, 10, (2, *shape))  # So that every sum is exact.
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.fixture
def planner(default_planner):
    planner = default_planner(backends=["cpp"])
    linwise.install()
    return planner


def served(planner):
    return sum(s["calls"] for s in planner.stats().values() if s["backend"] == "cpp")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_our_kernels_give_numpys_product(default_planner, dtype, layout):
    planner = default_planner(backends=["cpp"])
    for shapes in SHAPES:
        a, b = (LAYOUTS[layout](sample(shape, dtype)) for shape in shapes)
        expected, before = a @ b, served(planner)
        with linwise.install():
            for product in (a @ b, np.matmul(a, b)):
                np.testing.assert_array_equal(product, expected, strict=True)
                assert product.strides == expected.strides
        assert served(planner) >= before + 2 or not expected.flags.c_contiguous


def test_numpy_still_casts_wraps_and_writes_to_out(default_planner):
    class Tagged(np.ndarray):
        pass

    def results():
        a, b = stack.copy(), stack[::-1]
        yield from (np.float32(a) @ b, a.astype(int) @ b.astype(int), a.view(Tagged) @ b)
        yield np.ma.masked_less(a, -7) @ b
        yield np.matmul(a, b, out=np.empty(a.shape, order="F"))
        yield np.matmul(a, b, axes=[(2, 1), (1, 2), (0, 1)], dtype=np.complex64)
        yield np.einsum("nij,njk->nik", a, b, optimize=True)
        yield operator.imatmul(a, a).copy()
        yield a[:0] @ b[:0]
        yield a[..., :0] @ b[:, :0]

    planner, stack = default_planner(), sample((30, 4, 4))
    expected = list(results())
    with linwise.install():
        for found, wanted in zip(results(), expected, strict=True):
            assert type(found) is type(wanted)
            np.testing.assert_array_equal(np.ma.getmask(found), np.ma.getmask(wanted))
            np.testing.assert_array_equal(np.asarray(found), np.asarray(wanted), strict=True)
    assert served(planner) >= 4


def test_small_products_and_those_with_a_vector_never_reach_the_planner(planner):
    for left, right in [((3,), (3,)), ((8, 8), (8, 8)), ((500, 500), (500,))]:
        sample(left) @ np.ones(right)
    assert not planner.stats()


@pytest.mark.parametrize("backend", ["cpp", "scipy"])
@pytest.mark.parametrize(
    ("entry", "trouble"), [(1e200, "overflow"), (np.inf, "invalid"), (1e-200, "underflow")]
)
def test_errstate_hears_what_it_would_have(default_planner, backend, entry, trouble):
    planner, a = default_planner(backends=[backend]), np.eye(32)
    bad = a.copy()
    bad[-1, -1] = entry
    with np.errstate(all="ignore"):
        expected = bad @ bad.copy()
    with linwise.install():
        with np.errstate(all="raise"):
            np.testing.assert_array_equal(a @ a.copy(), a)
            with pytest.raises(FloatingPointError, match=trouble):
                bad @ bad.copy()
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(bad @ bad.copy(), expected)
    assert [s["backend"] for s in planner.stats().values()] == [backend]


def test_one_product_of_a_stack_may_be_not_a_number(planner):
    a = sample((5000, 3, 3))
    a[4321, 1, 1] = np.nan
    np.testing.assert_array_equal(a @ a, (a[..., None] * a[:, None]).sum(2))
    assert served(planner) == 1


def test_threads_multiply_while_it_is_installed_and_removed(default_planner):
    def multiply(size):
        a = stacks[size]
        expected = np.einsum("nij,njk->nik", a, a)
        return all(np.array_equal(a @ a, expected) for _ in range(400))

    planner, stacks = default_planner(effort=None), {n: sample((200, n, n)) for n in range(2, 8)}
    linwise.install()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        outcomes = [pool.submit(multiply, size) for size in stacks]
        while concurrent.futures.wait(outcomes, 0.01).not_done:
            linwise.uninstall()
            linwise.install()
    assert all(outcome.result() for outcome in outcomes) and served(planner)


def test_at_a_named_effort_a_product_is_raced_and_stays_right(default_planner, large_budget):
    planner, a = default_planner(effort="measure", backends=["cpp", "numpy"]), sample((320, 6, 6))
    expected = a @ a
    with linwise.install():
        assert all(np.array_equal(a @ a, expected) for _ in range(100))
    assert [row["source"] for row in planner.stats().values()] == ["measured"]
    assert "numpy.matmul" in planner.plan("matmul", a, a).timings


def test_a_plug_in_may_win_and_use_the_operator_itself(default_planner, plug_ins):
    plug_ins("honest")
    planner, a = default_planner(backends=["honest"]), sample((40, 40))
    expected = a @ a
    with linwise.install():
        for _ in range(3):
            np.testing.assert_array_equal(a @ a, expected)
    assert [(s["backend"], s["calls"]) for s in planner.stats().values()] == [("honest", 3)]


def test_an_interruption_inside_the_loop_reaches_the_program(plug_ins):
    plug_ins("moody")
    source = """
        import os, time, numpy as np, linwise
        linwise.install()
        a = np.eye(40)
        a @ a
        os.environ["TRIAL_MOOD"] = "raise KeyboardInterrupt"
        try:
            a @ a
            time.sleep(0.01)
        except KeyboardInterrupt:
            del os.environ["TRIAL_MOOD"]
            print((a @ a).trace())
    """
    assert python(source, LINWISE_BACKENDS="moody").stdout == "40.0\n"


def test_the_rest_is_routed_where_the_loop_cannot_be_replaced(default_planner, monkeypatch):
    native.extension.restore_products(np.matmul)
    monkeypatch.setattr(targets, "matmul", object)
    planner, a = default_planner(), sample((40, 3, 3)) + 40 * np.eye(3)
    with linwise.install():
        np.testing.assert_allclose(np.linalg.inv(a) @ a, [np.eye(3)] * 40, atol=1e-14)
    assert [problem.partition("(")[0] for problem in planner.stats()] == ["inv"]
