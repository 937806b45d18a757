"""Networks with nothing to gain, trained by Keras: networks.py BACKEND convolution|transformer"""

import json
import os
import sys
import time

import numpy as np

os.environ["KERAS_BACKEND"], name = sys.argv[1:]

import keras  # noqa: E402

layers, random = keras.layers, np.random.default_rng(0)
keras.utils.set_random_seed(0)
if name == "convolution":
    x = given = keras.Input((28, 28, 3))
    for width in (16, 32):
        x = layers.MaxPool2D()(layers.Conv2D(width, 3, activation="relu")(x))
    x = layers.Flatten()(x)
else:
    x = given = keras.Input((80, 64))
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 16)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(64)(layers.Dense(128, "gelu")(x)))
    x = layers.GlobalAveragePooling1D()(x)
model = keras.Model(given, layers.Dense(1)(x))
model.compile(keras.optimizers.SGD(1e-3), "mse")
batch = random.standard_normal((32, *given.shape[1:]), "f"), random.standard_normal((32, 1), "f")

first = float(model.train_on_batch(*batch))
model.train_on_batch(*batch)
times = []
while sum(times) < 1.5:
    start = time.perf_counter()
    model.train_on_batch(*batch)
    times.append(time.perf_counter() - start)
print(json.dumps({"seconds": 100 * float(np.median(times)), "result": [first]}))
