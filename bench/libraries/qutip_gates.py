"""A pulse on two coupled transmons with losses, and their relaxation rates (QuTiP)."""

import json
import time
import warnings

import numpy as np
import qutip

warnings.simplefilter("ignore")
t0 = time.perf_counter()
lowering, identity = qutip.destroy(3), qutip.qeye(3)
a, b = qutip.tensor(lowering, identity), qutip.tensor(identity, lowering)
drift = 0.4 * b.dag() * b - 0.15 * (a.dag() ** 2 * a**2 + b.dag() ** 2 * b**2)
drift += 0.05 * (a.dag() * b + b.dag() * a)
losses = [0.03 * a, 0.04 * b]
idle, drive = (qutip.liouvillian(*x).to("dense") for x in [(drift, losses), (a + a.dag(),)])
state = qutip.operator_to_vector(qutip.fock_dm([3, 3], [0, 0]))
for amplitude in 0.05 * np.sin(np.linspace(0, np.pi, 500)) ** 2:
    state = (idle + amplitude * drive).expm() @ state
rates = [np.sort((idle + x * drive).eigenenergies().real)[-2] for x in np.linspace(0, 0.2, 20)]
result = [qutip.expect(a.dag() * a, qutip.vector_to_operator(state)).real, np.mean(rates)]
print(json.dumps({"seconds": time.perf_counter() - t0, "result": [float(x) for x in result]}))
