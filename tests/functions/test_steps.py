"""`@planner.function` on functions with state, and as a stand-in for `tf.function`."""

import gc
import pickle
import threading
import time
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import stored

from linwise import Planner

tf = pytest.importorskip("tensorflow")

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.random((64, 5), "f"), RANDOM.random((64, 1), "f")
ENOUGH = 70  # Calls, for any race to end.


@pytest.fixture
def planner(monkeypatch):
    tf.random.set_seed(None)
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # Other tests leave some idle.
    return Planner(wisdom="w.json")


def records():
    (entry,) = stored("w.json").values()
    return entry


def served(planner):
    (row,) = planner.stats().values()
    return row["candidate"], row["source"]


class Counting:
    """A step that is slow in eager mode, and counts its eager runs and its traces."""

    def __init__(self, planner, **options):
        self.total, self.calls, self.eager, self.traces = tf.Variable(0.0), tf.Variable(0), 0, 0

        def step(x, scale=1.0):
            if tf.executing_eagerly():
                self.eager += 1
                time.sleep(0.01)
            else:
                self.traces += 1
            self.calls.assign_add(1)
            return self.total.assign_add(scale * tf.reduce_sum(x))

        self.step = planner.function(step, **options)

    def settled(self):
        for _ in range(ENOUGH):
            self.step(tf.ones(8), 1.0)
        return self


def keras_step(dropout):
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(8), keras.layers.BatchNormalization()]
    model = keras.Sequential([*layers, keras.layers.Dropout(dropout), keras.layers.Dense(1)])
    optimiser = keras.optimizers.Adam(0.003)

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x, training=True) - y) ** 2)
        optimiser.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    return step, optimiser


def test_a_keras_model_trains_as_in_a_graph(planner):
    step, optimiser = keras_step(0)
    tuned = planner.function(step)
    ours = [tuned(X, Y) for _ in range(ENOUGH)]
    plain = tf.function(keras_step(0)[0])
    assert_allclose(ours, [plain(X, Y) for _ in range(ENOUGH)], rtol=1e-2)
    assert int(optimiser.iterations) == ENOUGH and served(planner)[1] == "measured"
    assert [r.evidence for r in records().values() if r.seconds] == ["program"] * 3


def test_dropout_draws_the_same_numbers_while_the_modes_take_turns(planner):
    step, optimiser = keras_step(0.5)
    tuned = planner.function(step)
    losses = [float(tuned(X, Y)) for _ in range(ENOUGH)]
    plain = tf.function(keras_step(0.5)[0])
    assert_allclose(losses, [plain(X, Y) for _ in range(ENOUGH)], rtol=1e-2)
    assert int(optimiser.iterations) == ENOUGH
    assert all(record.seconds for record in records().values()) and len(records()) == 3


def test_each_call_takes_effect_once_and_wisdom_goes_straight_to_the_winner(planner):
    first = Counting(planner)
    totals = [float(first.step(tf.ones(8), 1.0)) for _ in range(ENOUGH)]
    assert totals == [8 * (n + 1) for n in range(ENOUGH)] and int(first.calls) == ENOUGH
    winner, source = served(planner)
    assert winner != "tf_eager" and source == "measured"
    for settings in ({}, {"wisdom_only": True}):
        again = Counting(later := Planner(wisdom="w.json", **settings))
        again.step(tf.ones(20), 0.5)
        assert served(later) == (winner, "wisdom") and (again.eager, float(again.total)) == (0, 10)


def test_new_sizes_and_floats_are_not_tuned_again(planner):
    counting = Counting(planner).settled()
    before, expected = dict(records()), float(counting.total)
    counting.eager = counting.traces = 0
    for size in (3, 900):
        counting.step(tf.ones(size), 1.0)
    assert counting.eager == 0
    for scale in np.arange(1, 30) / 8:
        expected += 8 * scale
        assert float(counting.step(tf.ones(8), float(scale))) == expected + 903
    assert counting.eager == 0 and counting.traces < 8
    for size in range(10, 50):
        counting.step(tf.ones(size), 0.0)
    assert counting.eager == 0 and records() == before
    assert int(counting.calls) == ENOUGH + 2 + 29 + 40


def test_a_float_that_python_needs_stays_one(planner):
    total = tf.Variable(0.0)
    step = planner.function(lambda rate: total.assign_add(float(len(f"{rate:g}"))))
    for rate in [0.5] * ENOUGH + [0.25, 0.125, 0.5, 0.25]:
        step(rate)
    assert float(total) == 3 * ENOUGH + 4 + 5 + 3 + 4


def test_a_float_that_changes_keeps_its_precision():
    planner, x = Planner(backends=["tf_function"]), tf.range(100.0)
    traces = []

    @planner.function
    def decayed(x, beta):
        traces.append(tf.executing_eagerly())
        return tf.nn.dropout(x, 0 * beta) * (1 - beta) if beta > 0.6 else -beta * x

    head = planner.function(lambda x, share: x[: int(share * 100)])
    decayed(x, 0.7), decayed(x, 0.9), traces.clear()
    for beta in (0.99999, 0.99999999, 0.5):
        assert_allclose(decayed(x, beta)[1], 1 - beta if beta > 0.6 else -beta, rtol=1e-6)
    assert not traces
    assert [len(head(x, share)) for share in (0.5, 0.25, 0.29, 0.57)] == [50, 25, 28, 56]


@pytest.mark.parametrize("first", ["float", "size"])
def test_a_branch_that_the_first_call_did_not_take_runs_once_too(planner, first):
    calls, later = tf.Variable(0), tf.Variable(0)

    @planner.function
    def step(x, weight):
        calls.assign_add(1)
        if weight > 0 and x.shape[0] > 1:
            later.assign_add(1)

    step(tf.ones(1), 1.0) if first == "size" else step(tf.ones(2), 0.0)
    for _ in range(9):
        step(tf.ones(2), 1.0)
    assert (int(calls), int(later)) == (10, 9)


def test_a_loop_under_a_tape_stays_out_of_xla():
    weight, calls = tf.Variable(2.0), tf.Variable(0)

    @Planner(backends=["tf_xla"]).function
    def power(n):
        calls.assign_add(1)
        x = tf.constant(1.0)
        for _ in tf.range(n):
            x = x * weight
        return x

    for _ in range(9):
        power(tf.constant(3))
    with tf.GradientTape() as tape:
        cube = power(tf.constant(3))
    assert (tape.gradient(cube, weight), int(calls)) == (12, 10)


def test_sizes_that_never_repeat_end_in_a_graph(planner):
    counting = Counting(planner, input_signature=[tf.TensorSpec([None])])
    for size in range(1, 150):
        counting.step(tf.ones(size))
    assert served(planner) == ("tf_function", "measured") and int(counting.calls) == 149


def test_a_python_counter_is_not_traced_for_ever(planner):
    counting = Counting(planner)
    for number in range(20):
        counting.step(tf.ones(1, tf.float32), number)
    assert counting.traces == 8 and float(counting.total) == 190


def test_a_function_that_cannot_be_traced_raises_as_under_tf_function(planner):
    for decorate in (tf.function, planner.function):
        with pytest.raises(AttributeError, match="numpy"):
            decorate(lambda x: x.numpy())(X)


def test_keras_sees_the_parameters_of_a_method(planner):
    import keras

    class Doubling(keras.layers.Layer):
        @planner.function
        def call(self, x, training=False):
            return 2 * x if training else x

    assert keras.Sequential([Doubling()])(tf.ones((1, 1)), training=True) == 2


def test_modes_that_fail_or_disagree_leave_no_trace(planner):
    count = tf.Variable(0)
    words = planner.function(
        lambda: count.assign_add(tf.strings.length(tf.strings.as_string(count)) * 0 + 1)
    )
    assert [int(words()) for _ in range(ENOUGH)] == list(range(1, ENOUGH + 1))
    assert "rejected: InvalidArgumentError" in planner.explain(words)

    @planner.function
    def impure():
        count.assign_add(1 if tf.executing_eagerly() else 5)
        return tf.random.normal(())

    assert len({float(impure()) for _ in range(ENOUGH)}) == ENOUGH and int(count) == 6 * ENOUGH
    assert planner.explain(impure).count("with another value than tf_function") == 1


def test_a_callers_error_is_no_modes_fault(planner):
    table = tf.Variable([1.0, 2.0])
    step = planner.function(lambda row: table.assign_add([tf.gather(table, row) * 0 + 1] * 2))
    step(tf.constant(0))
    with pytest.raises(tf.errors.InvalidArgumentError):
        step(tf.constant(7))
    for _ in range(ENOUGH):
        step(tf.constant(1))
    assert table[0] == ENOUGH + 2 and all(record.seconds for record in records().values())
    assert sorted(records()) == ["tf_eager", "tf_function"]


def test_an_effect_that_cannot_be_undone_is_never_rehearsed(planner):
    numbers, total = iter(tf.data.Dataset.range(9)), tf.Variable(0, dtype=tf.int64)
    step = planner.function(lambda: total.assign_add(next(numbers)))
    assert [int(step()) for _ in range(5)] == [0, 1, 3, 6, 10]
    assert "untuned: its op IteratorGetNext cannot be undone" in planner.explain(step)


def test_a_variable_that_is_an_argument_is_put_back_too(planner):
    step, one, other = planner.function(lambda v: v.assign_add(1)), tf.Variable(0), tf.Variable(0)
    for _ in range(5):
        step(one), step(other)
    assert int(one) == int(other) == 5


def test_a_tape_inside_a_function_under_a_tape(planner):
    weight = tf.Variable(3.0)

    @planner.function
    def slope(x):
        with tf.GradientTape() as tape:
            y = x * weight**3
        return tape.gradient(y, weight)

    with tf.GradientTape() as tape:
        found = slope(tf.constant(2.0))
    assert (found, tape.gradient(found, weight), served(planner)[1]) == (54, 36, "measured")


@pytest.mark.parametrize("mode", ["tf_eager", "tf_function"])
def test_an_input_signature_holds_in_every_mode(mode):
    planner, spec = Planner(backends=[mode]), tf.TensorSpec([None], tf.float64)

    @planner.function(input_signature=[spec, {"by": spec}], reduce_retracing=True)
    def scaled(x, factors):
        return x * factors["by"]

    assert scaled([1, 2], factors={"by": [3]}).numpy().tolist() == [3, 6]
    assert scaled(np.ones(3), {"by": [2]}).dtype == tf.float64
    with pytest.raises(TypeError, match="input_signature"):
        scaled(tf.ones((2, 2), tf.float64), {"by": [1]})
    concrete = scaled.get_concrete_function()
    assert (
        concrete.structured_outputs.shape.as_list() == [None] and scaled.input_signature[0] == spec
    )


def test_jit_compile_is_obeyed(planner):
    pinned, barred = Counting(planner, jit_compile=True), Counting(planner, jit_compile=False)
    assert pinned.step(tf.ones(2)) == 2 and pinned.eager == 0
    assert "jit_compile is False" in planner.explain(barred.step, tf.ones(2))
    with pytest.raises(TypeError, match="input_signatures"):
        planner.function(lambda: 0, input_signatures=[])


class Accumulator:
    __hash__ = None

    @Planner(wisdom=":memory:").function(input_signature=[tf.TensorSpec([None])])
    def add(self, x):
        if not hasattr(self, "total"):
            self.total = tf.Variable(0.0)
        return self.total.assign_add(tf.reduce_sum(x))


def test_each_object_has_its_own_method_and_can_be_freed():
    one, other = Accumulator(), Accumulator()
    for _ in range(6):
        one.add([1]), other.add(x=[1, 1])
    assert (float(one.total), float(other.total), float(Accumulator().add([5]))) == (6, 12, 5)
    assert other.add.get_concrete_function()(tf.ones(3)) == 15
    assert pickle.loads(pickle.dumps(Accumulator().add))([2]) == 2
    reference = weakref.ref(one.total.handle)
    del one
    gc.collect()
    assert reference() is None


def test_a_function_without_effects_lends_its_choice_to_a_new_batch(planner):
    def double(x):
        return 2 * x

    tuned = planner.function(double)
    assert [tuned(tf.ones((n, 3))).shape[0] for n in (8, 5)] == [8, 5]
    assert sorted(len(entry) for entry in stored("w.json").values()) == [1, 3]
    assert Planner(wisdom="w.json", wisdom_only=True).function(double)(tf.ones((5, 3)))[0, 0] == 2


def test_a_function_without_effects_keeps_its_bits_through_new_sizes_and_floats():
    def curve(x, scale):
        return tf.tanh(tf.gather(x, tf.range(len(x))[::-1]) / scale) * x + tf.exp(x)

    tuned = Planner(wisdom=":memory:", backends=["tf_xla"]).function(curve)
    x = tf.constant(RANDOM.random((40, 9), "f"))
    calls = [(x, 0.3), (x, 0.7), *((x[:n], 0.7) for n in range(28, 40))]
    rounds = [[tuned(*call).numpy().tobytes() for call in calls] for _ in range(105)]
    assert all(later == rounds[0] for later in rounds)
    assert rounds[0][0] != tf.function(curve)(*calls[0]).numpy().tobytes()
