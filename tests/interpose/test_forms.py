"""A routed call has the installed library's types, shapes, layout, signs and warnings."""

import warnings

import numpy as np
import pytest
import scipy.linalg
from support import calls, candidates, python

import linwise
from linwise.ops import OPS
from linwise.ops.base import CallOptions
from linwise.ops.forms import axis_order
from linwise.timing.op_problem import OpProblem

s, n = scipy.linalg, np.linalg
VECTOR = np.arange(1, 6, dtype=np.int8)

# Each is given a function that makes a matrix of 5 rows, definite if it is square.
CALLS = {
    "solve": lambda m: (s.solve, m(5), m(3)),
    "solve for a vector": lambda m: (s.solve, m(5), VECTOR),
    "solve_triangular": lambda m: (s.solve_triangular, m(5), m(3), 1, True),
    "inv": lambda m: (s.inv, m(5)),
    "det": lambda m: (s.det, m(5)),
    "cholesky": lambda m: (s.cholesky, m(5)),
    "cho_factor": lambda m: (s.cho_factor, np.tril(m(5)), True),
    "cho_solve": lambda m: (s.cho_solve, s.cho_factor(m(5) + 0.0), m(2)),
    "lu_factor": lambda m: (s.lu_factor, m(3)),
    "lu_solve": lambda m: (s.lu_solve, s.lu_factor(m(5) + 0.0), m(2)),
    "lu": lambda m: (s.lu, m(3)),
    "lu, applied": lambda m: (s.lu, m(5), True),
    "lu with indices": lambda m: (s.lu, m(7), {"p_indices": True}),
    "eigh with b": lambda m: (s.eigh, m(5), m(5)[..., ::-1, ::-1]),
    "eigh": lambda m: (s.eigh, m(5)),
    "eigvalsh": lambda m: (s.eigvalsh, m(5)),
    **{
        f"qr, {mode} {pivoting}": lambda m, x=mode, y=pivoting: (
            s.qr,
            m(3),
            {"mode": x, "pivoting": y},
        )
        for mode in ("full", "economic", "r", "raw")
        for pivoting in (False, True)
    },
    "qr with lwork": lambda m: (s.qr, m(3), {"lwork": None}),
    "svd": lambda m: (s.svd, m(3)),
    "wide svd": lambda m: (s.svd, m(7), False),
    "svdvals": lambda m: (s.svdvals, m(3)),
    "pinv": lambda m: (s.pinv, m(3), {"return_rank": True}),
    "lstsq": lambda m: (s.lstsq, m(3), m(2) + 1),
    "lstsq for a vector": lambda m: (s.lstsq, m(3), VECTOR),
    "wide lstsq": lambda m: (s.lstsq, m(7), m(2)),
    "lstsq of low rank": lambda m: (s.lstsq, m(3) * np.int8([1, 0, 1]), m(2), 1e-3),
    **{f"numpy's {x}": lambda m, x=x: (getattr(n, x), m(5)) for x in ("inv", "slogdet", "cond")},
    **{f"numpy's {x}": lambda m, x=x: (getattr(n, x), m(5)) for x in ("cholesky", "eigh", "det")},
    **{f"numpy's {x}": lambda m, x=x: (getattr(n, x), m(3)) for x in ("qr", "svd", "pinv")},
    "numpy's solve": lambda m: (n.solve, m(5), m(2)),
}


def maker(stack, dtype, order):
    def make(columns):
        values = np.random.default_rng(columns).random((2, *stack, 5, columns))
        a = 5 * (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0])
        a = a + a.mT.conj() if columns == 5 else a
        a = a + np.eye(5, columns) * (60 + 9 * np.arange(columns))
        return (a > 50 if dtype == "?" else a).astype(dtype, order)

    return make


def outcome(function, *args):
    args, kwargs = (args[:-1], args[-1]) if type(args[-1]) is dict else (args, {})
    with warnings.catch_warnings(record=True) as captured:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            result = str(error)
    return result, [(x.category, str(x.message)) for x in captured]


def assert_same_form(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_same_form(*pair)
    elif isinstance(theirs, np.ndarray | np.generic):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert axis_order(ours) == axis_order(theirs)
        ours, theirs = (abs(x.astype(complex)) for x in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, 1e-3, 1e-4 * np.nan_to_num(theirs).max(initial=0))
    else:
        assert ours == theirs


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", CALLS)
def test_a_routed_call_is_like_the_original(default_planner, name):
    planner = default_planner()
    kinds = [(stack, x, order) for stack in ((), (2, 4)) for x in "dFhe?" for order in "CF"]
    given = [CALLS[name](maker(*kind)) for kind in kinds]
    expected = [outcome(*call) for call in given]
    with linwise.install(any_signs=True):
        for kind, call, (result, captured) in zip(kinds, given, expected, strict=True):
            before = calls(planner)
            for _ in ("miss", "hit"):
                assert_same_form(outcome(*call), (result, captured))
            is_usual = kind[1] in "dF" and not captured and not isinstance(result, str)
            assert calls(planner) >= before + 2 or not is_usual, kind


LATER_RELEASE = """
    import functools, warnings, numpy as np, scipy.linalg as s, linwise
    from scipy.linalg import _basic, _decomp_lu, _decomp_svd

    def release(module, change):
        name = change.__name__
        vars(module)[f"_new_{name}"] = functools.partial(change, getattr(module, name))
        exec(f"def {name}(*args): return _new_{name}(*args)", vars(module))
        setattr(s, name, getattr(module, name))

    def inv(old, a): return [np.asfortranarray(old(a))]
    def det(old, a): return -old(a)
    def svdvals(old, a): return old(a)[..., None]
    for module, change in [(_basic, inv), (_basic, det), (_decomp_svd, svdvals)]:
        release(module, change)
    exec("def lu_factor(a): warn('soon', FutureWarning); return a, a[0]", vars(_decomp_lu))
    s.lu_factor = _decomp_lu.lu_factor

    a = np.array([[2.0, 1], [0, 4]])
    with linwise.install(), warnings.catch_warnings(record=True, action="always") as captured:
        for _ in range(2):
            (inverse,) = s.inv(a)
            assert inverse.flags.f_contiguous and inverse[0, 1] == -0.125
            assert s.det(a) == -8 and s.svdvals(a).shape == (2, 1) and s.lu_factor(a)[0] is a
    print(len(captured), *linwise.planner.stats())
"""


def test_a_release_that_was_never_seen_is_followed_or_left_alone():
    assert python(LATER_RELEASE).stdout.split() == ["2", "inv(f64[2,2])"]


def tied_matrices(random):
    """Their pivots, or the parts of them that decide a sign, are zero but for rounding."""
    for size in (4, 8, 32, 64):
        yield s.hadamard(size)[random.permuted(np.tile(np.arange(size), (9, 1)), axis=1)] * 1.0
    for size in (2, 3, 7):
        a = random.standard_normal((30, size, size, 2)) @ [1, 1j]
        yield a + a.mT.conj()
        yield random.integers(-1, 2, (200, size + 1, size)) * 1.0
        yield random.integers(-1, 2, (200, size, size, 2)) @ [1, 1j]
        # A small diagonal would leave single precision with two digits.
        yield n.qr(a.real)[0] @ (np.triu(a.imag) + np.sign(a.imag) * np.eye(size))


@pytest.mark.parametrize("backend", ["cpp", "numpy"])
def test_qr_has_the_originals_signs_and_order_where_rounding_decides_them(default_planner, backend):
    def in_single(a):
        return s.qr(a.astype("F" if a.dtype.kind == "c" else "f"), mode="r")[-1]

    functions = (lambda a: n.qr(a).R, in_single, lambda a: s.qr(a, pivoting=True)[1])
    stacks = list(tied_matrices(np.random.default_rng(0)))
    given = [a for stack in stacks for a in (stack, *stack[:20])]
    expected = [function(a) for a in given for function in functions]
    default_planner(backends=[backend])
    with linwise.install():
        for a, function in ((a, function) for a in given for function in functions):
            np.testing.assert_allclose(function(a), expected.pop(0), atol=3e-3)


@pytest.mark.parametrize("dtype", "fdFD")
def test_qr_of_an_ordinary_matrix_is_not_doubted(dtype):
    for shape in [(3, 3), (9, 4), (4, 9), (40, 40), (3000, 5), (50, 4, 4)]:
        a = np.random.default_rng(0).standard_normal((*shape, 2)) @ [1, 1j]
        a = (a if dtype in "FD" else a.real).astype(dtype)
        problem, _ = OPS["qr"].problem_of(OPS["qr"].bound([a], {"mode": "economic"}))
        for function in candidates("cpp", "qr", a, mode="economic"):
            options = CallOptions(False, OPS["qr"].routed_tolerances)
            assert type(OpProblem(problem, 3).build_with(options, function.candidate)(a)) is tuple
