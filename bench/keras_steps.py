"""Keras's `fit` after `linwise run --tune`, against each setting of `jit_compile`.

`keras_steps.py MODEL SETTING` is the program that is timed. It prints the seconds of a step.
"""

import functools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
SETTINGS = {"auto": "auto", "graph": False, "xla": True}
STEPS, BATCH = 80, 64


def layers_of(name, layers):
    """With the shape of one example."""
    if name == "lstm":
        return (40, 16), [layers.LSTM(48), layers.Dropout(0.1)]
    if name == "convolution":
        convolutions = [layers.Conv2D(n, 3, activation="relu") for n in (16, 32)]
        return (24, 24, 3), [convolutions[0], layers.MaxPool2D(), convolutions[1], layers.Flatten()]
    return (100,), [layers.Dense(256, "relu"), layers.Dropout(0.1), layers.Dense(256, "relu")]


def train(name, setting):
    import keras

    keras.utils.set_random_seed(0)
    shape, layers = layers_of(name, keras.layers)
    model = keras.Sequential([keras.Input(shape), *layers, keras.layers.Dense(10, "softmax")])
    model.compile("adam", "categorical_crossentropy", jit_compile=SETTINGS[setting])
    random = np.random.default_rng(0)
    x = random.standard_normal((STEPS * BATCH, *shape), "f")
    y = np.eye(10, dtype="f")[random.integers(0, 10, len(x))]
    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(x, y, BATCH, epochs=6, verbose=0, callbacks=[clock])
    print(statistics.median(np.diff(ends)) / STEPS)


def main():
    from timing import against, medians, publish, run_python, table

    def step(*arguments):
        return float(run_python(*arguments)[1])

    rows, run = [], ("-m", "linwise", "run")
    for name in ("lstm", "convolution", "dense"):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LINWISE_WISDOM"] = str(Path(folder, "wisdom.json"))
            step(*run, "--tune", __file__, name, "auto")
            ways = {x: functools.partial(step, __file__, name, x) for x in ("graph", "xla")}
            times = medians(
                ways | {"tuned": functools.partial(step, *run, __file__, name, "auto")}, 5
            )
        lag = times["tuned"] / min(times["graph"], times["xla"])
        rows.append(
            [
                name,
                *(f"{1e3 * x:.2f} ms" for x in times.values()),
                against(f"{lag:.2f}", lag <= 1.05),
            ]
        )
    publish(
        "keras_steps", table(["Model", "Graph", "XLA", "After `--tune`", "Over the best"], rows)
    )


if __name__ == "__main__":
    train(*sys.argv[1:]) if sys.argv[1:] else main()
