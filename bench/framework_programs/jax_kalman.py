"""Fits a state-space model to 1,000 series by a Kalman likelihood: jit, vmap, scan and grad."""

import json
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

jax.config.update("jax_enable_x64", True)
N, T, D, M = 1000, 30, 6, 4
rng = np.random.default_rng(0)
series = jnp.asarray(np.cumsum(0.3 * rng.standard_normal((N, T, M)), 1))
H = jnp.asarray(rng.standard_normal((M, D)) / 2)
params = {"F": 0.9 * jnp.eye(D), "q": jnp.full((N, D), -1.0), "r": jnp.full((N, M), -1.0)}


def surprise(F, q, r, ys):
    def step(state, y):
        x, P = state
        x, P = F @ x, F @ P @ F.T + jnp.diag(jnp.exp(q))
        L = jnp.linalg.cholesky(H @ P @ H.T + jnp.diag(jnp.exp(r)))
        W = solve_triangular(L, H @ P, lower=True)
        e = solve_triangular(L, y - H @ x, lower=True)
        return (x + W.T @ e, P - W.T @ W), 0.5 * e @ e + jnp.log(jnp.diag(L)).sum()

    return jax.lax.scan(step, (jnp.zeros(D), jnp.eye(D)), ys)[1].mean()


@jax.jit
def update(p):
    loss, g = jax.value_and_grad(
        lambda p: jax.vmap(surprise, (None, 0, 0, 0))(p["F"], p["q"], p["r"], series).mean()
    )(p)
    return {
        "F": p["F"] - 0.01 * g["F"],
        "q": p["q"] - 0.2 * N * g["q"],
        "r": p["r"] - 0.2 * N * g["r"],
    }, loss


params, first = jax.block_until_ready(update(params))
start = time.perf_counter()
for _ in range(12):
    params, last = jax.block_until_ready(update(params))
print(json.dumps({"seconds": time.perf_counter() - start, "result": [float(first), float(last)]}))
