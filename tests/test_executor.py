"""The hit path gives what the miss path gives, and nothing of one call leaks into another."""

import ast
import gc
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
from linwise.ops.reading import read_problem

RANDOM = np.random.default_rng(0)
A, B = RANDOM.random((5, 5)) + 2 * np.eye(5), RANDOM.random((5, 5))


@pytest.fixture(params=["cpp", "scipy"])
def planner(request):
    return Planner(effort="estimate", backends=[request.param])


def frames_entered_by_a_hit(call):
    frames = []
    call()
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    call()
    sys.setprofile(None)
    return frames[1:]


INTEGERS = np.arange(25).reshape(5, 5) % 7 + 9 * np.eye(5, dtype=int)
FACTORS, PIVOTS = scipy.linalg.lu_factor(A)
ROOTS = scipy.linalg.cho_factor(np.array([A @ A.T, B @ B.T]))


class Tagged(np.ndarray):
    pass


ORDINARY_CALLS = {
    "keywords": ("solve_triangular", (A,), {"b": B, "lower": True, "trans": "T"}),
    "positional flags": ("solve_triangular", (A, B, 1, True), {}),
    "0 and 1 as flags": ("solve", (A, B), {"check_finite": 0, "transposed": 1}),
    "NumPy's flags": ("solve_triangular", (A, B, np.int64(1), np.True_, np.False_), {}),
    "NumPy's text": ("solve", (A, B), {"assume_a": np.str_("gen")}),
    "float32 b": ("solve", (A, B.astype("f")), {}),
    "real b": ("solve_triangular", (A + 1j, B.T), {"lower": False}),
    "strided float32 b": ("solve", (A, B.astype("f")[:, ::2]), {}),
    "integers": ("solve", (INTEGERS, INTEGERS[0].astype("i")), {}),
    "small integers": ("inv", (INTEGERS.astype("b"),), {}),
    "swapped bytes": ("matmul", (A.astype(">f8"), B), {}),
    "lists": ("solve", (A.tolist(), [1, 2.5, 3, 4, 5]), {}),
    "lists of integers": ("det", (INTEGERS.tolist(),), {}),
    "a list of arrays": ("inv", ([A, B],), {}),
    "a list of complex numbers": ("matmul", (A, [1j, 2, 3, 4, 5]), {}),
    "tuples": ("solve", (((2.0, 1), (1, 3)), (1, 2)), {}),
    "a subclass": ("solve", (A.view(Tagged), B), {}),
    "a pair": ("lu_solve", ((FACTORS, PIVOTS), B), {}),
    "wide pivots": ("lu_solve", ((FACTORS, PIVOTS.astype(int)), B), {}),
    "a stack's flags": ("cho_solve", (tuple(ROOTS), B), {}),
    "a shared matrix": ("solve", (A, np.array([B, B.T])), {}),
    "a named tuple": ("slogdet", (A,), {}),
}


@pytest.mark.parametrize("case", ORDINARY_CALLS)
def test_an_ordinary_call_hits_and_enters_no_python_frame(planner, case):
    name, args, kwargs = ORDINARY_CALLS[case]
    function = getattr(planner, name)
    assert frames_entered_by_a_hit(lambda: function(*args, **kwargs)) == []
    result, expected = function(*args, **kwargs), oracle.reference(name)(*args, **kwargs)
    assert type(result) is type(expected)
    assert_allclose(result, expected, rtol=1e-5, atol=1e-7, strict=True)


def test_plans_out_and_errors_enter_no_python_frame(planner):
    plan, out = planner.plan("solve", A, B, transposed=True), np.empty((5, 5))
    assert frames_entered_by_a_hit(lambda: plan(A, B)) == []
    assert frames_entered_by_a_hit(lambda: planner.matmul(A, B, out=out)) == []
    assert frames_entered_by_a_hit(lambda: planner.inv(A, errors="nan")) == []


def test_what_only_resembles_a_known_call_is_not_taken_for_it(planner):
    out = np.empty((2, 2))
    for _ in ("miss", "hit"):
        assert planner.det([[1, 2], [3, 4]]) == pytest.approx(-2)
        assert planner.det([[1, 2], [3, 4.5]]) == pytest.approx(-1.5)
        assert planner.det([[1, 0], [0, 2**63]]) == pytest.approx(2**63)
        assert planner.matmul([1, 1j], [1, 1]) == 1 + 1j
        assert planner.matmul([[2**40, 1]], [[2**20], [1]]) == 2**60 + 1
        with pytest.raises(ValueError, match="inhomogeneous"):
            planner.det([[1, 2], [3]])
        planner.matmul(np.eye(2), np.eye(2), out=out)
        with pytest.raises(TypeError):
            planner.matmul(np.eye(2), np.eye(2), out=out.tolist())
        planner.inv(A.view(Tagged))
        with pytest.raises(ValueError, match="masked"):
            planner.inv(np.ma.masked_less(A, 0.5))
        planner.cho_solve(tuple(ROOTS), B)
        with pytest.raises(ValueError, match="same for every matrix"):
            planner.cho_solve((ROOTS[0], np.array([False, True])), B)
        planner.lu_solve((FACTORS, PIVOTS.astype(int)), B)
        with pytest.raises(ValueError, match="pivot"):
            planner.lu_solve((FACTORS, PIVOTS.astype(int) + 2**32), B)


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
@pytest.mark.filterwarnings("ignore:Calling .* is deprecated in SciPy")
def test_other_dtypes_convert_as_in_the_reference(name, first):
    planner, a = Planner(effort="estimate"), np.array([[1, 0], [0, 1]], first)
    for second in (first, "f", "l"):
        b = np.ones(2, second)
        special = {"cho_solve": ((a, True), b), "lu_solve": ((a, np.arange(2)), b)}
        args = special.get(name, (a, b) if "solve" in name or name in ("matmul", "lstsq") else (a,))
        args = ("ij,j", a, b) if name == "einsum" else args
        try:
            expected = oracle.reference(name)(*args)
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


def test_bad_shapes_raise_the_references_errors(planner):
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
    tuning = Planner()._decider.tuning_problem(read_problem("solve(f64[3,1,8,8], f64[50,8,2])"))
    assert (tuning.task.count, tuning.task.results[0].cols) == (3, 100)


def test_the_table_is_bounded():
    planner, long = Planner(effort="estimate"), np.ones(2500, int)
    for n in range(2500):
        assert planner.matmul(long[:n], long[:n]) == n
    assert 0 < planner.matmul.size() <= 2048


def test_no_reference_is_leaked(planner):
    singular = np.zeros((5, 5))
    rows, stack = A.tolist(), np.array([A, singular])

    def calls():
        planner.det(singular), planner.solve(A, B), planner.solve(INTEGERS, rows)
        planner.inv(stack, errors="nan")

    def counts():
        gc.collect()  # Other tests' garbage holds the dtype too.
        return [*map(sys.getrefcount, (A, A.dtype, singular, INTEGERS, rows, stack))]

    calls()
    before = counts()
    for _ in range(100):
        calls()
    assert counts() == before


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
def test_signatures_match_the_reference_the_stubs_and_help(name):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        # From SciPy 1.18 the default of `lwork` is a sentinel, by which it warns of any use.
        found = [p.replace(default=None) if p.name == "lwork" else p for p in found]
        return [(p.name, p.kind, p.default) for p in found if p.name != "self"]

    function = getattr(Planner(), name)
    if OPS[name].can_fail:
        errors = "errors", inspect.Parameter.KEYWORD_ONLY, "raise"
        assert parameters(function) == [*parameters(oracle.reference(name)), errors]
    stubs = {}
    source = (Path(linwise.__file__).parent / "api/routines.pyi").read_text()
    exec(compile(ast.parse(source), "routines.pyi", "exec"), stubs)
    assert parameters(getattr(stubs["Routines"], name)) == parameters(function)
    page = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert f"{name}(" in page and function.__doc__.splitlines()[0] in page
