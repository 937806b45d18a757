"""Whole programs under `linwise run --any-signs`: python bench/programs.py [NAME or PATH...]

Every run starts from empty wisdom. A program prints numbers, and is timed as a whole process. If it
prints `{"seconds": ..., "result": ...}` instead, its own clock is reported too.
"""

import functools
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from timing import against, medians, publish, run_python, table

SCRIPTS = Path(__file__).with_name("scripts")
RUN = ("-m", "linwise", "run", "--any-signs")
ROUNDS, LEAST = 5, 0.97
HEADERS = ["Program", "Linear algebra", "Plain", "linwise", "Speed-up", "On one BLAS thread"]


def share_of_linear_algebra(script):
    command = [sys.executable, *RUN, "--profile", script]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return re.search(r" s \((\d+%)\)\.", report)[1]


def own_seconds_and_result(output):
    if output.startswith("{"):
        printed = json.loads(output)
        return printed["seconds"], printed["result"]
    return None, np.array(output.split(), float)


def rows_for(script, wisdom):
    expected, own_clock = own_seconds_and_result(run_python(script)[1])[1], defaultdict(list)

    def timed(launcher, threads):
        wisdom.unlink(missing_ok=True)
        limit = {"OPENBLAS_NUM_THREADS": threads} if threads else {}
        seconds, output = run_python(*launcher, script, LINWISE_WISDOM=wisdom, **limit)
        own, result = own_seconds_and_result(output)
        np.testing.assert_allclose(result, expected, rtol=1e-5)
        if own:
            own_clock[launcher, threads].append(own)
        return seconds

    def row(name, share, times):
        plain, ours, plain_on_one, ours_on_one = (times[way] for way in ways)
        speed_up = against(f"{plain / ours:.2f}", plain / ours >= LEAST)
        on_one = f"{plain_on_one:.2f} s, {ours_on_one:.2f} s: {plain_on_one / ours_on_one:.2f}"
        return [name, share, f"{plain:.2f} s", f"{ours:.2f} s", speed_up, on_one]

    ways = [(launcher, threads) for threads in (None, 1) for launcher in ((), RUN)]
    whole = medians({way: functools.partial(timed, *way) for way in ways}, ROUNDS)
    yield row(script.stem, share_of_linear_algebra(script), whole)
    if own_clock:
        times = {way: statistics.median(seconds) for way, seconds in own_clock.items()}
        yield row(f"{script.stem}, by its own clock", "", times)


def main():
    scripts = [Path(x) if x.endswith(".py") else SCRIPTS / f"{x}.py" for x in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        wisdom = Path(folder, "wisdom.json")
        rows = [row for x in scripts or sorted(SCRIPTS.glob("*.py")) for row in rows_for(x, wisdom)]
    publish("programs", table(HEADERS, rows))


if __name__ == "__main__":
    main()
