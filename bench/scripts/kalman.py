"""A Kalman filter that tracks position and velocity in three dimensions."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

random = np.random.default_rng(0)
F = np.eye(6) + 0.1 * np.eye(6, k=3)
H, Q, R = np.eye(3, 6), 0.01 * np.eye(6), 0.5 * np.eye(3)
x, P = np.zeros(6), np.eye(6)
for z in random.standard_normal((80_000, 3)).cumsum(axis=0):
    x, P = F @ x, F @ P @ F.T + Q
    HP = H @ P
    K = cho_solve(cho_factor(HP @ H.T + R), HP).T
    x, P = x + K @ (z - H @ x), P - K @ HP
    P = (P + P.T) / 2
print(*x)
