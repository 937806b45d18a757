"""Variational inference with NumPyro, for 400 groups that each have a 5×5 covariance."""

import json
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Trace_ELBO, autoguide

numpyro.enable_x64()
GROUPS, SIDE = 400, 5
random = np.random.default_rng(0)
seen = jnp.asarray(random.standard_normal((GROUPS, 8, SIDE)) @ random.standard_normal((SIDE, SIDE)))


def model():
    root = numpyro.sample("root", dist.Normal(0, 1).expand([GROUPS, SIDE, SIDE]).to_event(3))
    covariance = (root @ root.mT + 0.1 * jnp.eye(SIDE))[:, None]
    numpyro.sample(
        "seen", dist.MultivariateNormal(0, covariance).expand([GROUPS, 8]).to_event(2), obs=seen
    )


svi = SVI(model, autoguide.AutoNormal(model), numpyro.optim.Adam(0.02), Trace_ELBO())
update = jax.jit(svi.update)
state, first = update(svi.init(jax.random.key(0)))
state, _ = jax.block_until_ready(update(state))
start = time.perf_counter()
for _ in range(800):
    state, loss = update(state)
result = [float(first), float(loss)]
print(json.dumps({"seconds": time.perf_counter() - start, "result": result}))
