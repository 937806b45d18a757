"""QR, the SVD and least squares against the fastest peer: python bench/orthogonal.py [TEXT...]

With TEXT, only the rows whose name contains it, or the section "rank" or "memory".
Each row has a new planner with empty wisdom and default settings, which is timed after half a
second of ordinary calls.
"""

import argparse
import functools
import json
import statistics
from pathlib import Path

import numpy as np
from orthogonal_cases import LARGE, NEIGHBOURS, REST, TARGETS, Case, peers_of
from timing import against, keep_calling, publish, race, race_the_fastest, run_python, table

from linwise import Planner
from linwise.planning.explanation import duration

TRIALS = Path(__file__).with_name("trials.py")


def measure(case):
    operands, planner = case.operands(), Planner(wisdom=":memory:")
    ours = functools.partial(getattr(planner, case.op), *operands, **case.keywords)
    peers = peers_of(case, operands)
    keep_calling(ours, 0.5)
    seconds, peer, peer_seconds = race_the_fastest(ours, peers, case)
    (route,) = planner.stats().values()
    ratio = peer_seconds / seconds
    verdict = against(case.target, ratio >= case.target) if case.target else ""
    row = [case, duration(seconds), route["candidate"].partition("(")[0], peer]
    return [*row, duration(peer_seconds), f"{ratio:.2f}", verdict], ratio


def memory(number):
    def held(library):
        arguments = TRIALS, "orthogonal_memory", library, number
        return json.loads(run_python(*arguments, LINWISE_WISDOM=":memory:")[1]) / 1e6

    ours, scipys = held("linwise"), held("scipy")
    return (
        LARGE[number],
        f"{ours:.0f} MB",
        against(f"{scipys:.0f} MB", round(ours) <= round(scipys)),
    )


def low_rank(op, share):
    """The time of a stack in which some matrices repeat a column, over that of one without."""
    sound, planner = Case(op, 20, 6, stack=5_000).operands(), Planner(wisdom=":memory:")
    a = sound[0].copy()
    places = np.random.default_rng(0).choice(len(a), max(round(share * len(a)), 1), replace=False)
    a[places, :, -1] = a[places, :, 0]
    stacks = {"sound": sound, "deficient": (a, *sound[1:])}
    times = race({name: functools.partial(getattr(planner, op), *x) for name, x in stacks.items()})
    return f"{times['deficient'] / times['sound']:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*")
    texts, report = parser.parse_args().text, []
    headers = ["Problem", "linwise", "Winner", "Fastest peer", "Its time", "Ratio", "Target"]
    sections = {
        "Small, stacked and tall": TARGETS,
        "Their neighbours": NEIGHBOURS,
        "The rest": REST,
    }
    for title, cases in sections.items():
        rows, ratios = [], []
        for case in cases:
            if not texts or any(text in str(case) for text in texts):
                row, ratio = measure(case)
                print(*row, sep=" | ", flush=True)
                rows.append(row)
                ratios.append(ratio)
        if rows:
            mean = f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}."
            report += [f"### {title}", table(headers, rows), mean]
    if not texts or "rank" in texts:
        rows = [[op, *(low_rank(op, share) for share in (0, 0.01, 1))] for op in ("lstsq", "pinv")]
        report += ["### Low rank", table(["Op", "One matrix", "1% of them", "All"], rows)]
    if not texts or "memory" in texts:
        rows = map(memory, range(len(LARGE)))
        report += ["### Memory", table(["Problem", "linwise", "SciPy"], rows)]
    publish("orthogonal", *report)


if __name__ == "__main__":
    main()
