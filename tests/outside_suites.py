"""Other projects' installed tests, plainly and under `linwise run`: make test-outside

It lists each test whose outcome differs. That is a failure, unless the plain outcome also changes
with the last bits of the original's input. Each part's outcomes are kept in build/outside, so it
resumes. Delete that folder to start again.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SCIPY = ("linalg", "signal", "interpolate", "spatial", "stats", "integrate")
SUITES = (
    *("numpy.linalg", *(f"scipy.{name}" for name in SCIPY)),
    *("control", "tensorly", "sklearn", "statsmodels"),
    # After a colon comes the framework that TensorLy computes with.
    *(f"tensorly:{name}" for name in ("pytorch", "tensorflow")),
)
# `test_int_overflow` exhausts the memory.
SELECTION = "-m", "not slow", "-k", "not test_int_overflow"
SEEDS = range(8)
# Differences that docs/run.md promises.
INTENDED = {
    "TestSolve::test_overwrite_args": "it requires a matrix that holds no result to be spoilt",
}

KEPT = Path(__file__).resolve().parent.parent / "build/outside"
COMMANDS = {"plain": [sys.executable], "routed": [sys.executable, "-m", "linwise", "run"]}
ENVIRONMENT = {
    "PYTHONPATH": str(Path(__file__).resolve().with_name("plugins")),
    "PYTHONHASHSEED": "0",  # Some tests take their names from sets.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "MPLBACKEND": "agg",
    "OMP_NUM_THREADS": "1",  # Each core runs a part.
    "OPENBLAS_NUM_THREADS": "1",
    "LINWISE_WISDOM": ":memory:",
}


def root_of(suite):
    return Path(importlib.util.find_spec(re.split("[.:]", suite)[0]).origin).parent.parent


def parts_of(suite):
    """The tests of `datasets` would download them."""
    folder = root_of(suite).joinpath(*suite.partition(":")[0].split("."))
    parts = {path.relative_to(folder).parts[0] for path in folder.rglob("tests")} - {"datasets"}
    return [folder / part for part in sorted(parts)]


def outcomes_of(suite, way, tests, file, *options, **environment):
    """With no tests at all if the process died."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        command = [*COMMANDS[way], "-m", "pytest", "-c", os.devnull, f"--rootdir={root_of(suite)}"]
        command += ["-q", "--tb=short", "--disable-warnings", "--continue-on-collection-errors"]
        command += ["-p", "no:cacheprovider", "-p", "outcomes", *SELECTION, *options, *tests]
        environment = os.environ | ENVIRONMENT | environment | {"OUTCOMES": str(file)}
        environment["TENSORLY_BACKEND"] = suite.partition(":")[2] or "numpy"
        with tempfile.TemporaryDirectory() as folder, file.with_suffix(".log").open("w") as log:
            subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log)
    return json.loads(file.read_text()) if file.exists() else {"tests": {}, "routed": 0}


def run_part(suite, part, way):
    return outcomes_of(suite, way, [part], KEPT / way / f"{suite}.{part.name}.json")


def compare_part(suite, part):
    """Its counts, and a line for each difference."""
    plain, routed = (run_part(suite, part, way) for way in COMMANDS)
    if not plain["tests"] or not routed["tests"]:
        return [0, 0, 0, 0, 1], [f"{part} did not finish; see the logs in {KEPT}"]
    before, after = plain["tests"], routed["tests"]
    differing = sorted(test for test in before if before[test] != after.get(test))
    reasons = {test: why for test in differing for name, why in INTENDED.items() if name in test}
    unexplained = set(differing) - set(reasons)
    for seed in SEEDS:
        if unexplained:
            file = KEPT / f"last_bits/{suite}.{part.name}.{seed}.json"
            tests = [root_of(suite) / test for test in sorted(unexplained)]
            found = outcomes_of(suite, "plain", tests, file, "-p", "last_bits", LAST_BITS=str(seed))
            unexplained -= {x for x in unexplained if found["tests"].get(x, before[x]) != before[x]}
    lines = [
        f"{test}: {before[test]} plainly, {after.get(test, 'missing')} routed; "
        + ("UNEXPLAINED" if test in unexplained else reasons.get(test, "it depends on last bits"))
        for test in differing
    ]
    ran = [outcome for outcome in before.values() if outcome in ("passed", "failed")]
    return [len(ran), ran.count("failed"), routed["routed"], len(lines), len(unexplained)], lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options, unexplained = parser.parse_args(), 0
    with ThreadPoolExecutor(options.jobs) as pool:
        started = {
            suite: [pool.submit(compare_part, suite, part) for part in parts_of(suite)]
            for suite in options.suites
        }
        for suite, parts in started.items():
            counts, lines = zip(*(part.result() for part in parts), strict=True)
            totals = [sum(column) for column in zip(*counts, strict=True)]
            news = "{}: {:,} tests, {} fail plainly; {:,} routed calls; {} differ, {} unexplained"
            print(news.format(suite, *totals), *(f"  {x}" for y in lines for x in y), sep="\n")
            unexplained += totals[-1]
    return bool(unexplained)


if __name__ == "__main__":
    sys.exit(main())
