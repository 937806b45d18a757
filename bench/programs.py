"""Whole programs under `linwise run`: python bench/programs.py [NAME or PATH...]

Every run starts from empty wisdom. A program in scripts/ prints numbers, and is timed as a whole
process. One in libraries/ ends with `{"seconds": ..., "result": ...}`, so it has its own clock too.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from timing import against, publish, table

PROGRAMS = {
    path.stem: path
    for folder in ("libraries", "scripts")
    for path in sorted(Path(__file__).with_name(folder).glob("*.py"))
}
RUN = str(Path(sys.executable).with_name("linwise")), "run"
# Each way's command and environment.
WAYS = {
    "plain": ([sys.executable], {}),
    "no spinning": ([sys.executable], {"OPENBLAS_THREAD_TIMEOUT": "18"}),
    "linwise": (RUN, {}),
}
LEAST = {"plain": 0.97, "no spinning": 0.95}
FEWEST_ROUNDS = 5  # For a program that is well clear of both.
HEADERS = ["Program", "Plain", "linwise", "Speed-up", "Over plain with no spinning"]
# By their own clocks, over plain Python.
TARGETS = {
    "control_lqr": 2,
    "numpy_tensors": 2.2,
    "pyriemann_bci": 1.7,
    "scipy_mix": 1.25,
    "sklearn_decomp": 2,
    "skrf_networks": 1.8,
    "statsmodels_fits": 1.25,
    "tenpy_dmrg": 1.8,
}


def run(script, command, environment):
    """The seconds of the whole process and by its own clock, and its result."""
    start, environment = time.perf_counter(), os.environ | environment
    output = subprocess.check_output([*command, script], env=environment, text=True)
    seconds = time.perf_counter() - start
    if (last := output.splitlines()[-1]).startswith("{"):
        printed = json.loads(last)
        return seconds, printed["seconds"], printed["result"]
    return seconds, None, np.array(output.split(), float)


def ratio(theirs, ours):
    """The median over the rounds, and its standard error, going by the quartiles."""
    ratios = np.divide(theirs, ours)
    low, middle, high = np.quantile(ratios, [0.25, 0.5, 0.75])
    return middle, 0.93 * (high - low) / np.sqrt(len(ratios))


def is_clear(times, way):
    middle, error = ratio(times[way], times["linwise"])
    return middle - 2 * error > LEAST[way] + 0.05


def row(name, times, floors):
    cells = []
    for way, least in floors.items():
        middle, error = ratio(times[way], times["linwise"])
        cells.append(against(f"{middle:.2f} ± {error:.2f}", middle >= least))
    return [name, *(f"{statistics.median(times[x]):.2f} s" for x in ("plain", "linwise")), *cells]


def table_of(times, targets):
    rows = [row(x, times[x], LEAST | {"plain": targets.get(x, LEAST["plain"])}) for x in times]
    means = (
        statistics.geometric_mean(ratio(x[way], x["linwise"])[0] for x in times.values())
        for way in LEAST
    )
    return table(HEADERS, [*rows, ["Geometric mean", "", "", *(f"{x:.2f}" for x in means)]])


def timings(script, ways, rounds):
    """Of the whole process, and by its own clock if it has one."""
    expected, order = run(script, *ways["plain"])[2], random.Random(0)
    whole, own = defaultdict(list), defaultdict(list)
    for done in range(rounds):
        if done >= FEWEST_ROUNDS and not own and all(is_clear(whole, way) for way in LEAST):
            break
        for way in order.sample(list(ways), len(ways)):
            seconds, own_seconds, result = run(script, *ways[way])
            np.testing.assert_allclose(result, expected, rtol=1e-5)
            whole[way].append(seconds)
            if own_seconds:
                own[way].append(own_seconds)
    return whole, own


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--any-signs", action="store_true")
    options = parser.parse_args()
    ways = WAYS | {"linwise": ([*RUN, *["--any-signs"] * options.any_signs], {})}
    scripts, computations, processes = {}, {}, {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LINWISE_WISDOM"] = str(Path(folder, "wisdom.json"))
        for name in options.programs or PROGRAMS:
            whole, own = timings(PROGRAMS.get(name, name), ways, options.rounds)
            (processes if own else scripts)[name] = whole
            computations |= {name: own} if own else {}
            print(*row(name, own or whole, LEAST), sep="  ", flush=True)
    sections = {
        "Over libraries, by their own clocks": (computations, TARGETS),
        "Over libraries, as whole processes": (processes, {}),
        "Scripts, as whole processes": (scripts, {}),
    }
    publish("programs", *(f"{x}\n\n{table_of(*y)}" for x, y in sections.items() if y[0]))


if __name__ == "__main__":
    main()
