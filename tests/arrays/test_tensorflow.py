"""TensorFlow's tensors come back as tensors, with its own gradients."""

import numpy as np
import oracle
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support import FALLIBLE, python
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

from linwise import NoBackendError, Planner, UsageError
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
}


def _as_in_scipy(values, u, v):
    return u, values, tf.linalg.adjoint(v)


def tf_gradients(function):
    a, b = tf.Variable(A), tf.Variable(B)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sin(function(a, b)))
    return tape.gradient(loss, [a, b], unconnected_gradients="zero")


@pytest.mark.parametrize("mode", ["tf_eager", "tf_function", "tf_xla", "traced"])
@pytest.mark.parametrize("name", TF_OWN)
def test_tensorflow_gradients(name, mode):
    planner = Planner(effort="estimate", backends=None if mode == "traced" else [mode])
    ours = losses(planner, TF_OWN)[name]
    try:
        gradients = tf_gradients(tf.function(ours, autograph=False) if mode == "traced" else ours)
    except NoBackendError:
        assert mode == "tf_xla"
        pytest.skip("the backend declines it")
    assert np.any(gradients[0])
    for got, expected in zip(gradients, tf_gradients(TF_OWN[name]), strict=True):
        assert_allclose(got, expected, rtol=1e-8, atol=1e-10)


def test_lu_factor_fails_under_a_tape_as_tensorflows_own_does(planner):
    for function in (losses(planner, TF_OWN)["lu_factor"], lambda a, b: tf.linalg.lu(a)[0]):
        with pytest.raises(LookupError, match="Lu"):
            tf_gradients(function)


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
    assert set(plan.timings) == {"tf_eager.tensors", "tf_function.tensors"}
    assert_allclose(A @ plan(tf.constant(A), B), B)
    with pytest.raises(UsageError, match="this plan is for"):
        plan(A, B)


def test_what_cannot_be_done_is_refused_clearly(planner):
    with pytest.raises(UsageError, match="would drop gradients"):
        planner.solve(tf.constant(A), B, assume_a="banded")
    with pytest.raises(NoBackendError, match="would drop TensorFlow's gradients"):
        Planner(backends=["cpp"]).inv(tf.constant(A))
    with pytest.raises(UsageError, match="XLA has no LU"):
        tf.function(lambda a: planner.lu_factor(a), jit_compile=True, autograph=False)(A)


def test_eager_tensors_get_scipys_errors(planner):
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

    check_errors_nan(planner, name, call, tf.constant)


def test_a_failed_matrix_adds_nothing_to_a_gradient(planner):
    def with_a_failure(a, b):
        x = planner.solve(a * [[[1]], [[0]]], b[0], errors="nan")
        return tf.where(tf.math.is_nan(x), tf.zeros_like(x), x)

    expected = tf_gradients(lambda a, b: tf.linalg.solve(a[0], b[0]))
    for got, wanted in zip(tf_gradients(with_a_failure), expected, strict=True):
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
