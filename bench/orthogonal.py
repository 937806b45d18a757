"""QR, the SVD and least squares against the fastest peer: python bench/orthogonal.py [TEXT...]

With TEXT, only the rows whose name contains it. Each row has a new planner with empty wisdom and
default settings, which is timed after half a second of ordinary calls.
"""

import argparse
import functools
import statistics
import time

from orthogonal_cases import NEIGHBOURS, REST, TARGETS, peers_of
from timing import against, publish, race_the_fastest, table

from linwise import Planner
from linwise.planning.explanation import duration


def measure(case):
    operands, planner = case.operands(), Planner(wisdom=":memory:")
    ours = functools.partial(getattr(planner, case.op), *operands, **case.keywords)
    peers = peers_of(case, operands)
    time.sleep(0.15)
    end = time.perf_counter() + 0.5
    while time.perf_counter() < end:
        ours()
    seconds, peer, peer_seconds = race_the_fastest(ours, peers, case)
    (route,) = planner.stats().values()
    ratio = peer_seconds / seconds
    verdict = against(case.target, ratio >= case.target) if case.target else ""
    row = [case, duration(seconds), route["candidate"].partition("(")[0], peer]
    return [*row, duration(peer_seconds), f"{ratio:.2f}", verdict], ratio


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
    publish("orthogonal", *report)


if __name__ == "__main__":
    main()
