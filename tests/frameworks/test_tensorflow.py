"""TensorFlow's graphs are served as they run, and stay as they were traced."""

import numpy as np
import pytest
from framework_cases import calls_served, operands_for

import linwise

tf = pytest.importorskip("tensorflow")


def loss_and_gradient(a, b):
    with tf.GradientTape() as tape:
        tape.watch(a)
        factor = tf.linalg.cholesky(a @ tf.linalg.matrix_transpose(a))
        loss = tf.reduce_sum(tf.linalg.triangular_solve(factor, b) ** 2)
    return loss, tape.gradient(loss, a)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_graph_with_its_gradient(default_planner, jit_compile):
    default_planner()
    operands = [*map(tf.constant, operands_for("ab", (400,), 4, "d"))]
    function = tf.function(loss_and_gradient, jit_compile=jit_compile)
    plain, graph = function(*operands), function.get_concrete_function(*operands).graph
    linwise.install()
    again = tf.function(loss_and_gradient, jit_compile=jit_compile)
    for routed in (function(*operands), again(*operands)):
        np.testing.assert_allclose(routed[1], plain[1], atol=1e-11)
    traced = again.get_concrete_function(*operands).graph
    assert [x.type for x in traced.get_operations()] == [x.type for x in graph.get_operations()]
    served = [calls_served(op) for op in ("matmul", "cholesky", "solve_triangular")]
    assert not any(served) if jit_compile else all(served)


def test_a_planners_calls_in_a_graph_are_served_with_no_routing():
    planner, other = (linwise.Planner(wisdom=":memory:") for _ in range(2))
    (a,) = operands_for("p", (500,), 4, "d")

    @tf.function
    def function(a):
        return planner.inv(a), planner.eigh(a)[1], tf.linalg.det(a), other.cholesky(a)

    inverse, vectors, *_ = function(tf.constant(a))
    np.testing.assert_allclose(inverse, np.linalg.inv(a), atol=1e-12)
    np.testing.assert_allclose(vectors, linwise.Planner(wisdom=":memory:").eigh(a)[1], atol=1e-9)
    assert sorted(key.partition("(")[0] for key in planner.stats()) == ["eigh", "inv"]
    assert calls_served("inv", planner) == calls_served("cholesky", other) == 1


def test_a_planner_that_is_told_to_use_tensorflow_does():
    planner = linwise.Planner(wisdom=":memory:", backends=["tf_eager"])
    tf.function(lambda a: planner.inv(a))(tf.constant(*operands_for("a", (500,), 4, "d")))
    assert not planner.stats()


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("shape", [(300, 3, 3), (120, 120)])
def test_qr_has_eigens_signs_at_a_negative_zero(default_planner, shape, dtype):
    default_planner()
    (a,) = operands_for("g", shape[:-2], shape[-1], dtype)
    a[..., 0, 0] = -0.0
    plain = tf.linalg.qr(a).q
    linwise.install()
    np.testing.assert_allclose(tf.linalg.qr(a).q, plain, atol=1e-9)
    assert calls_served("qr") == 1


def test_vectors_are_routed_only_with_any_signs(default_planner):
    default_planner()
    a, h = operands_for("wp", (80,), 4, "D")
    with linwise.install():
        tf.linalg.svd(a), tf.linalg.eigh(h)
    assert not linwise.planner.stats()
    with linwise.install(any_signs=True):
        (s, u, v), (values, vectors) = tf.linalg.svd(a), tf.linalg.eigh(h)
    assert calls_served("svd") == calls_served("eigh") == 1
    np.testing.assert_allclose(u.numpy() * s.numpy()[:, None] @ v.numpy().mT.conj(), a, atol=1e-12)
    np.testing.assert_allclose(h @ vectors.numpy(), vectors * values[:, None], atol=1e-12)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda ones: tf.linalg.solve(ones([40, 3, 3]), ones([1, 3, 1])),
        lambda ones: tf.matmul(ones([40, 3, 3]), ones([39, 3, 3])),
        lambda ones: tf.linalg.lu(ones([40, 3, 4])),
        lambda ones: tf.linalg.cholesky(ones([400])),
        lambda ones: tf.raw_ops.MatMul(a=ones([40, 9, 9]), b=ones([40, 9, 9])),
    ],
)
def test_errors_are_tensorflows_own(default_planner, mistake):
    def ones(shape):
        return tf.ones(shape, tf.float64)

    default_planner(backends=["cpp"])
    with pytest.raises(tf.errors.InvalidArgumentError) as plain:
        mistake(ones)
    with linwise.install(), pytest.raises(plain.type) as raised:
        mistake(ones)
    assert str(raised.value) == str(plain.value)


def test_a_function_can_race_while_its_ops_ask_the_same_planner(default_planner):
    """They ask from TensorFlow's threads, while the race holds the planner's lock."""
    planner = default_planner(effort="measure")
    linwise.install()
    function = planner.function(lambda a: tf.linalg.inv(a @ a) + tf.linalg.inv(a))
    (a,) = operands_for("a", (300,), 5, "d")
    result = function(tf.constant(a))
    assert calls_served("inv")
    np.testing.assert_allclose(result, np.linalg.inv(a @ a) + np.linalg.inv(a), atol=1e-12)


@pytest.mark.parametrize("backend", ["tf_eager", "tf_function"])
def test_a_race_times_tensorflows_own_kernel(default_planner, backend):
    routed = default_planner()
    linwise.install()
    planner = linwise.Planner(wisdom=":memory:", backends=[backend])
    plan = planner.plan("inv", tf.constant(*operands_for("a", (300,), 5, "d")))
    assert plan.backend == backend and not calls_served("inv", routed)
