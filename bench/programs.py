"""Whole programs under `linwise run`: python bench/programs.py [NAME or PATH...]

Every run starts from empty wisdom. A program prints numbers, and is timed as a whole process. If it
ends with `{"seconds": ..., "result": ...}` instead, its own clock is reported too.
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

SCRIPTS = Path(__file__).with_name("scripts")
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


def row(name, times):
    cells = []
    for way, least in LEAST.items():
        middle, error = ratio(times[way], times["linwise"])
        cells.append(against(f"{middle:.2f} ± {error:.2f}", middle >= least))
    return [name, *(f"{statistics.median(times[x]):.2f} s" for x in ("plain", "linwise")), *cells]


def rows_for(script, ways, rounds):
    expected, order = run(script, *ways["plain"])[2], random.Random(0)
    whole, own = defaultdict(list), defaultdict(list)
    for done in range(rounds):
        if done >= FEWEST_ROUNDS and all(is_clear(whole, way) for way in LEAST):
            break
        for way in order.sample(list(ways), len(ways)):
            seconds, own_seconds, result = run(script, *ways[way])
            np.testing.assert_allclose(result, expected, rtol=1e-5)
            whole[way].append(seconds)
            own[way] += [own_seconds] * bool(own_seconds)
    yield row(script.stem, whole)
    if own["plain"]:
        yield row(f"{script.stem}, by its own clock", own)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--any-signs", action="store_true")
    options = parser.parse_args()
    scripts = [Path(x) if x.endswith(".py") else SCRIPTS / f"{x}.py" for x in options.programs]
    ways, rows = WAYS | {"linwise": ([*RUN, *["--any-signs"] * options.any_signs], {})}, []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LINWISE_WISDOM"] = str(Path(folder, "wisdom.json"))
        for script in scripts or sorted(SCRIPTS.glob("*.py")):
            for cells in rows_for(script, ways, options.rounds):
                rows.append(cells)
                print(*cells, sep="  ", flush=True)
    publish("programs", table(HEADERS, rows))


if __name__ == "__main__":
    main()
