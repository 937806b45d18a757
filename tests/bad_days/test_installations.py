"""With a part of its surroundings missing or different, linwise still answers."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import python

ANSWERS = """
import sys, numpy as np, linwise
a = np.eye(3) + 1
for effort in ("measure", "estimate"):
    planner = linwise.Planner(effort=effort, backends=sys.argv[1:] or ["cpp", "scipy"])
    assert np.allclose(a @ planner.inv(a), np.eye(3))
    assert np.allclose(planner.lu_solve(planner.lu_factor(a + 0j), a), np.eye(3))
    print(planner.stats()["lu_factor(c128[3,3])"]["backend"])
print(planner.explain("inv", a))
"""


@pytest.mark.parametrize("integer", ["int64_t", "long"])
def test_a_scipy_with_64_bit_integers(integer):
    # The pointers lead nowhere, so calling one would crash.
    disguise = f"""
import ctypes
from linwise.core import blas
blas.bundled_scipy_routine = lambda name: None
from scipy.linalg import cython_blas, cython_lapack
new, name = ctypes.pythonapi.PyCapsule_New, b"void ({integer} *, {integer} *, double *)"
new.restype, new.argtypes = ctypes.py_object, [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
for module in (cython_blas, cython_lapack):
    module.__pyx_capi__ = dict.fromkeys(module.__pyx_capi__, new(8, name, None))
"""
    done = python(disguise + ANSWERS, "scipy")
    assert done.stdout.split()[:2] == ["scipy", "scipy"] and done.stderr == ""


def test_libraries_whose_symbols_are_out_of_reach():
    script = """
        import numpy as np, linwise
        from linwise.core import blas
        blas.bundled_scipy_routine = blas.numpy_routine = lambda name: None
        a = np.eye(40) + 0.1j
        for backend in ("numpy", "scipy"):
            planner = linwise.Planner(wisdom=":memory:", backends=[backend])
            for op in ("solve", "solve_triangular"):
                assert planner.plan(op, a, a).source == "measured"
            assert np.allclose(planner.solve(a, a), np.eye(40))
    """
    assert python(script).stderr == ""


@pytest.mark.parametrize(
    ("missing", "backends"),
    [("avx512 avx2", ["cpp"]), ("avx512 avx2 baseline neon", ["cpp", "scipy"])],
)
def test_missing_kernel_libraries(missing, backends):
    hidden = {f"linwise._kernels_{name}": None for name in missing.split()}
    done = python(f"import sys; sys.modules.update({hidden})" + ANSWERS, *backends)
    assert done.stdout.split()[:2] == [backends[-1]] * 2 and done.stderr == ""
    assert ("no kernel library loads" in done.stdout) == ("baseline" in missing)


def test_no_home_folder():
    homeless = """
import os, pwd
del os.environ["XDG_DATA_HOME"]
os.environ.pop("HOME", None)
pwd.getpwuid = lambda uid: {}[uid]
"""
    assert "no home folder" in python(homeless + ANSWERS).stderr
    assert not list(Path().iterdir())


def test_processes_that_fill_numbas_cache_at_once_share_no_file(tmp_path):
    pytest.importorskip("numba")
    script = """
        import sys, numpy as np, linwise
        planner = linwise.Planner(wisdom=":memory:", effort="estimate", backends=["numba"])
        for dtype in sys.argv[1:]:
            a = np.arange(9, dtype=dtype).reshape(3, 3)
            assert (planner.matmul(a, a) == a @ a).all()
    """

    def run(*dtypes):
        return python(script, *dtypes, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stderr

    with ThreadPoolExecutor() as pool:
        assert not any(pool.map(run, "fd"))
    assert not run("f", "d")
    # numba's race is over the numbering of the versions that one index lists.
    assert [len(list(Path("cache").rglob(kind))) for kind in ("*.nbi", "*.1.nbc")] == [2, 2]
