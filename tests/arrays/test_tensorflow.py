"""TensorFlow's tensors come back as tensors, with the gradients of its own ops."""

import contextlib

import numpy as np
import oracle
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support import FALLIBLE, python, stored
from tensor_checks import (
    CANCELLING,
    A,
    B,
    check_errors_nan,
    check_kind_and_result,
    check_scipys_errors,
    losses,
    polar,
)

from linwise import Planner, UsageError, WisdomMiss
from linwise.ops import OPS

tf = pytest.importorskip("tensorflow")


@pytest.fixture
def planner():
    return Planner(effort="estimate")


@pytest.mark.parametrize("make", [tf.constant, tf.Variable])
@pytest.mark.parametrize("name", OPS)
def test_each_op_returns_a_tensor(planner, name, make):
    check_kind_and_result(planner, name, make, tf.Tensor, np.asarray)


TF_OWN = {
    "solve_triangular": tf.linalg.triangular_solve,
    "matmul": tf.matmul,
    "cholesky": lambda a, b: tf.linalg.cholesky(a),
    "cho_factor": lambda a, b: tf.linalg.cholesky(a),
    "cho_solve": lambda a, b: tf.linalg.cholesky_solve(tf.linalg.cholesky(a), b),
    "lu_solve": lambda a, b: tf.linalg.lu_solve(a, [[2, 1, 3, 0]] * 2, b),
    "solve": tf.linalg.solve,
    "inv": lambda a, b: tf.linalg.inv(a),
    "det": lambda a, b: tf.linalg.det(a),
    "slogdet": lambda a, b: tf.linalg.slogdet(a)[1],
    "eigh": lambda a, b: tf.linalg.eigh(a)[1] ** 4 * tf.linalg.eigh(a)[0][..., None],
    "eigvalsh": lambda a, b: tf.linalg.eigvalsh(a),
    "qr": lambda a, b: tf.linalg.qr(a @ b)[0] @ tf.linalg.qr(b)[1],
    "svd": lambda a, b: polar(*_as_in_scipy(*tf.linalg.svd(a @ b))),
    "svdvals": lambda a, b: tf.linalg.svd(a @ b, compute_uv=False),
    "lstsq": lambda a, b: tf.linalg.lstsq(b, a),
    "pinv": lambda a, b: tf.linalg.pinv(a @ b),
    "eigvals": lambda a, b: abs(tf.linalg.eigvals((a @ b)[:, 1:])),
    "expm": lambda a, b: tf.linalg.expm((a @ b)[:, 1:]),
    "einsum": lambda a, b: tf.einsum("nij,njk,nil->kl", a, b, b),
}


def _as_in_scipy(values, u, v):
    return u, values, tf.linalg.adjoint(v)


def tf_gradients(function):
    a, b = tf.Variable(A), tf.Variable(B)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sin(function(a, b)))
    return tape.gradient(loss, [a, b], unconnected_gradients="zero")


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *((name, mode) for name in TF_OWN for mode in ("cpp", "tf_eager", "traced")),
        *((name, mode) for name in ("cho_solve", "inv") for mode in ("tf_function", "tf_xla")),
    ],
)
def test_tensorflow_gradients(name, mode):
    planner = Planner(effort="estimate", backends=None if mode == "traced" else [mode])
    ours = losses(planner, TF_OWN)[name]
    gradients = tf_gradients(tf.function(ours, autograph=False) if mode == "traced" else ours)
    assert np.any(gradients[0])
    for got, expected in zip(gradients, tf_gradients(TF_OWN[name]), strict=True):
        assert_allclose(got, expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("is_taped", [False, True])
def test_eager_operands_and_results_are_not_copied(is_taped, monkeypatch):
    from linwise.backends import kernels

    seen, bind = [], kernels.bind

    def spying(*arguments):
        kernel = bind(*arguments)
        return lambda a: seen.extend([a, kernel(a)]) or seen[-1]

    monkeypatch.setattr(kernels, "bind", spying)
    a = tf.Variable(np.tile(A, (500, 1, 1)))
    with tf.GradientTape(watch_accessed_variables=is_taped):
        factor = Planner(effort="estimate").cholesky(a)
    for array, tensor in zip(seen, (tf.convert_to_tensor(a), factor), strict=True):
        assert np.shares_memory(array, np.asarray(memoryview(tensor)))


def test_tensorflows_transforms_work_as_on_its_own_op(planner):
    def outcomes(inv):
        a = tf.constant(A)
        with tf.autodiff.ForwardAccumulator(a, a) as forward, tf.GradientTape() as tape:
            tape.watch(a)
            loss = tf.reduce_sum(inv(a) ** 2)
            yield forward.jvp(loss)
        with tf.GradientTape() as tape:
            tape.watch(a)
            picked = tf.gather(inv(a), [1])
        yield tape.jacobian(picked, a)
        yield tf_gradients(lambda a, b: tf.gather(inv(a), [1]))[0]
        yield tf.vectorized_map(inv, a)
        yield tf.function(lambda x: inv(x), jit_compile=True)(a)

    for ours, theirs in zip(outcomes(planner.inv), outcomes(tf.linalg.inv), strict=True):
        assert_allclose(ours, theirs, atol=1e-12)


def test_wisdom_for_the_forward_call_is_enough_for_a_gradient():
    """Earlier releases timed nothing but TensorFlow's own modes on its tensors."""
    key = "solve(f64[2,4,4].tf, f64[2,4,3].tf, assume_a='pos')"
    Planner(wisdom="w.json", backends=["tf_eager"]).plan(key)
    assert list(stored("w.json")[key]) == ["tf_eager.tensors"]
    planner = Planner(wisdom="w.json", wisdom_only=True)
    ours = tf_gradients(lambda a, b: planner.solve(a, b, assume_a="pos"))
    assert_allclose(ours[1], tf_gradients(tf.linalg.solve)[1])
    with pytest.raises(np.linalg.LinAlgError):
        planner.solve(tf.constant(-A), B, assume_a="pos")
    with pytest.raises(WisdomMiss):
        planner.inv(tf.constant(A))


def test_keras_weights_get_gradients(planner):
    import keras

    a, b = keras.Variable(A, dtype="float64"), keras.Variable(B, dtype="float64")
    for solve in (planner.solve, planner.plan("solve", a, b), tf.function(planner.solve)):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(solve(a, b)))
        for got, expected in zip(
            tape.gradient(loss, [a, b]), tf_gradients(tf.linalg.solve), strict=True
        ):
            assert_allclose(got, expected)


def test_the_kind_is_part_of_the_problem_and_numpy_follows_it():
    planner, key = Planner(), "solve(f64[2,4,4].tf, f64[2,4,3].tf)"
    assert isinstance(planner.solve(tf.constant(A), B.tolist()), tf.Tensor)
    assert list(planner.stats()) == [key]
    plan = planner.plan(key)
    assert {name.partition(".")[0] for name in plan.timings} >= {"cpp", "numpy", "tf_eager"}
    assert_allclose(A @ plan(tf.constant(A), B), B)
    with pytest.raises(UsageError, match="this plan is for"):
        plan(A, B)


def test_what_cannot_be_done_is_refused_clearly(planner):
    with tf.GradientTape(), pytest.raises(UsageError, match="would drop gradients"):
        planner.solve(tf.Variable(A), B, assume_a="banded")
    with pytest.raises(UsageError, match="`out` is for"):
        planner.matmul(A, B, out=tf.constant(B))
    with pytest.raises(UsageError, match="XLA has no LU"):
        tf.function(lambda a: planner.lu_factor(a), jit_compile=True, autograph=False)(A)


@pytest.mark.parametrize("backend", ["cpp", "tf_eager"])
def test_eager_tensors_get_scipys_errors(backend):
    planner = Planner(effort="estimate", backends=[backend])
    check_scipys_errors(planner, tf.constant)


def test_what_single_precision_would_spoil_runs_in_double(planner):
    graded = tf.constant(scipy.linalg.block_diag(1e15, [[1, 2], [2, 1]]), tf.float32)
    assert_allclose(planner.eigh(graded)[0], [-1, 3, 1e15], rtol=1e-6)
    sign, logarithm = planner.slogdet(tf.constant(CANCELLING))
    assert sign == -1 and abs(logarithm) < 1e-6 and logarithm.dtype == tf.float32
    x = tf.fill([500_000], 0.1)
    assert_allclose(tf.function(planner.matmul, jit_compile=True)(x, x), 5000, rtol=1e-6)


GENERAL = oracle.conditioned(np.random.default_rng(1), (5,), 4, "d")


def test_lu_in_a_saved_model_needs_no_linwise(planner):
    def factor_and_solve(a):
        factors = planner.lu_factor(a)
        return factors[1], *(planner.lu_solve(factors, B[0], trans) for trans in (0, 1))

    module, signature = tf.Module(), [tf.TensorSpec([None, 4, 4], tf.float64)]
    module.run = tf.function(factor_and_solve, input_signature=signature, autograph=False)
    tf.saved_model.save(module, "model")
    np.save("a.npy", GENERAL)
    python("""
        import numpy as np, tensorflow as tf
        np.savez("out", *tf.saved_model.load("model").run(np.load("a.npy")))
    """)
    pivots, x, y = np.load("out.npz").values()
    assert_array_equal(pivots, scipy.linalg.lu_factor(GENERAL)[1])
    assert_allclose([GENERAL @ x, GENERAL.mT @ y], np.broadcast_to(B[0], (2, 5, 4, 3)))


@pytest.mark.parametrize("trans", [0, 1])
def test_lu_solve_under_xla(planner, trans):
    def solve(factors, pivots):
        return planner.lu_solve((factors, pivots), B[0], trans)

    compiled = tf.function(solve, jit_compile=True, autograph=False)
    factors, pivots = scipy.linalg.lu_factor(GENERAL)
    expected = scipy.linalg.lu_solve((factors, pivots), B[0], trans)
    pivots[3, 0], expected[3] = 4, np.nan
    assert_allclose(compiled(factors, pivots), expected)


def test_tracing_with_an_unknown_stack_length(planner):
    signature = [tf.TensorSpec([None, 4, 4], tf.float64)]
    traced = tf.function(
        lambda a: planner.solve(a, B[0]), input_signature=signature, autograph=False
    )
    assert_allclose(A @ traced(A), [B[0]] * 2)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", FALLIBLE)
def test_errors_nan(planner, name, traced):
    def call(function, *tensors):
        specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype) for x in tensors]
        return (tf.function(function, specs, autograph=False) if traced else function)(*tensors)

    is_refused = traced and name == "schur"
    with pytest.raises(UsageError, match="no schur") if is_refused else contextlib.nullcontext():
        check_errors_nan(planner, name, call, tf.constant)


@pytest.mark.parametrize("traced", [False, True])
def test_a_failed_matrix_adds_nothing_to_a_gradient(planner, traced):
    def with_a_failure(a, b):
        x = planner.solve(a * [[[1]], [[0]]], b[0], errors="nan")
        return tf.where(tf.math.is_nan(x), tf.zeros_like(x), x)

    function = tf.function(with_a_failure, autograph=False) if traced else with_a_failure
    expected = tf_gradients(lambda a, b: tf.linalg.solve(a[0], b[0]))
    for got, wanted in zip(tf_gradients(function), expected, strict=True):
        assert_allclose(got, wanted)


def test_a_matrix_whose_transpose_alone_has_a_zero_pivot(planner):
    a = tf.Variable([np.eye(3), np.arange(1.0, 10).reshape(3, 3)])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(planner.solve(a, np.ones(3), errors="nan")[0])
    assert_array_equal(tape.gradient(loss, a), [-np.ones((3, 3)), np.zeros((3, 3))])


@pytest.mark.parametrize("shape", [[None, 3], [None, None], [4, None]])
def test_oblong_matrices_of_unknown_size(planner, shape):
    def results(a, b):
        factors = planner.svd(a)[0][:, :3], planner.qr(a, mode="r")[0]
        return *planner.lstsq(a, b), planner.pinv(a), *factors

    specs = [tf.TensorSpec(sizes, tf.float64) for sizes in (shape, shape[:1])]
    traced = tf.function(results, specs, autograph=False)
    for ours, expected in zip(traced(B[0], A[0, 0]), results(B[0], A[0, 0]), strict=True):
        assert_allclose(ours, expected, atol=1e-12)
