"""SciPy's calls that may overwrite an operand, or name a driver, a subset or a second matrix."""

import functools
import itertools

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg as s
from oracle import conditioned, gaussian
from support import calls

import linwise
from linwise.ops.forms import axis_order, flattened

RANDOM = np.random.default_rng(0)


def assert_alike(ours, theirs):
    assert type(ours) is type(theirs)
    for x, y in zip(flattened(ours), flattened(theirs), strict=True):
        assert type(x) is type(y)
        if isinstance(y, np.ndarray):
            assert (x.dtype, x.shape, axis_order(x)) == (y.dtype, y.shape, axis_order(y))
        if y is not None:
            np.testing.assert_allclose(x, y, rtol=1e-9, atol=1e-10)


def is_originals(ours, theirs):
    return all(map(np.array_equal, flattened(ours), flattened(theirs)))


def both_ways(call):
    """Whether a kernel served, on a miss and on a hit."""
    theirs = call()
    with linwise.install():
        results = call(), call()
    for ours in results:
        assert_alike(ours, theirs)
    assert is_originals(*results)
    return not is_originals(results[0], theirs)


DEFINITE = conditioned(RANDOM, (), 9, "d", hermitian=True)
LU, CHOLESKY = s.lu_factor(gaussian(RANDOM, (9, 9), "d")), s.cho_factor(DEFINITE)
A, B = {"overwrite_a": True}, {"overwrite_b": True}
# Each function, and the shapes of its operands. None is the definite matrix.
OVERWRITING = {
    "solve": (functools.partial(s.solve, **A, **B), (9, 9), (9, 2)),
    "solve_triangular": (functools.partial(s.solve_triangular, **B), None, (9, 3)),
    "a vector": (functools.partial(s.solve_triangular, **B), None, (9,)),
    "inv": (functools.partial(s.inv, **A), (9, 9)),
    "det": (functools.partial(s.det, **A), (9, 9)),
    "cholesky": (functools.partial(s.cholesky, **A), None),
    "cho_solve": (lambda b: s.cho_solve(CHOLESKY, b, **B), (9, 2)),
    "lu_factor": (lambda a: s.lu_factor(a, True), (9, 9)),
    "lu_solve": (lambda b: s.lu_solve(LU, b, **B), (9,)),
    "tall lu": (functools.partial(s.lu, **A), (9, 5)),
    "wide lu": (functools.partial(s.lu, permute_l=True, **A), (5, 9)),
    "qr": (functools.partial(s.qr, mode="economic", **A), (9, 5)),
    "wide qr": (functools.partial(s.qr, **A), (5, 9)),
    "eigh": (functools.partial(s.eigh, driver="evd", **A), (9, 9)),
    "eigh with b": (functools.partial(s.eigh, **A, **B), (9, 9), None),
    "svd": (functools.partial(s.svd, **A), (9, 5)),
    "lstsq": (functools.partial(s.lstsq, lapack_driver="gelss", **A, **B), (9, 4), (9,)),
}


@pytest.mark.parametrize("name", OVERWRITING)
def test_a_result_is_in_an_operand_where_scipys_is_and_no_other_is_written(default_planner, name):
    planner, (function, *shapes) = default_planner(), OVERWRITING[name]
    for order in "CF":
        given = [DEFINITE if x is None else gaussian(RANDOM, x, "d") for x in shapes]
        theirs = function(*(spoilt := [x.copy(order) for x in given]))
        if name == "tall lu" and np.triu(theirs[1], 1).any():
            continue  # SciPy 1.18 spoils L in place, and such a call is left to it.
        before = calls(planner)
        with linwise.install():
            for _ in ("miss", "hit"):
                ours = function(*(operands := [x.copy(order) for x in given]))
                assert_alike(ours, theirs)
                assert not is_originals(ours, theirs) or name == "det"
                for operand, its_like, fresh in zip(operands, spoilt, given, strict=True):
                    pairs = list(zip(flattened(ours), flattened(theirs), strict=True))
                    for x, y in pairs:
                        assert (x is operand) == (y is its_like)
                        assert np.shares_memory(x, operand) == np.shares_memory(y, its_like)
                    holds_result = any(np.shares_memory(x, operand) for x, _ in pairs)
                    assert np.array_equal(operand, fresh) != holds_result
        assert calls(planner) == before + 2


def test_the_original_gets_an_unspoilt_operand_when_it_must_serve(default_planner):
    default_planner()
    read_only = DEFINITE.copy("F")
    read_only.flags.writeable = False
    with linwise.install():
        s.cholesky(DEFINITE.copy("F"), **A)
        with pytest.raises(np.linalg.LinAlgError, match=r"9-th leading minor|info = \[9\]"):
            s.cholesky((DEFINITE - np.diag([0] * 8 + [9])).copy("F"), **A)
        factor = s.cholesky(read_only, **A)
    np.testing.assert_allclose(factor, s.cholesky(DEFINITE), atol=1e-14)


def test_cho_factor_in_place_leaves_in_the_other_triangle_what_scipy_does(default_planner):
    default_planner()
    for order in "CF":
        expected = s.cho_factor(spoilt := DEFINITE.copy(order), **A)[0]
        with linwise.install():
            s.cho_factor(operand := DEFINITE.copy(order), **A)
        np.testing.assert_allclose(
            operand, spoilt if np.shares_memory(expected, spoilt) else DEFINITE
        )


def test_radau(default_planner):
    planner, rates = default_planner(), -50 * DEFINITE
    assert both_ways(
        lambda: (
            scipy.integrate.solve_ivp(
                lambda t, y: rates @ y, (0, 1), np.ones(9), "Radau", [0.1, 1], jac=rates
            ).y
        )
    )
    assert {problem.partition("(")[0] for problem in planner.stats()} >= {"lu_factor", "lu_solve"}


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("n", [3, 12, 40])
def test_eigh_with_a_driver_a_subset_or_b(default_planner, n, dtype):
    default_planner()
    a, b = gaussian(RANDOM, (n, n), dtype), conditioned(RANDOM, (), n, dtype, hermitian=True)
    subsets = [{"subset_by_index": [1, n - 1]}, {"subset_by_index": (0, 1)}]
    subsets += [{"subset_by_value": (-np.inf, 0.5)}, {"subset_by_value": [-1, 40]}]
    alone = [*({"driver": x} for x in ("ev", "evd", "evx")), subsets[0] | {"driver": "evx"}]
    paired = [{}, *({"driver": x} for x in ("gv", "gvd", "gvx"))]
    for operands, kinds in [((a,), alone + subsets), ((a, b), paired + subsets)]:
        for flags, lower, function in itertools.product(kinds, (False, True), (s.eigh, s.eigvalsh)):
            is_ours = both_ways(functools.partial(function, *operands, lower=lower, **flags))
            # So few values may agree to the bit.
            is_short = n == 3 or flags.get("subset_by_index") == (0, 1)
            assert is_ours or (is_short and function is s.eigvalsh), flags
    assert both_ways(lambda: s.pinvh(b))


def test_subsets_that_are_left_to_scipy(default_planner):
    default_planner()
    small, large = gaussian(RANDOM, (8, 8), "d"), gaussian(RANDOM, (90, 90), "d")
    assert both_ways(lambda: s.eigh(large, subset_by_index=[50, 89]))
    assert not both_ways(lambda: s.eigh(large, subset_by_index=[88, 89]))
    assert not both_ways(lambda: s.eigh(small, subset_by_index=[0, 7]))
    at_a_value = [float(s.eigvalsh(small)[3]), 9]
    assert not both_ways(lambda: s.eigh(small, subset_by_value=at_a_value))
    assert not both_ways(lambda: s.eigh(small, DEFINITE[:8, :8], type=2))
    with linwise.install():
        s.eigh(small, subset_by_index=[0, 2])
        for subset in ([0, 8], [3, 2], [-1, 2]):
            with pytest.raises(ValueError, match="indices are not valid"):
                s.eigh(small, subset_by_index=subset)
        with pytest.raises(ValueError, match="cannot compute subsets"):
            s.eigh(small, subset_by_index=[0, 2], driver="evd")
        with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
            s.eigh(small, -np.eye(8))


def test_lu_has_scipys_permutation_where_pivots_tie(default_planner):
    default_planner()
    stack = RANDOM.integers(-3, 4, (1500, 4, 4)).astype(float)
    assert both_ways(lambda: s.lu(stack, p_indices=True))


def test_nothing_underflows_that_would_not_in_scipy(default_planner):
    default_planner()
    tiny = DEFINITE * 1e-300
    strictly = np.errstate(all="raise")
    assert both_ways(strictly(lambda: s.eigh(tiny, subset_by_value=(0, 1))))
    assert both_ways(strictly(lambda: s.lstsq(tiny, DEFINITE[0] + 1, lapack_driver="gelsy")))


@pytest.mark.parametrize("driver", ["gelss", "gelsy"])
def test_lstsq_with_another_driver(default_planner, driver):
    default_planner()
    solve = functools.partial(s.lstsq, lapack_driver=driver)
    for shape, sides, dtype in itertools.product([(9, 4), (6, 6), (4, 9)], [(), (2,)], "dD"):
        a, b = gaussian(RANDOM, shape, dtype), gaussian(RANDOM, (shape[0], *sides), dtype)
        assert both_ways(functools.partial(solve, a, b))
        assert not both_ways(functools.partial(solve, a, b, cond=0.0))
    low = gaussian(RANDOM, (6, 3), "d") @ gaussian(RANDOM, (3, 6), "d")
    assert both_ways(lambda: solve(low, np.ones(6), cond=1e-9)) == (driver == "gelss")
