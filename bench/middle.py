"""One matrix of 33 to 700 rows: python bench/middle.py [--seed N] [PART...]

`sample` and `shapes` follow the method of sample.py. `peak` gives each kernel's share, on one
thread, of the rate of the fastest product, or for a solve with one column of the rate of reading.
"""

import argparse
import functools
import statistics

from sample import HEADERS, measure
from sample_rows import Row, sample
from timing import against, burst, publish, table

from linwise import Planner

# The textbook count of real operations, over the cube of the side.
FLOPS = {
    "cholesky": 1 / 3,
    "solve": 2 / 3,
    "inv": 2,
    "det": 2 / 3,
    "slogdet": 2 / 3,
    "eigh": 14 / 3,
    "eigvalsh": 4 / 3,
    "svd": 28 / 3,
    "svdvals": 8 / 3,
    "qr": 8 / 3,
}
OPS = ("solve_triangular", *FLOPS)
SIZES = 40, 80, 160, 320, 640
TARGETS = {"Real": 2.5, "Complex": 2.1}
LEAST = 0.95

# From real programs, and where linwise has lost.
SHAPES = {
    Row("solve", "c128", 60, 60): LEAST,
    Row("solve", "c64", 44, 44, 3): LEAST,
    Row("slogdet", "f32", 130, 130): LEAST,
    Row("slogdet", "c64", 250, 250): LEAST,
    Row("matmul", "f32", 110, 110, 110): LEAST,
    Row("matmul", "c64", 270, 270, 270): LEAST,
    Row("matmul", "c128", 380, 380, 380): LEAST,
    Row("matmul", "f32", 6, 600, 44, layouts=("F", "C")): LEAST,
    Row("matmul", "f64", 20_000, 3, 3): LEAST,
    Row("matmul", "f64", 64, 1797, 64, layouts=("F", "C")): 1.3,
    Row("lstsq", "f64", 40_000, 51): 2.5,
    Row("lstsq", "f64", 150, 150): LEAST,
    Row("lstsq", "f64", 500, 500): LEAST,
    Row("cho_solve", "f64", 600, 600, 600): 1.5,
    Row("qr", "c128", 2880, 12): 3,
}


def random_sizes(seed):
    cells, ratios = {}, {}
    for row in sample(seed):
        if row.band == "medium" and row.op in (*OPS, "matmul"):
            cells[row], ratios[row] = measure(row)

    def mean(kind, ops):
        found = [
            row for row in ratios if row.op in ops and (row.dtype[0] == "c") == (kind != "Real")
        ]
        return statistics.geometric_mean(ratios[row] for row in found)

    means = [
        f"{kind}: {mean(kind, OPS):.2f}, for a target of {against(goal, mean(kind, OPS) >= goal)}."
        for kind, goal in TARGETS.items()
    ]
    worst = sorted(ratios, key=ratios.get)[:6]
    return (
        f"Seed {seed}. {' '.join(means)} The worst rows, for a target of "
        f"{against(LEAST, ratios[worst[0]] >= LEAST)}:",
        table(HEADERS, [cells[row] for row in worst]),
        table(
            ["Op", *TARGETS],
            [[op, *(f"{mean(kind, [op]):.1f}" for kind in TARGETS)] for op in (*OPS, "matmul")],
        ),
    )


def _on_one_thread(row):
    planner = Planner(wisdom=":memory:", effort="estimate", backends=["cpp"], threads=1)
    call = functools.partial(getattr(planner, row.op), *row.operands(), **row.keywords)
    return statistics.median(burst(call, settles=False) for _ in range(5))


def shares_of_peak(seed):
    rate = max(2 * n**3 / _on_one_thread(Row("matmul", "f64", n, n, n)) for n in (192, 384, 768))

    def share(op, dtype, n):
        row = Row(op, dtype, n, n)
        if op in FLOPS:
            least = FLOPS[op] * n**3 * (4 if dtype[0] == "c" else 1) / rate
        else:  # It checks the triangle that it does not use, and so reads the whole.
            least = _on_one_thread(Row("matmul", dtype, n, n))
        return f"{least / _on_one_thread(row):.0%}"

    rows = [[op, *(f"{share(op, 'f64', n)} / {share(op, 'c128', n)}" for n in SIZES)] for op in OPS]
    return f"One thread's peak: {rate / 1e9:.0f} GFLOP/s.", table(["f64 / c128", *SIZES], rows)


def known_shapes(seed):
    measured = {row: measure(row, rounds=9) for row in SHAPES}
    rows = [
        [*cells, against(SHAPES[row], r >= SHAPES[row])] for row, (cells, r) in measured.items()
    ]
    return (table([*HEADERS, "Target"], rows),)


def main():
    parts = {"sample": random_sizes, "peak": shares_of_peak, "shapes": known_shapes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.part or parts:
        publish(f"middle-{name}", *parts[name](arguments.seed))


if __name__ == "__main__":
    main()
