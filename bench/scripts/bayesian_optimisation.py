"""Bayesian optimisation: a Gaussian process is refitted as each point is added."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

random = np.random.default_rng(0)


def objective(x):
    return np.sin(3 * x).sum(axis=-1) - ((x - 0.3) ** 2).sum(axis=-1)


def kernel(x, y):
    return np.exp(2 * x @ y.T - (x**2).sum(axis=1)[:, None] - (y**2).sum(axis=1))


points = random.random((5, 6))
for _ in range(400):
    factor = cholesky(kernel(points, points) + 1e-4 * np.eye(len(points)), lower=True)
    weights = cho_solve((factor, True), objective(points))
    candidates = random.random((500, 6))
    cross = kernel(points, candidates)
    variance = 1 - (solve_triangular(factor, cross, lower=True) ** 2).sum(axis=0)
    best = np.argmax(weights @ cross + 2 * np.sqrt(variance))
    points = np.vstack([points, candidates[best]])
print(objective(points).max(), *points.mean(axis=0))
