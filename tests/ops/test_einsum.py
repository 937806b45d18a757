"""Pairwise contractions against NumPy's own loop."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from support import LAYOUTS, candidates

from linwise import Planner
from linwise.backends.contraction import order
from linwise.ops.forms import axis_order


def pairwise(*args):
    functions = [f for x in ("cpp", "numpy") for f in candidates(x, "einsum", *args)]
    return [function for function in functions if "pairwise" in function.candidate]


def assert_like_numpys(result, subscripts, *operands):
    expected = np.einsum(subscripts, *operands)
    assert (type(result), result.dtype) == (type(expected), expected.dtype)
    assert (result.shape, axis_order(result)) == (expected.shape, axis_order(expected))
    assert not any(np.shares_memory(result, x) for x in operands)
    wide = [x.astype(np.clongdouble) for x in operands]
    bound = np.einsum(subscripts, *map(abs, wide)) * np.finfo(result.dtype).eps
    assert (abs(result - np.einsum(subscripts, *wide)) <= 12 * bound).all()


def random_call(random, longest):
    """With diagonals, broadcast axes, ellipses, implicit results, scalars and mixed dtypes."""
    letters = [*"aBcdE"[: random.integers(1, 6)]]
    lengths = {x: random.choice([1, 2, 3, 5]) for x in letters} | {letters[0]: longest}
    terms, operands = [], []
    for _ in range(random.integers(2, 6)):
        term = random.choice(letters, random.integers(5), replace=True)
        term = term if random.random() < 0.1 else [*dict.fromkeys(term)]
        is_broadcast = random.random() < 0.1
        shape = [1 if is_broadcast and x == term[0] else lengths[x] for x in term]
        outer = [(), (), (), (2,), (3, 1)][random.integers(5)]
        terms.append("..." * bool(outer) + "".join(term))
        values = 4 * gaussian(random, (*outer, *shape), random.choice([*"dddffDF"]))
        values = np.asarray(
            values.real.astype("i2") if operands and random.random() < 0.1 else values
        )
        axes = random.permutation(values.ndim)
        if values.ndim > 1:
            layout = LAYOUTS[random.choice(["C", "C", "block", "strided", "reversed"])]
            values = layout(values.transpose(axes)).transpose(np.argsort(axes))
        operands.append(values)
    used = [*dict.fromkeys("".join(terms).replace(".", ""))]
    result = "..." + "".join(random.permutation(used)[: random.integers(4)])
    return ",".join(terms) + f"->{result}" * (random.random() < 0.8), *operands


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_sliced", [False, True])
def test_random_contractions(seed, is_sliced, monkeypatch):
    monkeypatch.setattr(order, "_BYTES_IN_CACHE", 64 if is_sliced else 2**19)
    random, served = np.random.default_rng([seed, is_sliced]), 0
    for _ in range(60):
        call = random_call(random, 43 if is_sliced else 4)
        for function in pairwise(*call):
            result = function(*call)
            if not function.reruns:
                served += 1
                assert_like_numpys(result, *call)
    assert served > 120


def test_one_route_follows_each_calls_own_sizes_and_strides():
    planner, random = Planner(backends=["cpp"], effort="estimate"), np.random.default_rng(0)
    for n, axes in [(40, (0, 2, 1)), (37, (1, 0, 2)), (40, (1, 0, 2)), (33, (2, 0, 1))]:
        a = np.ascontiguousarray(random.random((n, 3, 4)).transpose(axes)).transpose(
            np.argsort(axes)
        )
        call = "eij,ejk->eik", a, random.random((n, 4, 2))[:, ::-1]
        assert_like_numpys(planner.einsum(*call), *call)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("nk,ni,nj->kij", [(4000, 30)] * 3),
        ("ij,ik,il,jkl->i", [(3000, 40)] * 3 + [(40, 40, 40)]),
        ("ab,bc,cd,da,ac,bd->", [(40, 40)] * 6),
        ("eaijk,ebk->eaibj", [(3000, 8, 3, 3, 3), (3000, 8, 3)]),
    ],
)
def test_intermediates_stay_under_four_times_the_operands_and_result(subscripts, shapes):
    operands = [*map(np.random.default_rng(0).random, shapes)]
    expected = np.einsum(subscripts, *operands, optimize=("greedy", 10**8))
    functions = pairwise(subscripts, *operands)
    assert functions
    for function in functions:
        assert_allclose(function(subscripts, *operands), expected)
        tracemalloc.start()
        function(subscripts, *operands)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 4 * sum(x.nbytes for x in (*operands, expected)) and not function.reruns


def test_a_broadcast_operand_is_not_written_out():
    a, b = np.broadcast_to(np.ones((1, 2, 1)), (2200, 2, 2200)), np.ones((2200, 2200, 1))[:1]
    for function in pairwise("ijk,lkm->ij", a, b):
        assert (function("ijk,lkm->ij", a, b) == 2200).all() and function.reruns == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e308])
def test_a_result_that_is_not_finite_is_numpys(bad):
    a, b, c = np.random.default_rng(0).integers(-2, 3, (3, 6, 6)).astype(float)
    a[1, 2] = a[1, 3] = bad
    for call in [("ij,jk,kl->il", a, b, c), ("ij,ij,ij->ij", a, a, c), ("ij,kl->ik", a, b)]:
        for function in pairwise(*call):
            assert_array_equal(function(*call), np.einsum(*call))
            assert function.reruns == 1


def test_an_intermediate_that_would_underflow_is_avoided():
    call = "ij,jk,k->i", np.full((9, 9), 1e300), np.full((9, 9), 1e-200), np.full(9, 1e-200)
    for function in pairwise(*call):
        assert_allclose(function(*call), 81e-100)


def test_large_entries_alone_do_not_send_it_to_numpy():
    call = "ij,jk,k->i", np.float32(2e11 * np.eye(9)), np.eye(9, dtype="f"), np.ones(9, "f")
    for function in pairwise(*call):
        assert_allclose(function(*call), 2e11)
        assert not function.reruns


def test_the_number_of_threads_changes_no_bit():
    random = np.random.default_rng(0)
    call = "eqai,eqbi,eq->eba", *map(random.random, [(900, 8, 7, 3), (900, 8, 5, 3), (900, 8)])
    first, second = (function(*call) for function in candidates("cpp", "einsum", *call))
    assert_array_equal(first, second)


def test_the_prior_takes_an_order_only_where_it_should_gain():
    planner, a = Planner(effort="estimate"), np.ones((3000, 12))
    planner.einsum("ni,ni->n", a, a), planner.einsum("ni,ij,nj->n", a, a[:12], a)
    assert [row["backend"] for row in planner.stats().values()] == ["numpy", "cpp"]


def test_the_rest_is_numpys():
    planner, a = Planner(), np.arange(9).reshape(3, 3)
    assert np.shares_memory(planner.einsum("ii->i", a), a)
    assert_array_equal(planner.einsum("ij,jk", a, a), a @ a, strict=True)
    assert planner.einsum("ij,jk", a / 1, a, out=(out := np.empty((3, 3)))) is out
    assert planner.einsum("ij,jk", a / 1, a, dtype="f", casting="unsafe").dtype == "f"
    assert planner.einsum("ij,jk", a / 1, a, order="F").flags.f_contiguous
    assert not planner.stats()
    assert_array_equal(planner.einsum(a / 1, [27, ...], a, [..., 1], [1, 27, ...]).shape, [3, 3, 3])
    assert planner.plan("einsum('b...,...B->Bb...', f64[3,3], i64[3,3])").backend


@pytest.mark.parametrize(
    "subscripts", ["ij,jk->x", "ij,jk", "i,j", "...i,...i->", "i1,ij", "ii,ij"]
)
def test_mistakes_get_numpys_errors(subscripts):
    operands = np.ones((2, 3)), np.ones((2, 3))
    with pytest.raises(ValueError) as theirs:
        np.einsum(subscripts, *operands)
    with pytest.raises(ValueError) as ours:
        Planner().einsum(subscripts, *operands)
    assert str(ours.value) == str(theirs.value)
