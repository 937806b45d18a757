"""Solid-state physics: the bands and the density of states of a ten-orbital tight-binding model."""

import numpy as np

random = np.random.default_rng(0)
ORBITALS, GRID = 10, 160
hopping = random.standard_normal((3, ORBITALS, ORBITALS, 2)) @ [1, 1j] / 3
offsets = np.array([[0, 0], [1, 0], [0, 1]])
axis = np.linspace(-np.pi, np.pi, GRID, endpoint=False)

energy, density, weight = 0, np.zeros(12), 0
for kx in axis:
    k = np.column_stack([np.full(GRID, kx), axis])
    half = np.tensordot(np.exp(1j * k @ offsets.T), hopping, 1)
    hamiltonian = half + half.conj().mT
    levels, states = np.linalg.eigh(hamiltonian)
    filled = states[..., : ORBITALS // 2]
    energy += levels[:, : ORBITALS // 2].mean()
    weight += (filled @ filled.conj().mT)[:, 0, 0].real.mean()
    for i, frequency in enumerate(np.linspace(-4, 4, len(density))):
        green = np.linalg.inv((frequency + 0.1j) * np.eye(ORBITALS) - hamiltonian)
        density[i] -= np.trace(green, axis1=1, axis2=2).imag.mean() / np.pi
print(energy / GRID, weight / GRID, *density / GRID)
