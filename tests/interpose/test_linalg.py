"""`linwise.linalg` against `numpy.linalg`."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, calls

import linwise
from linwise import linalg

RANDOM = np.random.default_rng(0)

# The op that must serve, and a call on a module and a Hermitian, definite operand.
CALLS = {
    "solve": ("solve", lambda m, a: m.solve(a, a[..., :2])),
    "solve for a vector": ("solve", lambda m, a: m.solve(a, np.ones(5, a.dtype))),
    "inv": ("inv", lambda m, a: m.inv(a)),
    "det": ("det", lambda m, a: m.det(a)),
    "slogdet": ("slogdet", lambda m, a: m.slogdet(a)),
    "cholesky": ("cholesky", lambda m, a: m.cholesky(np.tril(a))),
    "upper cholesky": ("cholesky", lambda m, a: m.cholesky(np.triu(a), upper=True)),
    "eigvalsh": ("eigvalsh", lambda m, a: m.eigvalsh(np.triu(a), "u")),
    "qr": ("qr", lambda m, a: m.qr(a[..., :3])),
    "complete qr": ("qr", lambda m, a: m.qr(a[..., :3], "complete")),
    "r": ("qr", lambda m, a: m.qr(a[..., :3], mode="r")),
    "svdvals": ("svd", lambda m, a: m.svdvals(a[..., :3])),
    "hermitian values": ("eigvalsh", lambda m, a: m.svd(-a, compute_uv=False, hermitian=True)),
    "pinv": ("pinv", lambda m, a: m.pinv(a[..., :3, :])),
    "truncated pinv": ("pinv", lambda m, a: m.pinv(a, rtol=0.6)),
    "hermitian pinv": ("eigh", lambda m, a: m.pinv(-a, hermitian=True)),
    "lstsq": ("lstsq", lambda m, a: m.lstsq(a.reshape(-1, 5)[:, :3], a.reshape(-1, 5)[:, 3])),
    "wide lstsq": ("lstsq", lambda m, a: m.lstsq(a.reshape(-1, 5)[:3], a.reshape(-1, 5)[:3, :2])),
    "matmul": ("matmul", lambda m, a: m.matmul(a, a[..., :2])),
    "matrix_rank": ("svd", lambda m, a: m.matrix_rank(a[..., [0, 1, 1]])),
    "cond": ("svd", lambda m, a: m.cond(a)),
    "cond by the inverse": ("inv", lambda m, a: m.cond(a, "fro")),
    "matrix_power": ("inv", lambda m, a: m.matrix_power(a, -3)),
    "positive power": ("matmul", lambda m, a: m.matrix_power(a, 5)),
    "nuclear norm": ("svd", lambda m, a: m.matrix_norm(a, ord="nuc")),
    "tensorinv": ("inv", lambda m, a: m.tensorinv(a.reshape(-1, 5)[:5], 1)),
    "tensorsolve": ("solve", lambda m, a: m.tensorsolve(a.reshape(-1, 5)[:5], np.ones(5, "f"))),
}
WITH_VECTORS = {
    "eigh": ("eigh", lambda m, a: m.eigh(np.tril(a))),
    "svd": ("svd", lambda m, a: m.svd(a[..., :3], full_matrices=False)),
    "hermitian svd": ("eigh", lambda m, a: m.svd(-a, hermitian=True)),
}


@pytest.fixture(scope="module")
def planner():
    """One for the module, since `linalg` keeps the routes that it has."""
    planner = linwise.Planner(wisdom=":memory:", effort="estimate", backends=["cpp"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(linwise), "planner", planner)
        yield planner


def definite(stack, dtype):
    a = RANDOM.standard_normal((*stack, 5, 5, 2)) @ [1, 1j]
    a = a if np.dtype(dtype).kind == "c" else a.real
    return (10 * (a @ a.conj().mT + 3 * np.eye(5))).astype(dtype)


def assert_alike(found, expected, seen_as=np.asarray):
    assert type(found) is type(expected)
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair, seen_as)
        return
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.flags.c_contiguous or not expected.flags.c_contiguous
    if expected.dtype == object:
        found, expected = found.astype(float), expected.astype(float)
    largest = abs(np.nan_to_num(np.asarray(expected), posinf=0, neginf=0)).max(initial=0)
    tolerance = 1e-5 if expected.dtype.char in "fF" else 1e-11
    np.testing.assert_allclose(seen_as(found), seen_as(expected), 0, tolerance * largest)


def test_it_has_numpys_names_and_signatures_and_can_be_pickled():
    assert sorted(linalg.__all__) == sorted(np.linalg.__all__)
    assert linalg.LinAlgError is np.linalg.LinAlgError and linalg.outer is np.linalg.outer
    for name in set(linalg.__all__) - {"LinAlgError"}:
        function = getattr(linalg, name)
        assert inspect.signature(function) == inspect.signature(getattr(np.linalg, name))
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("name", CALLS | WITH_VECTORS)
def test_our_kernels_give_numpys_results(planner, name):
    op, call = (CALLS | WITH_VECTORS)[name]
    for dtype in [*DTYPES, np.int64]:
        for stack in ((), (2, 9)):
            a, before = definite(stack, dtype), calls(planner, op)
            for _ in range(2):
                assert_alike(
                    call(linalg, a), call(np.linalg, a), np.asarray if name in CALLS else abs
                )
            assert calls(planner, op) >= before + 2 or (op, dtype) == ("matmul", np.int64)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_will_do(planner, layout):
    a = LAYOUTS[layout](definite((6,), np.complex64))
    for _, call in CALLS.values():
        assert_alike(call(linalg, a), call(np.linalg, a))


def test_vectors_have_the_planners_signs_whoever_computes_them(planner):
    a = definite((9,), np.complex128)
    for given in (a, np.ma.array(a)):
        np.testing.assert_allclose(linalg.eigh(given).eigenvectors, planner.eigh(a)[1], atol=1e-11)
        np.testing.assert_allclose(linalg.svd(given).Vh, planner.svd(a)[2], atol=1e-11)
    u, s, vh = linalg.svd(-a, hermitian=True)
    np.testing.assert_allclose(u * s[:, None] @ vh, -a, atol=1e-11)


def test_single_precision_is_computed_in_double(planner):
    a = np.float32([[[10001, 10000], [10000, 9999]]] * 20)
    np.testing.assert_allclose(linalg.det(a), -1, rtol=1e-6)
    np.testing.assert_allclose(linalg.inv(a)[7], [[-9999, 10000], [10000, -10001]], rtol=1e-6)


def outcome(call, module, a):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(module, a)
        except Exception as error:
            result = repr(error)
    return result, {str(warning.message) for warning in caught}


def spoilt(member):
    a = definite((12,), np.float64)
    a[5] = member
    return a


TROUBLE = {
    "a zero matrix in a stack": spoilt(0),
    "a NaN in a stack": spoilt(np.diag([1, 1, np.nan, 1, 1])),
    "huge": definite((), np.float64) * 1e200,
    "huge for single precision": definite((), np.float32) * 1e30,
    "oblong": definite((), np.float64)[:4],
    "a vector": np.ones(5),
    "an empty stack": np.ones((0, 5, 5)),
    "an empty matrix": np.ones((0, 0)),
    "half precision": definite((), np.float16),
    "objects": definite((), object),
    "a masked array": np.ma.array(definite((), np.float64)),
}


@pytest.mark.parametrize("trouble", TROUBLE)
def test_errors_warnings_and_odd_results_are_numpys(planner, trouble):
    for name, (_, call) in [*CALLS.items()] * 2:
        expected, warned = outcome(call, np.linalg, TROUBLE[trouble])
        found, captured = outcome(call, linalg, TROUBLE[trouble])
        assert (name, captured) == (name, warned)
        if isinstance(expected, str | int):
            assert (name, found) == (name, expected)
        else:
            assert_alike(found, expected)


def test_array_function_handlers_are_given_numpys_function(planner):
    class Lazy:
        def __array_function__(self, function, types, args, kwargs):
            return function

    for name in ("inv", "svd", "matrix_rank", "cond"):
        assert getattr(linalg, name)(Lazy()) is getattr(np.linalg, name)
