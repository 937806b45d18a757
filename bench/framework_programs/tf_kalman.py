"""Tracks 4,000 targets, of 6 states and 3 measurements, with a Kalman filter in tf.function."""

import json
import time

import numpy as np
import tensorflow as tf

N, STEPS, dt = 4000, 200, 0.1
rng = np.random.default_rng(0)
F = tf.constant(np.eye(6) + dt * np.eye(6, k=3))
H, Q = tf.constant(np.eye(3, 6)), tf.constant(0.01 * np.eye(6))
roots = 0.3 * rng.standard_normal((N, 3, 3))
R = tf.constant(roots @ roots.mT + 0.1 * np.eye(3))
seen = tf.constant(np.cumsum(0.1 * rng.standard_normal((STEPS, N, 3, 1)), 0))


@tf.function
def step(x, P, z):
    x = tf.matmul(F, x)
    P = tf.matmul(tf.matmul(F, P), F, transpose_b=True) + Q
    HP = tf.matmul(H, P)
    L = tf.linalg.cholesky(tf.matmul(HP, H, transpose_b=True) + R)
    W = tf.linalg.triangular_solve(L, HP, lower=True)
    e = tf.linalg.triangular_solve(L, z - tf.matmul(H, x), lower=True)
    x = x + tf.matmul(W, e, transpose_a=True)
    P = P - tf.matmul(W, W, transpose_a=True)
    return x, P, -0.5 * tf.reduce_sum(e**2) - tf.reduce_sum(tf.math.log(tf.linalg.diag_part(L)))


x, P = tf.zeros((N, 6, 1), tf.float64), tf.eye(6, batch_shape=[N], dtype=tf.float64)
step(x, P, seen[0])
start, total = time.perf_counter(), 0.0
for t in range(STEPS):
    x, P, likelihood = step(x, P, seen[t])
    total += float(likelihood)
print(
    json.dumps(
        {
            "seconds": time.perf_counter() - start,
            "result": [total, float(tf.norm(x)), float(tf.norm(P))],
        }
    )
)
