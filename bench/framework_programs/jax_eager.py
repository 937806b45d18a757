"""Principal curvatures of 5,000 neighbourhoods, in eager JAX."""

import json
import time

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
patches = jnp.asarray(np.random.default_rng(0).standard_normal((5000, 16, 3)) * [1, 0.7, 0.1])


def curvature(points):
    points = points - points.mean(1, keepdims=True)
    height, u, v = jnp.unstack(points @ jnp.linalg.eigh(points.mT @ points)[1], axis=-1)
    terms = jnp.stack([u * u, u * v, v * v, u, v, jnp.ones_like(u)], -1)
    fit = jnp.linalg.solve(terms.mT @ terms, terms.mT @ height[..., None])
    return float((4 * fit[:, 0] * fit[:, 2] - fit[:, 1] ** 2).mean())


first, start = curvature(patches), time.perf_counter()
total = sum(curvature(patches * (1 + 0.01 * i)) for i in range(40))
print(json.dumps({"seconds": time.perf_counter() - start, "result": [first, total]}))
