"""Who serves a routed call on a machine with many cores."""

import numpy as np
import pytest
import scipy.linalg
import support

import linwise
from linwise.core import system

CALLS = {
    "small": lambda a: np.linalg.cholesky(a[:600, :600]),
    "cholesky": np.linalg.cholesky,
    "inv": lambda a: np.linalg.inv(a[:800, :800]),
    "one column": lambda a: scipy.linalg.solve_triangular(a, a[0]),
    "stack": lambda a: np.linalg.cholesky(np.stack([a[:700, :700]] * 32)),
}


@pytest.mark.parametrize(
    ("cores", "backends", "left"),
    [
        (4, None, set()),
        (16, None, {"cholesky"}),
        (64, None, {"cholesky", "inv"}),
        (64, ["cpp"], set()),
    ],
)
def test_a_large_factorisation_stays_with_its_library(monkeypatch, cores, backends, left):
    monkeypatch.setattr(system, "usable_cores", lambda: cores)
    a, found = np.eye(1600) + 0.01, set()
    for name, call in CALLS.items():
        planner = linwise.Planner(wisdom=":memory:", threads=cores, backends=backends)
        monkeypatch.setattr(linwise, "planner", planner)
        with linwise.install():
            result = call(a)
        assert np.allclose(result, call(a))
        if not support.calls(planner):
            found.add(name)
    assert found == left
