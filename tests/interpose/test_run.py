"""`linwise run` changes the time a program takes and nothing else."""

import sys
from pathlib import Path

import pytest
from support import linwise, python

PROGRAM = """
    import pickle, sys, warnings
    import numpy as np, scipy.linalg as sl
    from scipy.linalg import cho_factor, cho_solve

    def show(function, *args, **kwargs):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = function(*args, **kwargs)
                for x in result if isinstance(result, tuple | list) else [result]:
                    # SciPy 1.18 changed the order of its Cholesky factor.
                    order = function is not sl.cholesky and getattr(x, "strides", "")
                    print(type(x), np.asarray(x).dtype, order)
                    print(np.round(x, 5) + 0)
            except Exception as error:
                print(type(error), error)
        print([warning.category.__name__ for warning in caught])

    a = np.array([[4.0, 1, 2], [0.5, 5, 1], [1, 0.25, 6]])
    b, singular = np.arange(3.0), np.ones((3, 3))
    inputs = [a, a.T, a + 1j * np.tri(3, k=-1), np.float32(a), a.tolist(), np.array([a, 2 * a]), -a]
    inputs += [np.asmatrix(a), np.ma.array(a), singular, a * np.nan, np.diag([1, 1, 1e-30]), a[:2]]
    for x in inputs * 2:
        for library in (np.linalg, sl):
            show(library.cholesky, x), show(library.inv, x), show(library.det, x)
            show(library.solve, x, b)
        show(np.linalg.slogdet, x), show(np.linalg.cholesky, x, upper=True), show(sl.lu_factor, x)
        show(sl.solve_triangular, np.tril(x), b)
    show(cho_solve, cho_factor(a), b), show(sl.lu_solve, sl.lu_factor(a), b, trans=1)
    show(np.linalg.solve, a=a, b=b), show(np.linalg.eigh, a), show(sl.solve_triangular, a, b, "c")
    show(np.linalg.solve, a, np.float16(b))
    assert pickle.loads(pickle.dumps(np.linalg.inv)) is np.linalg.inv
    print(sys.argv[1:], __name__)
    sys.exit(7)
"""


def test_each_function_keeps_its_own_librarys_contract(write):
    plain = python(PROGRAM, "--profile", "x", check=False)
    assert plain.returncode == 7
    for start in ([write(PROGRAM)], ["-m", "program"], ["--profile", "program.py"]):
        routed = linwise("run", *start, "--profile", "x", check=False, LINWISE_RECORD="load.txt")
        assert (routed.returncode, routed.stdout) == (7, plain.stdout)
    recorded = Path("load.txt").read_text()
    assert "cho_solve((f64[3,3], False), f64[3])" in recorded.replace(".F", "")
    assert "inv(f64[3,3], check_finite=False)" in recorded and "eigh" in recorded


def test_array_function_handlers_run_and_know_the_function(write):
    source = """
        import numpy as np
        class Metres(np.ndarray):
            def __array_function__(self, function, types, args, kwargs):
                if function in HANDLED:
                    return function.__name__, function._implementation(*map(np.asarray, args))
                return super().__array_function__(function, types, args, kwargs)
        HANDLED = {np.linalg.solve, np.linalg.det, np.linalg.slogdet, np.linalg.inv}
        a = np.eye(2)
        for function in (np.linalg.det, np.linalg.slogdet, np.linalg.cholesky, np.linalg.inv):
            print(repr(function(a.view(Metres))))
        print(np.linalg.solve(a, a.view(Metres)), np.linalg.matrix_power(a.view(Metres), -1))
    """
    plain = python(source).stdout
    assert "'solve'" in plain and "Metres(" in plain
    for options in ([], ["--profile"]):
        assert linwise("run", *options, write(source)).stdout == plain


def test_a_stack_gets_numpys_own_zeros(write):
    source = """
        import numpy as np
        a = np.random.default_rng(0).integers(-3, 4, (3000, 4, 4)).astype(float)
        print(np.flatnonzero(np.linalg.det(a) == 0).tolist())
    """
    plain, routed = (eval(done.stdout) for done in (python(source), linwise("run", write(source))))
    assert plain and set(plain) <= set(routed)


def test_numba_still_compiles_calls_of_numpy_linalg(write):
    pytest.importorskip("numba")
    source = """
        import numba, numpy as np
        @numba.njit
        def f(a):
            return np.linalg.cholesky(a)[0, 0]
        print(f(4 * np.eye(2)), np.linalg.cholesky(4 * np.eye(2))[0, 0])
    """
    assert linwise("run", write(source)).stdout.split() == ["2.0", "2.0"]


@pytest.mark.skipif("t" in sys.abiflags, reason="free-threaded Python itself loses it by chance")
def test_a_file_that_is_left_open_is_still_written(write):
    source = """
        import pathlib, numpy as np
        pathlib.Path.keeps_these_globals_alive = lambda path: None
        left_open = open("out.txt", "w")
        print(np.linalg.det(np.eye(2) @ np.ones((9, 2, 2))).sum(), file=left_open)
    """
    for options in (["--"], ["--profile"]):
        linwise("run", *options, write(source))
        assert Path("out.txt").read_text() == "0.0\n"


def test_a_thread_limit_counts_only_if_it_is_set_before_numpys_import(write):
    source = """
        import builtins, os, sys
        if sys.argv[1] == "late":
            import numpy
        os.environ[sys.argv[2]] = "1"
        import numpy, threadpoolctl
        print(threadpoolctl.threadpool_info()[0]["num_threads"], builtins.__import__)
    """
    for case in ("early OMP_NUM_THREADS", "early OPENBLAS_NUM_THREADS", "late OMP_NUM_THREADS"):
        plain = python(source, *case.split()).stdout
        assert linwise("run", write(source), *case.split()).stdout == plain
