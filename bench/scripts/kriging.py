"""Geostatistics: ordinary kriging of a map from each cell's 16 nearest boreholes."""

import numpy as np
from scipy.spatial import KDTree

random = np.random.default_rng(0)
holes = random.random((5000, 2))
grades = np.sin(9 * holes[:, 0]) * np.cos(7 * holes[:, 1]) + 0.1 * random.standard_normal(5000)
tree, axis = KDTree(holes), np.linspace(0, 1, 500)

estimates, variances = [], []
for y in axis:
    distances, nearest = tree.query(np.column_stack([axis, np.full_like(axis, y)]), 16)
    places = holes[nearest] @ [1, 1j]
    system, wanted = np.ones((len(axis), 17, 17)), np.ones((len(axis), 17, 1))
    system[:, :16, :16] = np.exp(-10 * abs(places[:, None] - places[..., None])) + np.eye(16) / 100
    system[:, 16, 16], wanted[:, :16, 0] = 0, np.exp(-10 * distances)
    weights = np.linalg.solve(system, wanted)
    estimates.append((weights[:, :16, 0] * grades[nearest]).sum(axis=1))
    variances.append(1 - weights.mT @ wanted)
print(np.std(estimates), np.mean(variances))
