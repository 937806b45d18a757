"""`linwise.install` and `uninstall`, and which calls then reach the planner."""

import contextlib
import inspect
import pickle
import warnings

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import inv
from support import calls, python

import linwise

RANDOM = np.random.default_rng(0)
STACK = RANDOM.standard_normal((50, 4, 4)) + 5 * np.eye(4)
SYMMETRIC = STACK + STACK.mT


def is_routed(planner, function, *args, **kwargs):
    before = calls(planner)
    function(*args, **kwargs)
    return calls(planner) > before


def what_is_routed(planner):
    """And last, whether vectors have linwise's signs."""
    functions = (lambda a: a @ a, inv, scipy.linalg.det)
    has_rule = np.linalg.svd([[3.0, 1], [1, 2]]).U[0, 0] > 0
    return [*(is_routed(planner, function, SYMMETRIC) for function in functions), has_rule]


NOTHING, USUAL, EVERYTHING = [False] * 4, [True, True, True, False], [True] * 4


def test_it_lasts_until_uninstall_and_either_may_be_called_twice(default_planner):
    planner = default_planner()
    for _ in range(2):
        linwise.install()
        assert what_is_routed(planner) == USUAL
    for _ in range(2):
        linwise.uninstall()
        assert what_is_routed(planner) == NOTHING
    assert {s["backend"] for s in planner.stats().values()} == {"cpp"}


def test_a_block_puts_back_what_was_there_before(default_planner):
    planner = default_planner()
    with linwise.install():
        with pytest.raises(ZeroDivisionError), linwise.install(any_signs=True):
            assert what_is_routed(planner) == EVERYTHING
            raise ZeroDivisionError
        assert what_is_routed(planner) == USUAL
    assert what_is_routed(planner) == NOTHING


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_blocks_that_overlap_may_end_in_any_order(default_planner, first_to_end):
    planner, stacks = default_planner(), [contextlib.ExitStack(), contextlib.ExitStack()]
    for any_signs, stack in enumerate(stacks):
        stack.enter_context(linwise.install(any_signs))
    stacks[first_to_end].close()
    assert what_is_routed(planner) == [EVERYTHING, USUAL][first_to_end]
    stacks[1 - first_to_end].close()
    assert what_is_routed(planner) == NOTHING


def test_a_block_undoes_what_was_asked_for_inside_it(default_planner):
    planner = default_planner()
    linwise.install()
    for change in (linwise.uninstall, lambda: linwise.install(any_signs=True)):
        with linwise.install():
            change()
            assert what_is_routed(planner) != USUAL
        assert what_is_routed(planner) == USUAL


def test_the_functions_stay_the_same_objects_and_end_as_they_began(default_planner):
    def outside():
        functions = (np.linalg.solve, np.linalg.cond, scipy.linalg.solve, np.matmul)
        return [(f, f.__doc__, f.__name__, pickle.dumps(f)) for f in functions] + [
            (
                inspect.signature(f),
                inspect.getsource(f),
                f is np.linalg.solve or inspect.getfullargspec(f),
            )
            for f in functions[:3:2]
        ]

    def inside():
        functions = (np.linalg.solve._implementation, scipy.linalg.cholesky, scipy.linalg.inv)
        return [(function.__code__, dict(vars(function))) for function in functions]

    planner = default_planner()
    before = outside(), inside()
    with linwise.install():
        assert outside() == before[0] and is_routed(planner, scipy.linalg.inv, STACK)
    assert (outside(), inside()) == before


def test_a_mistaken_argument_is_named():
    with pytest.raises(linwise.UsageError, match="any_signs must be True or False, not 'no'"):
        linwise.install("no")


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("svd", np.linalg.matrix_rank),
        ("svd", np.linalg.cond),
        ("inv", lambda a: np.linalg.cond(a, 1)),
        ("matmul", lambda a: np.linalg.matrix_power(a, 5)),
        ("solve", lambda a: np.linalg.tensorsolve(a[0].reshape(4, 2, 2), a[1, 0])),
        ("lstsq", lambda a: np.polyfit(a[:, 0, 0], a[:, 0, 1], 2)),
    ],
)
def test_what_is_built_on_an_op_is_routed(default_planner, op, function):
    planner, expected = default_planner(), function(STACK)
    with linwise.install():
        np.testing.assert_allclose(function(STACK), expected, rtol=1e-9)
    assert calls(planner, op)


def test_a_result_that_scipy_leaves_in_its_operand_is_still_there(default_planner):
    default_planner()
    lower, b = np.tril(STACK[0]), np.ones(4)
    with linwise.install():
        x = scipy.linalg.solve_triangular(lower, b, lower=True)
        scipy.linalg.solve_triangular(lower, b, lower=True, overwrite_b=True)
    np.testing.assert_allclose(b, x)


def test_errstate_hears_of_a_determinant_that_underflows(default_planner):
    planner, tiny = default_planner(), 1e-200 * np.eye(3)
    with linwise.install():
        for a in (tiny, tiny, np.array([tiny] * 9)):
            assert not np.linalg.det(a).any()
            with np.errstate(under="raise"), pytest.raises(FloatingPointError):
                np.linalg.det(a)
    assert calls(planner, "det") >= 4


def test_a_warning_names_the_line_that_it_named_before(default_planner):
    def place():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            scipy.linalg.solve([[1, 1], [1, 1 + 3e-16]], np.ones(2))
            scipy.linalg.lu_factor(np.ones((2, 2)))
        return [(warning.category, warning.filename, warning.lineno) for warning in caught]

    default_planner()
    expected = place()
    with linwise.install():
        assert place() == place() == expected and len(expected) == 2


def test_wisdom_only_leaves_every_call_without_wisdom_to_the_original(default_planner):
    planner, a = default_planner(wisdom_only=True, effort=None), SYMMETRIC[0]
    others = [
        *(np.linalg.qr, np.linalg.eigh, np.linalg.pinv, scipy.linalg.svd, np.linalg.matrix_rank),
        *(np.linalg.det, scipy.linalg.inv, lambda a: np.linalg.inv(np.float32(a))),
        lambda a: np.linalg.matrix_power(a, -2),
        lambda a: np.linalg.cond(a[:3, :3], 1),
        lambda a: STACK @ a,
    ]
    expected = [repr(function(a)) for function in others]
    with linwise.install(any_signs=True):
        assert [repr(function(a)) for function in others * 2] == expected * 2
    assert not planner.stats()


def test_wisdom_only_serves_what_a_measuring_run_has_met(default_planner):
    def program():
        return STACK @ STACK, np.linalg.pinv(STACK), np.linalg.inv(STACK)

    learner = default_planner(effort="measure")
    with linwise.install():
        program()
    learner.export_wisdom("learnt.json")
    planner = default_planner(wisdom="learnt.json", wisdom_only=True, effort=None)
    with linwise.install():
        program()
    assert [s["source"] for s in planner.stats().values()] == ["wisdom"] * 3


def test_numba_that_was_imported_first_compiles_as_before():
    pytest.importorskip("numba")
    source = """
        import numba, numba.np.linalg, numpy as np, linwise
        linwise.install()
        twice = numba.njit(lambda a: np.linalg.inv(a) @ a)
        print(twice(4 * np.eye(2)).trace(), len(linwise.planner.stats()))
    """
    assert python(source).stdout.split() == ["2.0", "0"]


def test_scipy_is_routed_once_imported_and_is_not_imported_for_that():
    source = """
        import sys, numpy as np, linwise
        linwise.install()
        assert "scipy.linalg" not in sys.modules
        from scipy.linalg import det
        det(np.eye(3))
        print(*linwise.planner.stats())
    """
    assert python(source).stdout == "det(f64[3,3])\n"


def test_torch_compile_still_takes_a_function_that_calls_scipy():
    pytest.importorskip("torch")
    source = """
        import linwise, numpy as np, scipy.linalg, torch
        linwise.install()
        @torch.compile(backend="eager")
        def f(x):
            return 2 * torch.from_numpy(scipy.linalg.inv((x + 1).numpy() + np.eye(3)))
        print([f(torch.zeros(3, 3))[0, 0].round(decimals=9).item() for _ in range(2)])
    """
    done = python(source)
    assert done.stdout == "[1.5, 1.5]\n" and "linwise" not in done.stderr
