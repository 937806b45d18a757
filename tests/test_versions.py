"""The oldest libraries that linwise accepts, and builds of Python and NumPy of other kinds."""

import ctypes
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from support import python

from linwise.core import blas, floors


def test_the_floors_are_those_that_the_package_states():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    stated = dict(re.findall(r"(\w+)(?:-cpu)?>=([\d.]+)", str(project)))
    assert floors.FLOORS.items() <= stated.items()


@pytest.mark.parametrize(
    ("version", "is_accepted"),
    [
        *[(old, False) for old in ("1.13.1", "2.5.1+cu121")],
        *[(new, True) for new in ("2.6.0+cpu", "2.10.0", "2.9.0a0+git1234", "3.0.0.dev20261201")],
    ],
)
def test_versions_are_compared_as_numbers(version, is_accepted):
    assert (floors.why_too_old("torch", version) is None) == is_accepted


@pytest.mark.parametrize(
    ("package", "call"),
    [
        ("numpy", "inv(numpy.eye(2))"),
        ("scipy", "inv(scipy.linalg.pascal(2) * 0)"),
        ("jax", "inv(jax.numpy.eye(2))"),
        ("torch", "inv(torch.eye(2))"),
    ],
)
def test_a_library_below_its_floor_is_named(package, call):
    pytest.importorskip(package)
    program = f"""
        import scipy.linalg, {package}
        {package}.__version__ = "0.7.0"
        import linwise
        linwise.planner.{call}
    """
    message = f"linwise needs {package} {floors.FLOORS[package]} or later, and 0.7.0 is installed"
    assert message in python(program, check=False).stderr.splitlines()[-1]


def test_threads_share_a_planner_and_the_gil_stays_as_it_was():
    program = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)
        before = has_gil()
        import numpy as np, linwise

        def work(seed):
            random = np.random.default_rng(seed)
            for n in random.integers(1, 40, 300):
                a, b = random.normal(size=(3, n, n)) + 3 * n * np.eye(n), np.ones((3, n, 1))
                assert np.allclose(a @ linwise.planner.solve(a, b), b)
                assert np.allclose(a @ np.linalg.inv(a), np.eye(n))

        with linwise.install(), ThreadPoolExecutor(6) as pool:
            list(pool.map(work, range(6)))
        assert has_gil() == before
    """
    assert python(program, LINWISE_EFFORT="estimate").stderr == ""


def test_accelerates_names_for_lapack_are_found(monkeypatch):
    Path("lapack.cpp").write_text('extern "C" void dgetrf$NEWLAPACK$ILP64() {}')
    subprocess.run(["c++", "-shared", "-fPIC", "-o", "lapack.so", "lapack.cpp"], check=True)
    library = ctypes.CDLL(str(Path("lapack.so").resolve()))
    monkeypatch.setattr(blas, "_linked_by", lambda package: library)
    monkeypatch.setattr(blas, "numpy_takes_wide_integers", lambda: True)
    address = ctypes.cast(library["dgetrf$NEWLAPACK$ILP64"], ctypes.c_void_p).value
    assert blas.numpy_routine("dgetrf") == address and blas.numpy_routine("dgetri") is None
