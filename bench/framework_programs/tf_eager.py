"""Alternating least squares for 1,500 users of 10 factors, in eager TensorFlow."""

import json
import time

import numpy as np
import tensorflow as tf

random = np.random.default_rng(0)
USERS, ITEMS, RATED, FACTORS = 1500, 300, 30, 10
chosen = tf.constant(random.integers(0, ITEMS, (USERS, RATED)))
ratings = tf.constant(random.standard_normal((USERS, RATED, 1)), tf.float32)
items = tf.Variable(random.standard_normal((ITEMS, FACTORS)), dtype=tf.float32)


def step():
    with tf.GradientTape() as tape:
        seen = tf.gather(items, chosen)
        normal = tf.matmul(seen, seen, transpose_a=True) + tf.eye(FACTORS)
        users = tf.linalg.solve(normal, tf.matmul(seen, ratings, transpose_a=True))
        loss = tf.reduce_mean((seen @ users - ratings) ** 2)
    items.assign_sub(20 * tf.convert_to_tensor(tape.gradient(loss, items)))
    return float(loss)


first, start = step(), time.perf_counter()
losses = [step() for _ in range(80)]
print(json.dumps({"seconds": time.perf_counter() - start, "result": [first, losses[-1]]}))
