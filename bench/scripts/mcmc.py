"""Metropolis sampling of the scale and correlation of an 8-dimensional normal."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

random = np.random.default_rng(0)
lags = np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
data = np.linalg.cholesky(0.6**lags) @ random.standard_normal((8, 20))


def log_density(log_scale, log_length):
    factor = cholesky(np.exp(log_scale - lags / np.exp(log_length)), lower=True)
    whitened = solve_triangular(factor, data, lower=True)
    return -0.5 * (whitened**2).sum() - data.shape[1] * np.log(factor.diagonal()).sum()


state = np.zeros(2)
density, chain = log_density(*state), []
for _ in range(100_000):
    proposal = state + 0.2 * random.standard_normal(2)
    proposed = log_density(*proposal)
    if np.log(random.random()) < proposed - density:
        state, density = proposal, proposed
    chain.append(state)
print(*np.mean(chain, axis=0))
