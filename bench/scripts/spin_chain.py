"""Quantum physics: the Ising chain's ground state as a product of matrices whose sizes change."""

import numpy as np
from scipy.linalg import expm

SPINS, BOND = 32, 24
x, z, one = np.array([[0, 1], [1, 0]]), np.diag([1, -1]), np.eye(2)
coupling = -np.kron(z, z) - (np.kron(x, one) + np.kron(one, x)) / 2
gate = expm(-0.05 * coupling).reshape(2, 2, 2, 2)

state = [np.array([0.8, 0.6]).reshape(1, 2, 1) for _ in range(SPINS)]
for _ in range(400):
    for i in range(SPINS - 1):
        pair = np.tensordot(state[i], state[i + 1], 1)
        pair = np.tensordot(pair, gate, ((1, 2), (2, 3))).transpose(0, 2, 3, 1)
        u, s, vh = np.linalg.svd(pair.reshape(2 * len(pair), -1), full_matrices=False)
        kept = min(BOND, np.count_nonzero(s > 1e-10 * s[0]))
        s = s[:kept] / np.linalg.norm(s)
        state[i] = u[:, :kept].reshape(-1, 2, kept)
        state[i + 1] = (s[:, None] * vh[:kept]).reshape(kept, 2, -1)
        if i == SPINS // 2:
            entropy = -(s**2 * np.log(s**2)).sum()
    state = [tensor.T for tensor in reversed(state)]
print(entropy)
