"""Poles, step responses and discrete forms of many analogue filters (scipy.signal)."""

import json
import time
import warnings

import numpy as np
from scipy import signal

warnings.simplefilter("ignore")
t0 = time.perf_counter()
margins, peaks, radii = [], [], []
for order in range(3, 13):
    for ripple in np.linspace(0.1, 3, 100):
        system = signal.TransferFunction(*signal.cheby1(order, ripple, 1, analog=True))
        margins.append(system.poles.real.max())
        peaks.append(signal.step(system, N=40)[1].max())
        radii.append(abs(system.to_ss().to_discrete(0.5).to_tf().poles).max())
result = [np.mean(margins), np.mean(peaks), np.mean(radii)]
print(json.dumps({"seconds": time.perf_counter() - t0, "result": [float(x) for x in result]}))
