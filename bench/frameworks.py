"""`@planner.function` against each hand-picked mode, and the cost of taking a PyTorch tensor."""

import functools
import importlib.util
import os

import numpy as np
from timing import against, close_race, publish, race, table

from linwise import Planner
from linwise.planning.explanation import duration

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import tensorflow as tf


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


def tensor_rows():
    import torch

    planner = Planner(wisdom=":memory:")
    a, b = torch.eye(8, dtype=torch.float64) + 0.01, torch.ones(8, 1, dtype=torch.float64)
    pairs = {
        "inv 8": (lambda: planner.inv(a), lambda: torch.from_numpy(planner.inv(a.numpy()))),
        "solve_triangular 8": (
            lambda: planner.solve_triangular(a, b, lower=True),
            lambda: torch.from_numpy(planner.solve_triangular(a.numpy(), b.numpy(), lower=True)),
        ),
    }
    for name, calls in pairs.items():
        ours, by_hand = close_race(dict(enumerate(calls))).values()
        excess = (ours - by_hand) * 1e6
        yield name, duration(ours), duration(by_hand), against(f"{excess:+.1f} µs", excess <= 3)


def main():
    headers = ["Function", "Eager", "Graph", "XLA", "`@planner.function`", "Chose", "Over best"]
    sections = [table(headers, function_rows())]
    if importlib.util.find_spec("torch"):
        sections.append(table(["Call", "Tensor in", "Converted by hand", "Excess"], tensor_rows()))
    publish("frameworks", *sections)


if __name__ == "__main__":
    main()
