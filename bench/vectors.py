"""Routed `eigh`, `svd` and their relatives against the originals: python bench/vectors.py [BAND...]

Sizes, dtypes and libraries are random. Idle threads sleep on both sides, as under `linwise run`.
"""

import argparse
import functools
import os
import statistics

os.environ |= {"OPENBLAS_THREAD_TIMEOUT": "20", "LINWISE_WISDOM": ":memory:"}

import numpy as np
import scipy.linalg
from timing import against, burst, medians, publish, table

import linwise

LEAST = 0.95
FUNCTIONS = {
    "numpy eigh": np.linalg.eigh,
    "numpy svd": functools.partial(np.linalg.svd, full_matrices=False),
    "scipy eigh": scipy.linalg.eigh,
    "scipy svd": functools.partial(scipy.linalg.svd, full_matrices=False),
}


def between(random, low, high):
    return int(np.exp(random.uniform(np.log(low), np.log(high + 1))))


def stack(random, low, high):
    n = between(random, low, high)
    return between(random, 3000, 100_000) // n**2 + 16, n, n


def square(random, low, high):
    return (between(random, low, high),) * 2


def oblong(random):
    n = between(random, 20, 300)
    return (max(between(random, 300_000, 2_500_000) // n, 4 * n), n)[:: random.choice([1, -1])]


# Each band's target and shapes.
BANDS = {
    "Stacks of 2 to 8 rows": (5, lambda random: stack(random, 2, 8)),
    "Stacks of 9 to 32 rows": (2.5, lambda random: stack(random, 9, 32)),
    "One matrix of 2 to 32 rows": (2.5, lambda random: square(random, 2, 32)),
    "One matrix of 33 to 300 rows": (2, lambda random: square(random, 33, 300)),
    "Tall or wide": (2.5, oblong),
}


def gaussian(random, shape, dtype="d"):
    a = random.standard_normal(shape)
    return (a + 1j * random.standard_normal(shape) if dtype in "FD" else a).astype(dtype)


def speed_up(call, rounds=3):
    """A figure that is near the floor is taken again, with more rounds."""

    def turn(switch):
        switch()
        call()
        return burst(call, 0.01, settles=False)

    switches = {"plain": linwise.uninstall, "routed": linwise.install}
    times = medians({name: functools.partial(turn, x) for name, x in switches.items()}, rounds)
    if times["plain"] < 1.05 * times["routed"] and rounds == 3:
        return speed_up(call, 15)
    return times["plain"] / times["routed"], times["plain"]


def band_row(band, random, rounds):
    target, draw = BANDS[band]
    names = [name for name in FUNCTIONS if "svd" in name or draw is not oblong]
    ratios = {}
    for name, dtype in [(name, dtype) for name in names for dtype in "fdFD"] * rounds:
        a = gaussian(random, draw(random), dtype)
        ratio, seconds = speed_up(functools.partial(FUNCTIONS[name], a))
        ratios[case := f"{name}, {a.dtype} {'×'.join(map(str, a.shape))}"] = ratio
        print(f"{ratio:6.2f}  {seconds * 1e6:9.1f} µs  {case}", flush=True)
    worst = min(ratios, key=ratios.get)
    least = against(f"{ratios[worst]:.2f}", ratios[worst] >= LEAST)
    each = [
        statistics.geometric_mean(x for case, x in ratios.items() if case.startswith(library))
        for library in ("numpy", "scipy")
    ]
    is_met = min(each) >= target
    return band, *(f"{x:.1f}" for x in each), against(target, is_met), f"{least}: {worst}"


def relatives(random, n):
    a, tall, x = gaussian(random, (n, n)), gaussian(random, (4 * n, n)), gaussian(random, 4 * n)
    b, low = a @ a.T + n * np.eye(n), a[:, : n // 2] @ a[:, : n // 2].T
    factors, linalg = scipy.linalg.lu_factor(a), scipy.linalg
    return {
        "`eigh` of half rank": lambda: np.linalg.eigh(low),
        "`svd` of half rank": lambda: np.linalg.svd(low),
        '`eigh` with `driver="ev"`': lambda: linalg.eigh(a, driver="ev"),
        "`eigh` with `b`": lambda: linalg.eigh(a, b),
        "`eigh` for one vector": lambda: linalg.eigh(a, subset_by_index=[0, 0]),
        "`eigh` for a quarter": lambda: linalg.eigh(a, subset_by_index=[0, n // 4]),
        "`svd` by `gesvd`": lambda: linalg.svd(a, lapack_driver="gesvd"),
        "`lstsq` by `gelss`, 4 times as tall": lambda: linalg.lstsq(tall, x, lapack_driver="gelss"),
        "`lstsq` by `gelsy`, 4 times as tall": lambda: linalg.lstsq(tall, x, lapack_driver="gelsy"),
        "`lstsq` by `gelsy`": lambda: linalg.lstsq(a, x[:n], lapack_driver="gelsy"),
        "`lu`": lambda: linalg.lu(a),
        "`lu_factor` in place": lambda: linalg.lu_factor(a.copy("F"), overwrite_a=True),
        "`lu_solve` in place": lambda: linalg.lu_solve(factors, x[:n].copy(), overwrite_b=True),
    }


def relatives_table(random):
    sizes = [between(random, low, 2 * low) for low in (4, 12, 30, 60, 150)]
    columns = [relatives(random, n) for n in sizes]
    rows = [[name, *(f"{speed_up(x[name])[0]:.2f}" for x in columns)] for name in columns[0]]
    return table(["Rows", *sizes], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bands", nargs="*", type=int, help="from 0; the last is the relatives")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    random, chosen = np.random.default_rng(options.seed), options.bands or range(len(BANDS) + 1)
    rows = [band_row(band, random, options.rounds) for i, band in enumerate(BANDS) if i in chosen]
    tables = [table(["Problem", "NumPy", "SciPy", "Target", "Least"], rows)]
    if len(BANDS) in chosen:
        tables.append(relatives_table(random))
    publish("vectors", *tables)


if __name__ == "__main__":
    main()
