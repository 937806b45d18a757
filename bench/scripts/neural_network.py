"""A perceptron with two hidden layers, trained in NumPy: nothing but middling products."""

import itertools

import numpy as np

random = np.random.default_rng(0)
inputs = random.standard_normal((4096, 100), np.float32)
targets = np.sin(inputs[:, :10]) * inputs[:, 10:20]
layers = [
    random.standard_normal(shape, np.float32) / shape[0] ** 0.5
    for shape in itertools.pairwise([100, 256, 256, 10])
]
for _ in range(3000):
    batch = random.integers(len(inputs), size=128)
    signals = [inputs[batch]]
    for weights in layers[:-1]:
        signals.append(np.tanh(signals[-1] @ weights))
    error = residual = signals[-1] @ layers[-1] - targets[batch]
    for weights, signal in zip(layers[::-1], signals[::-1], strict=True):
        step, error = signal.T @ error, error @ weights.T * (1 - signal**2)
        weights -= 1e-4 * step
print(np.mean(residual**2))
