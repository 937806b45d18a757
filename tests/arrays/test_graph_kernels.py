"""`Planner(graph_kernels=True)`: our kernels as an op of TensorFlow's graphs."""

import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from support import python
from tensor_checks import WITH_PULLBACKS, A, B, check_in_graph

from linwise import Planner

tf = pytest.importorskip("tensorflow")


@pytest.fixture
def planner():
    return Planner(wisdom=":memory:", effort="estimate", backends=["cpp"], graph_kernels=True)


def traced(function, *specs, **options):
    return tf.function(lambda *x: function(*x), specs or None, autograph=False, **options)


def op_types(function, *args):
    return {op.type for op in function.get_concrete_function(*args).graph.get_operations()}


def any_length(array):
    return tf.TensorSpec([None, *array.shape[1:]], array.dtype)


@pytest.mark.parametrize("name", WITH_PULLBACKS)
def test_each_op_is_served_by_a_kernel(planner, name, monkeypatch):
    from linwise.arrays import tensorflow_op

    # What the kernel doubts would be NaN.
    spoil = lambda node, task, inputs, found, doubtful: [
        x * 0 // 0 if x.dtype.is_integer else x * np.nan for x in found
    ]
    monkeypatch.setattr(tensorflow_op, "_redone", spoil)

    def run(function, *arrays):
        graph = traced(
            function,
            *(any_length(x) if x.ndim > 2 else tf.TensorSpec(x.shape, x.dtype) for x in arrays),
        )
        assert "Linwise" in op_types(graph) and not any("PyFunc" in x for x in op_types(graph))
        return tf.nest.map_structure(np.asarray, graph(*arrays))

    check_in_graph(planner, name, run)


def test_by_default_and_under_xla_a_graph_gets_tensorflows_own_op(planner):
    assert "Linwise" not in op_types(traced(Planner().inv), A)
    assert_allclose(traced(planner.inv, jit_compile=True)(A), np.linalg.inv(A))
    assert "Linwise" in op_types(traced(pickle.loads(pickle.dumps(planner)).inv), A)


def test_forward_mode_and_vectorised_maps_get_it_too(planner):
    def outcomes(inv, a):
        with tf.autodiff.ForwardAccumulator(a, a) as forward:
            tangent = forward.jvp(inv(a))
        with tf.GradientTape() as tape:
            tape.watch(a)
            inverses = tf.vectorized_map(lambda x: inv(x), a, fallback_to_while_loop=False)
        return tangent, tape.gradient(inverses, a)

    assert_allclose(
        *(traced(lambda a, f=f: outcomes(f, a))(A) for f in (planner.inv, tf.linalg.inv))
    )


def test_doubtful_matrices_go_to_tensorflows_own_op(planner):
    a = oracle.conditioned(np.random.default_rng(0), (2, 5), 3, "d")
    a[1, 2] = np.diag([1, 1, 1e-300])
    solve = traced(
        planner.solve, tf.TensorSpec([None, None, 3, 3], "float64"), any_length(A[:, :3])
    )
    assert_allclose(solve(a, A[:1, :3]), np.linalg.solve(a, A[:1, :3]))
    assert solve(a[:0], A[:1, :3]).shape == (0, 5, 3, 4)
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"do not broadcast|Incompatible shapes"
    ):
        solve(a, A[:, :3])
    a[0, 1] = 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
        solve(a, A[:1, :3])
    spared = traced(lambda a: planner.inv(a, errors="nan"))(a)
    assert_allclose(spared, planner.inv(a, errors="nan"))


def test_gradients_where_a_length_is_unknown(planner):
    def gradients(solve, b):
        a = tf.constant(A)
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            loss = tf.reduce_sum(tf.sin(solve(a, b)))
        return tape.gradient(loss, [a, b])

    solve = traced(planner.solve, any_length(A), any_length(B))
    ours = gradients(solve, tf.constant(B[:1]))
    expected = gradients(lambda a, b: tf.linalg.solve(a, tf.tile(b, [2, 1, 1])), tf.constant(B[:1]))
    for found, wanted in zip(ours, expected, strict=True):
        assert_allclose(found, wanted)


def test_a_saved_model_loads_with_such_a_planner_and_keeps_its_gradient(planner):
    module = tf.Module()
    module.invert = traced(planner.inv, any_length(A))
    tf.saved_model.save(module, "model")
    script = """
        import linwise, tensorflow as tf
        try:
            tf.saved_model.load("model")
        except Exception as error:
            print("Linwise" in str(error))
        linwise.Planner(graph_kernels=True)
        a = tf.Variable(2 * tf.eye(4, batch_shape=[3], dtype="float64"))
        with tf.GradientTape() as tape:
            inverse = tf.saved_model.load("model").invert(a)
        print(float(inverse[0, 0, 0]), float(tape.gradient(inverse, a)[0, 0, 0]))
    """
    assert python(script).stdout.split() == ["True", "0.5", "-0.25"]


@pytest.mark.parametrize(
    ("description", "complaint"),
    [
        ("cholesky_lanes 1 1 4 4 0 4 4 0 lower 1 check_finite 0 threads 2", None),
        ("telepathy 1 1 4 4 0 4 4 0", "lacks the graph's kernel"),
        ("cholesky_lanes 1 1 4 4", "damaged"),
        ("cholesky_lanes 1 1 5 5 0 5 5 0 lower 1 check_finite 0", "other sides"),
    ],
)
def test_the_description_that_saved_graphs_hold(planner, description, complaint):
    from tensorflow.python.framework.op_def_library import apply_op

    run = traced(lambda a: apply_op("Linwise", operands=[a], call=description, Tout=[a.dtype])[0])
    if complaint:
        with pytest.raises(tf.errors.InvalidArgumentError, match=complaint):
            run(A)
    else:
        assert_allclose(run(A)[0], np.linalg.cholesky(A))
