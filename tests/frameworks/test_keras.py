"""The steps of Keras's `fit`, `evaluate` and `predict`."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import linwise, python

import linwise as package

keras = pytest.importorskip("keras")

PROGRAM = """
import json
import keras
import numpy as np
import tensorflow as tf

by_xla = []

class Witness(keras.layers.Layer):
    def call(self, x):
        by_xla.append(bool(tf.__internal__.get_enclosing_xla_context()))
        return x

def trained(loss="mse", afterwards=None, **options):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    hidden = layers.Dense(8), layers.Dropout(0.3), Witness()
    model = keras.Sequential([keras.Input((6,)), *hidden, layers.Dense(3, "softmax")])
    model.compile("sgd", loss, **options)
    if afterwards is not None:
        model.jit_compile = afterwards
    x = np.random.default_rng(0).standard_normal((724, 6), "f")
    y = x[:, :3] if loss == "mse" else x[:, :3].argmax(1)
    by_xla.clear()
    model.fit(x, y, batch_size=8, verbose=0)
    found = [model.train_on_batch(x[:8], y[:8]), model.evaluate(x, y, batch_size=8, verbose=0)]
    found += model.predict(x, verbose=0)[-1].tolist()
    outcome = [any(by_xla), int(model.optimizer.iterations), model.jit_compile, *map(float, found)]
    model.predict_function.get_concrete_function([(tf.constant(x),)])
    model.save("model.keras")
    loaded = keras.saving.load_model("model.keras", {"Witness": Witness})
    assert loaded.compiled and int(loaded.optimizer.iterations) == outcome[1]
    return outcome

class Noisy(keras.Sequential):
    def predict_step(self, data):
        return super().predict_step(data) + tf.random.normal([1], seed=1)

Noisy([keras.layers.Dense(1)]).predict(np.ones((99, 2)), verbose=0)
print(json.dumps([
    trained(),
    trained(jit_compile=False),
    trained(afterwards=False),
    trained("sparse_categorical_crossentropy")[:-3],
]))
"""


def make_xla_win(file):
    def visit(value):
        if "tf_function" in value and "seconds" in value.get("tf_xla", ()):
            value["tf_xla"]["seconds"] = value["tf_function"]["seconds"] / 10
        return value

    file.write_text(json.dumps(json.loads(file.read_text(), object_hook=visit)))


def test_tuning_and_later_runs_train_as_keras_does(write):
    program, store = write(PROGRAM), {"LINWISE_WISDOM": "wisdom.json"}
    plain = json.loads(python(PROGRAM).stdout)
    tuning = linwise("run", "--tune", program, **store)
    for step in ("train_step", "test_step", "predict_step"):
        assert f"linwise: Keras's {step} runs as " in tuning.stderr
    assert "linwise: Keras's train_step stays a graph: XLA" in tuning.stderr
    assert "linwise: Keras's predict_step stays a graph: it has an effect" in tuning.stderr
    make_xla_win(Path("wisdom.json"))
    before = Path("wisdom.json").read_text()
    later = json.loads(linwise("run", program, **store).stdout)
    assert Path("wisdom.json").read_text() == before
    assert [model[0] for model in plain] == [False] * 4
    assert [model[0] for model in later[:3]] == [True, False, False]
    for run in (json.loads(tuning.stdout), later):
        for ours, theirs in zip(run, plain, strict=True):
            assert ours[1:3] == theirs[1:3] == [92, False]
            np.testing.assert_allclose(ours[3:], theirs[3:], rtol=1e-4)


def test_with_no_wisdom_for_a_step_keras_is_untouched():
    source = """
import keras
print(keras.Model.compile.__code__.co_filename, keras.Model._make_function.__code__.co_filename)
"""
    assert "linwise" not in linwise("run", "-c", source).stdout.replace(keras.__path__[0], "")


def test_a_step_that_keras_traces_says_why_it_is_not_tuned():
    planner, x = package.Planner(wisdom=":memory:"), np.ones((8, 2), "f")

    def fitted(**options):
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
        model.compile("sgd", "mse", **options)
        model.train_step = planner.function(model.train_step)
        model.fit(x, x, batch_size=2, verbose=0)
        return int(model.optimizer.iterations)

    with pytest.warns(UserWarning, match="inside a graph of its own.*linwise run --tune"):
        assert fitted() == 4
    assert not planner.stats()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Keras calls")
        assert fitted(run_eagerly=True) == 4
    assert [x["calls"] for x in planner.stats().values()] == [4]
