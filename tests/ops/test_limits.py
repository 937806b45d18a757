"""Calls that no kernel sees: empty, invalid, unplanned or too large for a library."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support import installed_backends

from linwise import NoBackendError, Planner
from linwise.core import references
from linwise.core.effort import Effort
from linwise.ops.reading import read_problem
from linwise.timing.op_problem import OpProblem


def offer(backend, problem):
    return OpProblem(read_problem(problem), 2).offer(backend, Effort.EXHAUSTIVE)


@pytest.mark.parametrize("trans", ["c", 7, None, 1.5])
def test_invalid_trans(trans):
    with pytest.raises(ValueError, match="trans must be"):
        Planner().solve_triangular(np.eye(2), np.ones(2), trans=trans)


def test_empty_operands():
    planner = Planner()
    assert_array_equal(planner.matmul(np.ones((3, 0)), np.ones(0)), np.zeros(3))
    assert planner.cholesky(np.ones((0, 0))).shape == (0, 0)
    assert planner.cho_factor(np.ones((0, 0)))[0].shape == (0, 0)
    assert planner.solve_triangular(np.eye(2), np.ones((2, 0))).shape == (2, 0)


def test_big_endian_input_to_an_unplanned_call():
    a = np.array([[2, 0], [0, 3]], ">f8")
    assert_allclose(Planner().inv(a, assume_a="diagonal"), [[0.5, 0], [0, 1 / 3]])


@pytest.mark.parametrize("backend", [name for name in installed_backends() if name != "tvm"])
def test_more_than_2_to_the_31_elements(backend):
    declined = offer(backend, "solve_triangular(f32[50000,50000], f32[50000])").declined
    assert declined is None if backend in ("cpp", "numpy", "numba") else "32 bits" in declined


def test_syevd_is_not_offered_where_its_workspace_overflows():
    assert "scipy.evd" in offer("scipy", "eigh(f64[32766,32766])").candidates
    assert list(offer("scipy", "eigh(f64[32767,32767])").candidates) == ["scipy.evr"]
    with pytest.raises(NoBackendError, match="overflows above 32,766 rows"):
        Planner(backends=["numpy"], effort="estimate").plan("eigh(f64[32767,32767])")


def test_the_planner_may_take_its_references_place(monkeypatch):
    planner, singular = Planner(backends=["cpp", "scipy"]), np.ones((2, 2))
    for name in ("solve", "inv", "det", "cholesky", "cho_solve", "lu_factor", "lu_solve", "eigh"):
        assert references.scipy_linalg(name).__code__ is getattr(scipy.linalg, name).__code__
        monkeypatch.setattr(scipy.linalg, name, getattr(planner, name))
    monkeypatch.setattr(np.linalg, "slogdet", planner.slogdet)
    monkeypatch.setattr(np, "matmul", planner.matmul)
    assert_allclose(scipy.linalg.solve(2 * np.eye(2), [2, 4], assume_a="diagonal"), [1, 2])
    assert scipy.linalg.det(singular) == np.linalg.slogdet(singular).sign == 0
    assert np.matmul([[2]], [[3]]) == 6
    for function in (scipy.linalg.inv, scipy.linalg.cholesky):
        with pytest.raises(np.linalg.LinAlgError):
            function(singular)
