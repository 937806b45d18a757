"""A random sample of every op, dtype and band: python bench/sample.py [--seed N] [TEXT...]

Each row has a new planner with empty wisdom and default settings, and is timed after 0.2 s of
ordinary calls, against the fastest public function of NumPy, SciPy (unchecked) and PyTorch. With
TEXT, only the rows whose name contains it.
"""

import argparse
import functools
import statistics

from sample_rows import BANDS, DTYPES, OPS, peers_of, sample
from timing import against, keep_calling, publish, race_the_fastest, table

from linwise import Planner
from linwise.planning.explanation import duration

TARGET_MEAN, SLOW, TARGET_SLOW_SHARE = 3.5, 0.9, 0.03
HEADERS = ["Problem", "linwise", "Winner", "Fastest peer", "Its time", "Ratio"]


def measure(row, rounds=5):
    """The cells under HEADERS, and the ratio."""
    operands, planner = row.operands(), Planner(wisdom=":memory:")
    ours = functools.partial(getattr(planner, row.op), *operands, **row.keywords)
    peers = peers_of(row, operands)
    keep_calling(ours, 0.2)
    seconds, peer, peer_seconds = race_the_fastest(ours, peers, row, rounds)
    (route,) = planner.stats().values()
    ratio = peer_seconds / seconds
    winner = route["candidate"].partition("(")[0]
    return [row, duration(seconds), winner, peer, duration(peer_seconds), f"{ratio:.2f}"], ratio


def by_op_dtype_and_band(ratios):
    def cell(op, band, dtype):
        found = [
            r for row, r in ratios.items() if (row.op, row.band, row.dtype) == (op, band, dtype)
        ]
        return f"{found[0]:.1f}" if found else "-"

    def mean(band, dtype):
        found = [r for row, r in ratios.items() if (row.band, row.dtype) == (band, dtype)]
        return f"{statistics.geometric_mean(found):.1f}" if found else "-"

    cells = {op: functools.partial(cell, op) for op in OPS} | {"Geometric mean": mean}
    rows = [
        [name, *(" / ".join(text(band, dtype) for dtype in DTYPES) for band in BANDS)]
        for name, text in cells.items()
    ]
    return table([" / ".join(DTYPES), "2 to 32", "33 to 700", "Stacks of 2 to 32"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5, help="timings of each side, for a median")
    arguments = parser.parse_args()
    cells, ratios = {}, {}
    for row in sample(arguments.seed):
        if not arguments.text or any(text in str(row) for text in arguments.text):
            cells[row], ratios[row] = measure(row, arguments.rounds)
            print(*cells[row], sep=" | ", flush=True)
    mean = statistics.geometric_mean(ratios.values())
    slow = sum(ratio < SLOW for ratio in ratios.values())
    publish(
        f"sample-{arguments.seed}",
        f"Seed {arguments.seed}, {len(ratios)} rows. Geometric mean: {mean:.2f}, for a target of "
        f"{against(TARGET_MEAN, mean >= TARGET_MEAN)}. Under {SLOW}: {slow}, for a target of "
        f"{against(f'{TARGET_SLOW_SHARE:.0%}', slow <= TARGET_SLOW_SHARE * len(ratios))}.",
        table(HEADERS, [cells[row] for row in sorted(ratios, key=ratios.get)]),
        by_op_dtype_and_band(ratios),
    )


if __name__ == "__main__":
    main()
