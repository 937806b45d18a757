"""The hit path gives what the miss path gives, and nothing of one call leaks into another."""

import ast
import inspect
import pydoc
import sys
import threading
from pathlib import Path

import numpy as np
import oracle
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support import candidates

import linwise
from linwise import Planner, TriangleWarning
from linwise.ops import OPS

RANDOM = np.random.default_rng(0)
A, B = RANDOM.random((5, 5)) + 2 * np.eye(5), RANDOM.random((5, 5))


@pytest.fixture(params=["cpp", "scipy"])
def planner(request):
    return Planner(effort="estimate", backends=[request.param])


def test_a_hit_enters_no_python_frame(planner):
    frames, out = [], np.empty((5, 5))
    for watcher in (None, lambda frame, event, _: event == "call" and frames.append(frame)):
        sys.setprofile(watcher)
        planner.solve_triangular(A, b=B, lower=True, trans="T")
        planner.lu_solve(planner.lu_factor(A), B)
        planner.matmul(A, B, out=out)
        sys.setprofile(None)
    assert frames == []


def test_one_array_in_two_places_does_not_confuse_later_calls(planner):
    planner.matmul(A, A)
    assert_allclose(planner.matmul(A, B), A @ B)
    planner.solve(b=B, a=A)
    assert_allclose(planner.solve(b=B, a=A), np.linalg.solve(A, B))


def test_flags_held_in_arrays_are_read_every_time(planner):
    stack = np.array([A @ A.T] * 2)
    for lower in (True, False, True):
        assert_allclose(stack @ planner.cho_solve(planner.cho_factor(stack, lower), B), [B, B])
    for other in (B @ B.T + np.eye(5), 3 * np.eye(5)):
        expected = scipy.linalg.eigh(A, other, eigvals_only=True)
        assert_allclose(planner.eigh(A, other, eigvals_only=True), expected)


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("first", "?bHilefdgFG")
def test_other_dtypes_convert_as_in_the_namesake(name, first):
    planner, a = Planner(effort="estimate"), np.array([[1, 0], [0, 1]], first)
    for second in (first, "f", "l"):
        b = np.ones(2, second)
        special = {"cho_solve": ((a, True), b), "lu_solve": ((a, np.arange(2)), b)}
        args = special.get(name, (a, b) if "solve" in name or name == "matmul" else (a,))
        try:
            expected = oracle.namesake(name)(*args)
        except TypeError:
            with pytest.raises(TypeError):
                getattr(planner, name)(*args)
            continue
        for _ in ("miss", "hit"):
            result = getattr(planner, name)(*args)
            if isinstance(expected, tuple):
                assert_allclose(result[0], expected[0], strict=True)
            else:
                assert_allclose(result, expected, strict=True)


def test_integer_products_stay_exact(planner):
    a = np.array([[2**31 + 1, 1]])
    for operand in (a, a, a.tolist()):
        assert planner.matmul(operand, a.T).item() == (2**31 + 1) ** 2 + 1


def test_out(planner):
    for _ in ("miss", "hit"):
        for out in (np.empty((5, 5)), np.empty((5, 5), order="F"), np.empty((2, 5, 5), complex)):
            assert planner.matmul(A, B, out=out) is out
            assert_allclose(out, np.broadcast_to(A @ B, out.shape))
        overlapping = A.copy()
        assert_allclose(planner.matmul(overlapping, B, out=overlapping), A @ B)
        locked = np.zeros((5, 5))
        locked.flags.writeable = False
        with pytest.raises(ValueError, match="read-only"):
            planner.matmul(A, B, out=locked)
        with pytest.raises(TypeError, match="cast"):
            planner.matmul(A, B, out=np.empty((5, 5), int))
        with pytest.raises(ValueError, match="mismatch"):
            planner.matmul(A, B, out=np.empty((5, 4)))
        assert np.isnan(planner.matmul(A * np.nan, B, out=np.empty((5, 5)))).all()


def test_bad_shapes_raise_the_namesakes_errors(planner):
    for _ in ("miss", "hit"):
        with pytest.raises(ValueError, match="expected square matrix"):
            planner.solve_triangular(A[:3], B)
        with pytest.raises(ValueError, match="mismatch in its core dimension"):
            planner.matmul(A, B[:3])
    with pytest.raises(TypeError, match=r"^inv\(\) got an unexpected keyword argument 'upper'"):
        planner.inv(A, upper=True)


def test_a_lower_triangle_with_lower_omitted_warns_once(planner):
    planner.solve_triangular(np.tril(A), B, lower=False)
    planner.solve_triangular(np.eye(4), np.ones(4))
    with pytest.warns(TriangleWarning, match="lower=True") as caught:
        for _ in range(3):
            planner.solve_triangular(np.tril(A), B)
    assert [warning.filename for warning in caught] == [__file__]


def test_right_hand_sides_that_share_a_matrix_are_one_system():
    contest = Planner()._decider.contest(
        linwise.ops.read_problem("solve(f64[3,1,8,8], f64[50,8,2])")
    )
    assert (contest.task.count, contest.task.results[0].cols) == (3, 100)


def test_the_table_is_bounded():
    planner, long = Planner(effort="estimate"), np.ones(2500, int)
    for n in range(2500):
        assert planner.matmul(long[:n], long[:n]) == n
    assert 0 < planner.matmul.size() <= 2048


def test_no_reference_is_leaked(planner):
    singular = np.zeros((5, 5))
    planner.det(singular), planner.solve(A, B)
    before = sys.getrefcount(A), sys.getrefcount(A.dtype), sys.getrefcount(singular)
    for _ in range(100):
        planner.det(singular), planner.solve(A, B)
    assert (sys.getrefcount(A), sys.getrefcount(A.dtype), sys.getrefcount(singular)) == before


def test_long_calls_release_the_gil():
    a = np.ones((600, 600))
    function, go, ran = candidates("cpp", "matmul", a, a)[0], threading.Event(), []
    function(a, a)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now the other thread can run only if the GIL is let go.
    try:
        threading.Thread(target=lambda: ran.append(go.wait())).start()
        go.set()
        assert any(function(a, a) is not None and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)


def test_threaded_results_repeat_bit_for_bit():
    a, b = RANDOM.random((900, 900)) + 900 * np.eye(900), RANDOM.random(900)
    for name in ("solve_triangular", "solve"):
        for function in candidates("cpp", name, a, b):
            first = function(a, b)
            for _ in range(5):
                assert_array_equal(function(a, b), first)


@pytest.mark.parametrize("name", OPS)
def test_signatures_match_the_namesake_the_stubs_and_help(name):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in found if p.name != "self"]

    function = getattr(Planner(), name)
    if name != "matmul":
        assert parameters(function) == parameters(oracle.namesake(name))
    stubs = {}
    source = (Path(linwise.__file__).parent / "api/routines.pyi").read_text()
    exec(compile(ast.parse(source), "routines.pyi", "exec"), stubs)
    assert parameters(getattr(stubs["Routines"], name)) == parameters(function)
    page = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert f"{name}(" in page and function.__doc__.splitlines()[0] in page
