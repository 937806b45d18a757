"""A 2048x2048 triangular solve and a product, each in a tf.function with a fixed signature."""

import json
import time

import numpy as np
import tensorflow as tf

M = 2048
square, column = tf.TensorSpec([M, M], tf.float64), tf.TensorSpec([M, 1], tf.float64)
rng = np.random.default_rng(0)
A = tf.constant(np.tril(rng.standard_normal((M, M))) / M + np.eye(M))
b = tf.constant(rng.standard_normal((M, 1)))


@tf.function(input_signature=[square, column])
def trisolve(A, b):
    return tf.linalg.triangular_solve(A, b, lower=True)


@tf.function(input_signature=[square, square])
def product(A, B):
    return tf.matmul(A, B)


trisolve(A, b), product(A, A)
start = time.perf_counter()
for _ in range(1000):
    x = trisolve(A, b)
middle = time.perf_counter()
C = product(A, A)
end = time.perf_counter()
print(f"solve {middle - start:.3f} ms a call, product {1e3 * (end - middle):.0f} ms")
print(json.dumps({"seconds": end - start, "result": [float(tf.norm(x)), float(tf.norm(C))]}))
