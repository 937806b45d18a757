"""`numpy.einsum` under `install`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import calls

import linwise
from linwise.ops.forms import axis_order

RANDOM = np.random.default_rng(0)
A, B, X = RANDOM.random((3000, 8, 3)), RANDOM.random((8, 3)), RANDOM.random((70, 70))


def both_ways(planner, *args, **kwargs):
    """The number of calls that the planner saw, of two."""
    theirs = np.einsum(*args, **kwargs)
    before = calls(planner, "einsum")
    with linwise.install():
        results = [np.einsum(*args, **kwargs) for _ in range(2)]
    for ours in results:
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        assert axis_order(ours) == axis_order(theirs)
        assert_allclose(ours, theirs, rtol=1e-5)
    return calls(planner, "einsum") - before


@pytest.mark.parametrize(
    "call",
    [
        ("eai,aj->eij", A, B),
        ("e a i, a j -> j i e", A, B),
        ("...ai,aj", np.asfortranarray(A), B + 1j),
        ("ij,jk,ki", X, X, X),
        ("ij,jk,,kl", X, X.astype("f"), np.array(2), np.eye(70, dtype=bool)),
        (X, [0, 1], X, [1, 2], X, [2, 3], [3, 0]),
        ("ab,bc,cd,de,ef,fg,gh", *[X[:7, :7]] * 7),
    ],
)
def test_large_contractions_are_ours(default_planner, call):
    assert both_ways(planner := default_planner(), *call) == 2
    assert "pairwise" in next(iter(planner.stats().values()))["candidate"]


def test_other_calls_never_reach_the_planner(default_planner):
    planner, whole = default_planner(), np.arange(4900).reshape(70, 70)
    for args, kwargs in [
        (("ij,jk", B, B.T), {}),
        (("eai->ie", A), {}),
        (("ij,jk", whole, whole), {}),
        (("ij,jk", X.astype("e"), X.astype("e")), {}),
        (("ij,jk", X, X.astype(">d")), {}),
        (("ij,jk", X, np.ma.array(X)), {}),
        (("ij,jk,", X, X, 2.0), {}),
        (("ij,jk", X, X), {"order": "F"}),
        (("ij,jk", X, X), {"dtype": complex}),
        (("ij,jk", X, X), {"out": np.empty((70, 70))}),
        (("ij,jk", X, X), {"optimize": True}),
    ]:
        assert not both_ways(planner, *args, **kwargs), args[0]
    assert both_ways(planner, "ij,jk", X, X, optimize=False) == 2
    with linwise.install():
        np.einsum("ii->i", target := X.copy())[:] = 0
    assert not target.trace()


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        (("ij,jk->x", X, X), {}),
        (("ij,jk", X, X[:60]), {}),
        (("ij,jk", X, X), {"out": False}),
        (("ij,jk", X, X), {"other": False}),
        (("i.j,jk", X, X), {}),
        (("ij," + "k" * 200, X, X), {}),
        ((X, [0, 1], X, [1, 2], X, [2, 99]), {}),
        ((X, [0, 1], X, [1, 2], X, [2, 3.0]), {}),
    ],
)
def test_errors_are_numpys(default_planner, args, kwargs):
    default_planner()
    with pytest.raises((TypeError, ValueError)) as theirs:
        np.einsum(*args, **kwargs)
    with linwise.install(), pytest.raises(type(theirs.value)) as ours:
        np.einsum(*args, **kwargs)
    assert str(ours.value) == str(theirs.value)


def test_infinities_and_nans_are_numpys_and_nothing_warns(default_planner):
    default_planner()
    a = X - 0.5
    a[3, 4], a[5, 6] = np.inf, 1e308
    with linwise.install(), np.errstate(all="raise"):
        ours = np.einsum("ij,jk,kl", a, a, X)
    assert_array_equal(ours, np.einsum("ij,jk,kl", a, a, X))
