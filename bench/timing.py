"""Medians of interleaved timings, with idle threads left to settle in between."""

import statistics
import time
import timeit
from pathlib import Path

RESULTS = Path(__file__).with_name("results")
SETTLE = 0.15


def burst(call, duration=0.03):
    """The median of one short run of calls."""
    time.sleep(SETTLE)
    first = timeit.timeit(call, number=1)
    if first > duration:
        return first
    warm = timeit.timeit(call, number=1)
    number = int(duration / 15 / warm) + 1
    repeat = max(3, min(15, int(duration / (warm * number))))
    return statistics.median(timeit.repeat(call, number=number, repeat=repeat)) / number


def race(calls, rounds=5):
    """Each call's median over rounds taken in turn."""
    samples = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            samples[name].append(burst(call))
    return {name: statistics.median(times) for name, times in samples.items()}


def table(headers, rows):
    """Markdown, ready for docs/."""
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
