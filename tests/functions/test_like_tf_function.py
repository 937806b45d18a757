"""`@planner.function` differs from `tf.function` only in speed and rounding."""

import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import linwise, python, stored

from linwise import Planner

tf = pytest.importorskip("tensorflow")

TABLE = tf.reshape(tf.range(20.0), (10, 2))


@pytest.fixture(autouse=True)
def unseeded():
    tf.random.set_seed(None)
    yield
    tf.random.set_seed(None)


@pytest.fixture
def planner():
    """XLA wins wherever it may compete."""
    return Planner(wisdom=":memory:", backends=["tf_xla"])


def modes(planner):
    return {row["candidate"] for row in planner.stats().values()}


def summed_rows(count):
    total = tf.zeros(2)
    for row in tf.range(count[0]):
        total += TABLE[row]
    return total


def row_of_list(i):
    return tf.TensorArray(tf.float32, 10).unstack(TABLE).read(i[0])


# Each takes [1, 2], and fails on [10, 0] or [11, 0].
FAILING = {
    "gather": lambda i: tf.gather(TABLE, i),
    "gather_nd": lambda i: tf.gather_nd(TABLE, i[:, None]),
    "subscript": lambda i: TABLE[i[0]],
    "computed index": lambda i: tf.gather(TABLE, tf.cast(tf.cast(i, tf.float32) * 1.01, tf.int32)),
    "label": lambda i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, tf.transpose(TABLE)),
    "scatter": lambda i: tf.tensor_scatter_nd_add(TABLE, i[:, None], TABLE[:2]),
    "segments": lambda i: tf.math.unsorted_segment_sum(TABLE[:2], i, 5),
    "division": lambda i: 7 // i,
    "singular": lambda i: tf.linalg.inv(tf.linalg.diag(tf.cast(i, tf.float32))),
    "in a branch": lambda i: tf.cond(i[0] > 0, lambda: TABLE[i[0]], lambda: TABLE[0]),
    "in another function": lambda i: tf.function(tf.gather)(TABLE, i),
    "a loop's counter": summed_rows,
    "list": row_of_list,
    "a branch not yet taken": lambda i: tf.cond(
        i[0] > 5, lambda: tf.gather(TABLE, [100]), lambda: TABLE[:1]
    ),
    "a size that data decides": lambda i: 7 // tf.size(tf.where(i == 2)),
}


@pytest.mark.parametrize("name", FAILING)
def test_bad_data_raises_as_in_a_graph(planner, name):
    for function in (tf.function(FAILING[name]), planner.function(FAILING[name])):
        assert np.isfinite(function(tf.constant([1, 2]))).all()
        with pytest.raises(tf.errors.InvalidArgumentError):
            function(tf.constant([11, 0]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.cast(x, tf.uint8),
        lambda x: tf.math.top_k(x, 2).indices,
        lambda x: tf.math.unsorted_segment_max(x, [0, 0, 1, 1], 2),
        lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[0.5]),
        lambda x: tf.linalg.cholesky(x[:, None, None]),
    ],
)
def test_unusual_floats_give_what_a_graph_gives(planner, function):
    tuned, unusual = planner.function(function), tf.constant([1, np.nan, 0, 300])
    tuned(tf.constant([1.0, 2, 3, 4]))
    np.testing.assert_array_equal(tuned(unusual), tf.function(function)(unusual))


def test_a_lambda_is_converted_without_a_warning(planner, caplog):
    planner.function(lambda x: x + 1)(tf.ones(2))
    assert modes(planner) == {"tf_xla"} and "AutoGraph" not in caplog.text


def test_an_op_may_be_called_in_a_function_that_autograph_converts(planner):
    ops = Planner(wisdom=":memory:")
    plan = ops.plan("inv", tf.eye(3))

    def twice(a):
        return ops.solve(a, a) + plan(a) @ a

    for function in (tf.function(twice), planner.function(twice)):
        np.testing.assert_array_equal(function(4 * tf.eye(3)), 2 * np.eye(3))


def test_indices_that_follow_from_shapes_keep_xla_and_are_checked_at_each_size(planner):
    @planner.function
    def fifth_and_all(x):
        total = tf.gather(x, tf.constant([4]) + tf.size(x) * 0)
        for row in tf.range(tf.shape(x)[0]):
            total += x[row]
        return total

    for _ in range(2):
        assert fifth_and_all(tf.range(6.0)) == 19 and modes(planner) == {"tf_xla"}
        with pytest.raises(tf.errors.InvalidArgumentError):
            fifth_and_all(tf.range(3.0))


def test_a_recurrent_model_with_dropout_keeps_xla(planner):
    import keras

    model = keras.Sequential([keras.layers.LSTM(3, dropout=0.5), keras.layers.Dense(1)])
    optimiser = keras.optimizers.Adam()

    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x, training=True) - tf.one_hot(labels, 1)) ** 2)
        optimiser.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    tuned = planner.function(step)
    for _ in range(9):
        tuned(tf.ones((2, 4, 2)), tf.constant([0, 1]))
    assert modes(planner) == {"tf_xla"}


@pytest.mark.parametrize("seed", [np.int32([5, 7]), np.int32([-5, -7]), np.int64([-3, 2**40 + 1])])
def test_xla_draws_what_a_graph_draws_from_a_seed(planner, seed):
    def draws(seed):
        floats = [tf.bfloat16, tf.float16, tf.float32, tf.float64]
        integers = [tf.random.stateless_uniform([9], seed, -4, 99, x) for x in (tf.int32, tf.int64)]
        uniform = [tf.random.stateless_uniform([3, 11], seed, dtype=x) for x in floats]
        return integers + uniform, [
            tf.random.stateless_normal([3, 11], seed, dtype=x) for x in floats[2:]
        ]

    (exact, normal), expected = planner.function(draws)(seed), tf.function(draws)(seed)
    assert modes(planner) == {"tf_xla"}
    for ours, theirs in zip(exact, expected[0], strict=True):
        assert_array_equal(ours, theirs)
    for ours, theirs in zip(normal, expected[1], strict=True):
        assert_allclose(ours, theirs, atol=30 * np.finfo(ours.numpy().dtype).eps)


def drawing(kind):
    import keras

    keras.utils.set_random_seed(0)
    generator, dropout = tf.random.Generator.from_seed(1), keras.layers.Dropout(0.5)
    nested = tf.function(lambda x: dropout(x, training=True))
    return {
        "dropout": lambda x: dropout(x, training=True),
        "generator": lambda x: generator.normal([8]) + generator.uniform([8]),
        "global seed": lambda x: x + tf.random.normal([8]),
        "own seed": lambda x: tf.nn.dropout(x, 0.5, seed=3),
        "truncated": lambda x: generator.truncated_normal([8]),
        "nested": lambda x: nested(x),
    }[kind]


@pytest.mark.parametrize("backends", [None, ["tf_xla"]])
@pytest.mark.parametrize(
    "kind", ["dropout", "generator", "global seed", "own seed", "truncated", "nested"]
)
def test_seeded_draws_are_those_of_a_graph(kind, backends):
    planner, runs = Planner(wisdom="w.json", backends=backends), []
    for decorate in (tf.function, planner.function, Planner(wisdom="w.json").function):
        function = decorate(drawing(kind))
        runs.append([function(tf.ones(8)) for _ in range(70)])
    assert_allclose(runs[1:], runs[:1] * 2, atol=1e-5)
    assert not backends or ("tf_xla" in modes(planner)) == (kind in ("dropout", "generator"))


def test_xla_passes_nan_on_as_a_graph_does(planner):
    def extremes(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            largest = tf.reduce_max(x, 1)
        slope = tape.gradient(largest, x)[1]
        return largest, tf.reduce_min(x), tf.argmax(x, 1), tf.argmin(x, 1), slope

    tuned, x = planner.function(extremes), np.tile(np.float32([3, 1, -5, 9]), (2, 4))
    tuned(x)
    x[0, ::4] = np.nan
    for ours, theirs in zip(tuned(x), tf.function(extremes)(x), strict=True):
        assert_array_equal(ours, theirs)
    assert modes(planner) == {"tf_xla"}


def test_python_sees_every_size_however_many_there_are():
    calls = tf.Variable(0)
    step = Planner(backends=["tf_function"]).function(
        lambda x: calls.assign_add(100 if x.shape[0] == 1 else 1)
    )
    assert [int(step(tf.ones(size))) for size in range(15, 0, -1)][-2:] == [14, 114]


def test_checking_a_step_loses_nothing_that_another_thread_writes():
    total, is_done, added = tf.Variable(0), threading.Event(), []

    def keep_adding():
        while not is_done.is_set():
            added.append(total.assign_add(1))

    step = Planner(wisdom="w.json").function(lambda: total.assign_add(1))
    (other := threading.Thread(target=keep_adding)).start()
    try:
        for _ in range(70):
            step()
    finally:
        is_done.set(), other.join()
    assert int(total) == 70 + len(added)
    assert next(iter(stored("w.json").values()))["tf_xla"].seconds


def test_numbers_come_back_as_tensors_in_every_mode():
    found = Planner(backends=["tf_eager"]).function(lambda x: (x, 1.5, {"n": 2}))(tf.ones(1))
    assert all(map(tf.is_tensor, tf.nest.flatten(found)))


@pytest.mark.parametrize("has_effects", [False, True])
@pytest.mark.parametrize("reason", ["estimate", "wisdom_only", "gpu"])
def test_what_is_not_tuned_runs_as_a_graph_and_is_counted(monkeypatch, reason, has_effects):
    settings = {"estimate": {"effort": "estimate"}, "wisdom_only": {"wisdom_only": True}}
    if reason == "gpu":
        monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: ["a GPU"])
    planner, total, runs = Planner(**settings.get(reason, {})), tf.Variable(0.0), []

    @planner.function
    def step(x):
        runs.append(tf.executing_eagerly())
        return total.assign_add(x) if has_effects else total + x

    assert [float(step(tf.ones(()))) for _ in range(30)][-1] == (30 if has_effects else 1)
    assert runs == [False]
    assert [(x["calls"], x["candidate"]) for x in planner.stats().values()] == [(30, "tf_function")]


SERVICE = """
import sys, tensorflow as tf
from linwise import planner
total = tf.Variable(0.0)

@planner.function
def step(x, Label):
    return total.assign_add(tf.reduce_sum(x))

@planner.tunable
def first(parts):
    return parts["a  #b"]

for _ in range(70):
    step(tf.ones((int(sys.argv[1]), 2)), Label="a  #b"), first({"a  #b": 1.0})
print(*(row["source"] for row in planner.stats().values()))
"""


def test_the_steps_of_a_deployment_know_of_decorated_functions():
    Path("service.py").write_text(SERVICE)
    source = "import runpy; runpy.run_path('service.py', run_name='__main__')"
    options = "--workload", "workload.txt", "--wisdom", "tuned.json"
    python(source, 8, LINWISE_RECORD="workload.txt", LINWISE_EFFORT="estimate")
    assert Path("workload.txt").read_text().count(") * 70  # your own function\n") == 2
    assert linwise("tune", *options).stderr.count("\n  __main__.") == 2
    failed = linwise("check", *options, check=False)
    assert failed.returncode == 1 and failed.stdout.count("only the program can tune") == 2

    python(source, 20, LINWISE_WISDOM="tuned.json")
    assert "2 of 2" in linwise("check", "--retime", *options).stdout
    deployed = python(source, 8, LINWISE_WISDOM="tuned.json", LINWISE_WISDOM_ONLY="1")
    assert deployed.stdout.split() == ["wisdom", "wisdom"]
    Path("tuned.json").write_text(Path("tuned.json").read_text().replace(tf.__version__, "2.0.0"))
    assert "expired" in linwise("check", *options, check=False).stdout
