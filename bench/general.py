"""Routed `eig`, `eigvals`, `schur` and `expm` against the originals: python bench/general.py

Sizes, dtypes and libraries are random. Idle threads sleep on both sides, as under `linwise run`.
"""

import argparse
import functools
import statistics

from vectors import LEAST, between, gaussian, speed_up, square, stack  # It sets the environment.

# isort: split
import numpy as np
import scipy.linalg
from timing import against, publish, table

EIGENPROBLEMS = {
    "numpy eig": np.linalg.eig,
    "numpy eigvals": np.linalg.eigvals,
    "scipy eig": scipy.linalg.eig,
    "scipy eigvals": scipy.linalg.eigvals,
    "scipy schur": scipy.linalg.schur,
}
BANDS = {
    "Stacks of 2 to 12 rows": lambda random: stack(random, 2, 12),
    "One matrix of 2 to 32 rows": lambda random: square(random, 2, 32),
    "One matrix of 33 to 150 rows": lambda random: square(random, 33, 150),
}
# Each row's functions, and its target in each band.
ROWS = {
    "`eig`, `eigvals`, `schur`": (EIGENPROBLEMS, (4, 2, 1.4)),
    "`expm`": ({"scipy expm": scipy.linalg.expm}, (10, 4, 1.5)),
}


def operand(random, shape, dtype):
    """Its spectral radius is between 0.1 and 30."""
    return gaussian(random, shape, dtype) * (between(random, 1, 300) / 10 / shape[-1] ** 0.5)


def cells(functions, draw, target, random, cases):
    ratios, names = [], list(functions)
    for i in range(cases):
        name, dtype = names[i % len(names)], "fdFD"[i // len(names) % 4]
        a = operand(random, draw(random), dtype)
        ratio, seconds = speed_up(functools.partial(functions[name], a))
        ratios.append((ratio, case := f"{name}, {a.dtype} {'×'.join(map(str, a.shape))}"))
        print(f"{ratio:6.2f}  {seconds * 1e6:9.1f} µs  {case}", flush=True)
    mean, (least, worst) = statistics.geometric_mean(x for x, _ in ratios), min(ratios)
    return (
        f"{mean:.1f}",
        against(target, mean >= target),
        f"{against(f'{least:.2f}', least >= LEAST)}: {worst}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=60)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    rows = [
        (row, band, *cells(functions, draw, target, random, options.cases))
        for row, (functions, targets) in ROWS.items()
        for (band, draw), target in zip(BANDS.items(), targets, strict=True)
    ]
    publish("general", table(["Functions", "Problem", "Speed-up", "Target", "Least"], rows))


if __name__ == "__main__":
    main()
