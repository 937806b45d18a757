"""`@planner.function` against each hand-picked mode, on pure functions and training steps."""

import functools
import itertools
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import against, publish, race, table

from linwise import Planner
from linwise.planning.explanation import duration

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import keras
import tensorflow as tf

STEPS = 300


def add(x, y):
    return x + y


def chain(x, y):
    return tf.tanh(x * y + 0.5) * tf.sigmoid(x - y) + tf.sqrt(tf.abs(x)) / (1 + y * y)


def log_likelihood(points, values):
    squares = tf.reduce_sum((points[:, None] - points[None]) ** 2, -1)
    covariance = tf.exp(-squares / 2) + 0.1 * tf.eye(points.shape[0], dtype=points.dtype)
    factor = tf.linalg.cholesky(covariance)
    whitened = tf.linalg.triangular_solve(factor, values)
    return -tf.reduce_sum(whitened**2) / 2 - tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factor)))


def function_rows():
    cases = [(f, "float32", (n, n), (n, n)) for f in (add, chain) for n in (10, 1000)]
    cases += [(log_likelihood, "float64", (n, 3), (n, 1)) for n in (16, 400)]
    for function, dtype, *shapes in cases:
        random, planner = np.random.default_rng(0), Planner(wisdom=":memory:")
        tensors = [tf.constant(random.standard_normal(shape), dtype) for shape in shapes]
        modes = {
            "ours": planner.function(function),
            "eager": function,
            "graph": tf.function(function),
            "XLA": tf.function(function, jit_compile=True),
        }
        calls = {name: functools.partial(mode, *tensors) for name, mode in modes.items()}
        for call in calls.values():
            call()
        times = race(calls, rounds=31, duration=0.01, settles=False)
        ours, best = times.pop("ours"), min(times.values())
        (served,) = planner.stats().values()
        verdict = against(f"{ours / best:.2f}", ours <= max(1.1 * best, best + 5e-6))
        name = f"{function.__name__}, n={shapes[0][0]}"
        yield name, *map(duration, [*times.values(), ours]), f"`{served['backend']}`", verdict


def dense_model():
    layers = keras.layers
    hidden = [layers.Dense(64, "relu"), layers.Dropout(0.2), layers.Dense(64, "relu")]
    return keras.Sequential([*hidden, layers.Dense(10)]), (32, 20)


def lstm_model():
    layers = keras.layers
    return keras.Sequential([layers.LSTM(32), layers.Dropout(0.2), layers.Dense(10)]), (32, 20, 8)


def training(make_model, decorate, is_sparse):
    """A call that takes one step, with a new model."""
    keras.utils.set_random_seed(0)
    (model, shape), optimiser = make_model(), keras.optimizers.Adam()
    x = tf.random.normal(shape)
    labels = tf.argmax(tf.reshape(x, (shape[0], -1))[:, -10:], 1)
    criterion = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    if not is_sparse:  # XLA would miss a sparse label that is out of range, and so is left out.
        labels = tf.one_hot(labels, 10)
        criterion = keras.losses.CategoricalCrossentropy(from_logits=True)

    @decorate
    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = criterion(labels, model(x, training=True))
        optimiser.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    return functools.partial(step, x, labels)


def training_rows(folder):
    for make_model, is_sparse in itertools.product((dense_model, lstm_model), (False, True)):
        model = make_model.__name__.replace("_model", ", sparse" if is_sparse else ", one-hot")
        wisdom = Path(folder, f"{model}.json")
        planner = Planner(wisdom=wisdom)
        decorators = {
            "eager": lambda function: function,
            "graph": tf.function,
            "XLA": tf.function(jit_compile=True),
            "linwise": planner.function,
            "linwise, with wisdom": lambda f, path=wisdom: Planner(wisdom=path).function(f),
        }
        # The first of a process loads the compiler.
        training(make_model, decorators["XLA"], is_sparse)()
        steps, wholes = {}, {}
        for name, decorate in decorators.items():
            steps[name], start = training(make_model, decorate, is_sparse), time.perf_counter()
            losses = [float(steps[name]()) for _ in range(STEPS)]
            wholes[name] = time.perf_counter() - start, f"{losses[0]:.2f} to {losses[-1]:.2f}"
        times = race(steps, rounds=31, duration=0.02, settles=False)
        (served,) = planner.stats().values()
        for name, (whole, fall) in wholes.items():
            ratio = times[name] / min(times[mode] for mode in ("eager", "graph", "XLA"))
            is_ours = name.startswith("linwise")
            label = f"{name} (`{served['backend']}`)" if is_ours else name
            verdict = against(f"{ratio:.2f}", ratio <= 1.1 or not is_ours)
            yield model, label, duration(times[name]), verdict, duration(whole), fall


def main():
    headers = ["Function", "Eager", "Graph", "XLA", "`@planner.function`", "Chose", "Over best"]
    by_mode = ["Model", "Mode", "A step", "Over best", f"The first {STEPS} steps", "Loss"]
    with tempfile.TemporaryDirectory() as folder:
        sections = table(headers, function_rows()), table(by_mode, training_rows(folder))
    publish("functions", *sections)


if __name__ == "__main__":
    main()
