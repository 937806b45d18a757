"""How well the planner chooses in new processes, from empty wisdom and with default settings.

python bench/choosing.py [--seed N] [--problems N] [PART...]
"""

import argparse
import functools
import json
import math
import random
import statistics
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from choosing_trials import SITUATIONS, live
from draws import DTYPES, Draw, draws
from sample_rows import sample
from timing import against, close_race, medians, publish, run_python, table, wait_for_quiet

from linwise import Planner
from linwise.planning.explanation import duration

TRIALS = Path(__file__).with_name("choosing_trials.py")
RANGE = "inv(f32[k,5,5]) for k in range(1, 5001)"
LIBRARIES = ("linwise", "scipy")


def whole_process(name, *arguments, wisdom=None):
    with tempfile.TemporaryDirectory() as folder:
        wisdom = wisdom or Path(folder, "wisdom.json")
        seconds, output = run_python(TRIALS, name, json.dumps(arguments), LINWISE_WISDOM=wisdom)
    return seconds, json.loads(output)


def trial(name, *arguments, wisdom=None):
    return whole_process(name, *arguments, wisdom=wisdom)[1]


def over_estimate(seed, count):
    """After 0.2 s of calls. Where both have the same candidate the ratio is 1, and is not timed."""
    rows = random.Random(seed).sample(list(sample(seed)), count)
    product, nothing = SITUATIONS["NumPy products"], SITUATIONS["tight loop"]
    situations = {
        "quiet": (nothing, nothing),
        "threads spinning at the first call": (product, nothing),
        "threads spinning throughout": (product, product),
    }
    for situation, (before, between) in situations.items():
        ratios = [_speed_over_estimate(row, before, between) for row in rows]
        mean, others = statistics.geometric_mean(ratios), sum(ratio != 1 for ratio in ratios)
        outcome = f"{mean:.3f}; {others} of {count} differ, worst {min(ratios):.2f}"
        yield (
            f"Default's speed over `estimate`'s, {situation}",
            outcome,
            against(0.97, mean >= 0.97),
        )


def _speed_over_estimate(row, before, between):
    planners = [Planner(wisdom=":memory:", effort=effort) for effort in (None, "estimate")]
    calls = [
        functools.partial(getattr(p, row.op), *row.operands(), **row.keywords) for p in planners
    ]
    wait_for_quiet(), before(), live(calls[0], between, 0.2), calls[1]()
    ours, guess = (next(iter(p.stats().values()))["candidate"] for p in planners)
    if ours == guess:
        return 1

    def stretch(call):
        wait_for_quiet()
        return statistics.median(live(call, between, 0.02, 5))

    measured, estimated = medians(
        {call: functools.partial(stretch, call) for call in calls}, 5
    ).values()
    print(f"{row}: {ours} is {estimated / measured:.2f} times as fast as {guess}")
    return estimated / measured


def wrong_prior(seed, count):
    for situation in SITUATIONS:
        ratios = []
        for draw in draws(seed, count):
            with tempfile.TemporaryDirectory() as folder:
                trial("misled", draw, situation, wisdom=(wisdom := Path(folder, "wisdom.json")))
                ratio, pick, best, seconds = trial(
                    "regret", draw, situation, wisdom=wisdom
                ).values()
            ratios.append(ratio)
            if ratio > 1.1:
                print(f"{situation}: {draw} ({duration(seconds)}): {pick} is {ratio:.2f} of {best}")
        good, mean = sum(ratio <= 1.1 for ratio in ratios), statistics.geometric_mean(ratios)
        outcome = f"{good} of {count} within 1.1; mean {mean:.2f}, worst {max(ratios):.2f}"
        name = f"A second process's pick over the best, with a wrong prior, {situation}"
        yield name, outcome, against("95%", good >= 0.95 * count)


def routed_shapes(seed, count):
    for shapes, calls, target in ((200, 3, 1.2), (40_000, 1, 1), (10_000, 3, None)):
        runs = [
            [trial("many_shapes", x, seed, shapes, calls) for x in ("linwise", "numpy")]
            for _ in range(5)
        ]
        ours, theirs = np.median(runs, axis=0)
        if target:
            outcome = (
                f"{theirs[0] / ours[0]:.2f}: {duration(ours[0])} against {duration(theirs[0])}"
            )
            name = f"Routed speed on {shapes:,} shapes, {calls} calls each"
            yield name, outcome, against(target, theirs[0] / ours[0] >= target)
        if calls > 1:
            _, middle, mean = 1e6 * (ours - theirs)
            outcome = f"median {middle:.0f} µs, mean {mean:.0f} µs"
            yield f"Choosing for each of {shapes:,} shapes", outcome, against("20 µs", mean < 20)


def headline(seed, count):
    ratios = [trial("headline") for _ in range(20)]
    outcome = f"median {statistics.median(ratios):.1f}, least {min(ratios):.1f}"
    yield "The 2048 solve over SciPy's, 20 runs", outcome, against("3 in each", min(ratios) >= 3)


def first_calls(seed, count):
    for imports_aside, name in ((True, "imports aside"), (False, "with its imports")):
        excesses = []
        for draw in [Draw("eigh", "complex128", 400), *draws(seed, count - 1)]:
            first, later = trial("first_call", draw, imports_aside)
            excesses.append(1e3 * (first - 2 * later))
        good, middle = sum(excess <= 20 for excess in excesses), statistics.median(excesses)
        outcome = f"{good} of {count} within 20 ms; median {middle:.0f}, worst {max(excesses):.0f}"
        target = against("20 ms", good == count) if imports_aside else ""
        yield f"A process's first call beyond two calls, {name}", outcome, target


def short_script(seed, count):
    for calls, (part, index) in product((3, 30), (("whole process", 0), ("calls alone", 1))):
        runs = {
            name: lambda job=("short_script", name, seed, calls), i=index: whole_process(*job)[i]
            for name in LIBRARIES
        }
        ours, theirs = medians(runs, 5).values()
        outcome = f"{theirs / ours:.2f}: {duration(ours)} against {duration(theirs)}"
        name = f"Speed on 200 problems, {calls} calls each, {part}"
        yield name, outcome, against(0.95, theirs / ours >= 0.95)


def new_sizes(seed, count):
    runs = {name: functools.partial(trial, "new_sizes", name) for name in LIBRARIES}
    ours, theirs = medians(runs, 5).values()
    outcome = f"{duration(ours)} against SciPy's {duration(theirs)}"
    yield "500 solves, each of a new size", outcome, against("+0.1 s", ours <= theirs + 0.1)


def settled_hits(seed, count):
    ratio = statistics.median(trial("settled_hit", draw) for draw in draws(seed, 9, ["small"]))
    yield "A settled hit over a fixed candidate's", f"{ratio:.3f}", against(1.03, ratio <= 1.03)


def ranges(seed, count):
    with tempfile.TemporaryDirectory() as folder:
        wisdom = Path(folder, "range.json")
        command = "-m", "linwise", "tune", RANGE, "--effort", "measure", "--wisdom", wisdom
        seconds, size = run_python(*command)[0], wisdom.stat().st_size
        target = against("20 s, 100 kB", seconds < 20 and size < 1e5)
        yield f"Tuning `{RANGE}`", f"{duration(seconds)}, {size / 1e3:.0f} kB", target
        for name, tuned in (("that range", str(wisdom)), ("no wisdom", None)):
            runs = [trial("new_lengths", seed + i, tuned) for i in range(5)]
            middle, mean = (1e6 * statistics.median(figures) for figures in zip(*runs, strict=True))
            outcome = f"median {middle:.1f} µs, mean {mean:.1f} µs"
            yield f"A new length beyond a hit, with {name}", outcome, against("2 µs", middle <= 2)


def wrappers(seed, count):
    planner, costs = Planner(wisdom=":memory:", backends=["numpy"], effort="estimate"), {}
    for op, dtype in product(("matmul", "cholesky", "solve", "inv", "det", "eigh"), DTYPES):
        operands = Draw(op, dtype, 4, columns=4).operands()
        ways = (getattr(planner, op), getattr(np if op == "matmul" else np.linalg, op))
        calls = [functools.partial(function, *operands) for function in ways]
        ours, theirs = close_race(dict(enumerate(calls))).values()
        costs[f"`{op}`"] = max(1e6 * (ours - theirs), costs.get(f"`{op}`", -math.inf))
    outcome = ", ".join(f"{op} {cost:+.1f}" for op, cost in costs.items())
    yield "µs for the `numpy` backend beyond NumPy's own 4×4 call, worst dtype", outcome, ""


def main():
    parts = [over_estimate, wrong_prior, routed_shapes, headline, first_calls, short_script]
    parts += [new_sizes, settled_hits, ranges, wrappers]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in parts))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--problems", type=int, default=40)
    arguments, rows = parser.parse_args(), []
    for part in parts:
        if part.__name__ in arguments.parts or not arguments.parts:
            rows += part(arguments.seed, arguments.problems)
    publish("choosing", table(["Situation", "Outcome", "Target"], rows), f"Seed {arguments.seed}.")


if __name__ == "__main__":
    main()
