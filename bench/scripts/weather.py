"""Data assimilation: a local ensemble transform filter on the Lorenz-96 model."""

import numpy as np

random = np.random.default_rng(0)
SITES, MEMBERS, REACH = 1000, 16, 5
nearby = (np.arange(SITES)[:, None] + np.arange(-REACH, REACH + 1)) % SITES


def tendency(x):
    return (np.roll(x, -1, 0) - np.roll(x, 2, 0)) * np.roll(x, 1, 0) - x + 8


def advance(x):
    for _ in range(2):
        x = x + 0.02 * tendency(x + 0.01 * tendency(x))
    return x


truth = random.standard_normal(SITES)
ensemble = truth[:, None] + random.standard_normal((SITES, MEMBERS))
for _ in range(80):
    truth, ensemble = advance(truth), advance(ensemble)
    observed = truth + random.standard_normal(SITES)
    mean = ensemble.mean(axis=1)
    spread = 1.05 * (ensemble - mean[:, None])
    local = spread[nearby]
    values, vectors = np.linalg.eigh(local.mT @ local + (MEMBERS - 1) * np.eye(MEMBERS))
    covariance = vectors / values[:, None] @ vectors.mT
    root = vectors * np.sqrt((MEMBERS - 1) / values)[:, None] @ vectors.mT
    shift = covariance @ (local.mT @ (observed - mean)[nearby, None])
    ensemble = mean[:, None] + (spread[:, None] @ (root + shift))[:, 0]
print(np.sqrt(np.mean((ensemble.mean(axis=1) - truth) ** 2)))
