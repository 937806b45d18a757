"""Electrostatics: the charge on a deforming ring, by large dense solves among `dot` and `@`."""

import numpy as np

PANELS = 1200
angles = np.linspace(0, 2 * np.pi, PANELS, endpoint=False)
modes = np.cos(np.outer(angles, np.arange(200)))

energies = []
for dent in np.linspace(0, 0.3, 30):
    places = 0.5 * (1 + dent * np.cos(3 * angles)) * np.exp(1j * angles)
    gaps = abs(places[:, None] - places)
    np.fill_diagonal(gaps, abs(places - np.roll(places, 1)) / (2 * np.pi))
    potential = -np.log(gaps)
    charges = np.linalg.solve(potential, modes)
    capacitance = np.dot(modes.T, charges)
    energies.append(np.trace(charges.T @ potential @ charges) + capacitance[0, 0])
print(*energies[::10])
