"""Dynamic modes of noisy travelling waves, in sliding windows (PyDMD)."""

import json
import time
import warnings

import numpy as np
from pydmd import DMD, HODMD

warnings.simplefilter("ignore")
t0 = time.perf_counter()
rng = np.random.default_rng(0)
x, t = np.linspace(0, 10, 1500)[:, None], np.linspace(0, 60, 900)
flow = sum(np.sin(k * x - 0.7 * k**1.2 * t) * np.exp(-0.002 * k * t) / k for k in range(1, 13))
flow += 0.01 * rng.standard_normal(flow.shape)
radii = [abs(DMD(24).fit(flow[:, i : i + 100]).eigs).max() for i in range(0, 800, 12)]
delayed = HODMD(24, d=30, svd_rank_extra=-1).fit(flow[::100])
result = [np.mean(radii), abs(delayed.eigs).mean()]
print(json.dumps({"seconds": time.perf_counter() - t0, "result": [float(x) for x in result]}))
