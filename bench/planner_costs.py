"""What the planner itself costs. Each figure comes from new processes that run a part of trials.py.

python bench/planner_costs.py [start_up|large_store|alternation|memory]...
"""

import functools
import json
import sys
import tempfile
from pathlib import Path

from timing import against, medians, publish, run_python, table

from linwise import Planner
from linwise.planning.explanation import duration
from linwise.wisdom.document import Document

TRIALS = Path(__file__).with_name("trials.py")
FIRST_PROBLEM = "solve(f64[50,50], f64[50])"
HEADERS = ["Measure", "linwise", "Compared with", "Outcome", "Target"]


def trial(*arguments, **environment):
    return json.loads(run_python(TRIALS, *arguments, **environment)[1])


def start_up(folder):
    def wall_time(library, **environment):
        return lambda: run_python(TRIALS, "first_call", library, **environment)[0]

    for backend in ("cpp", "scipy"):
        wisdom = folder / f"{backend}.json"
        Planner(wisdom=wisdom, backends=[backend]).plan(FIRST_PROBLEM)
        ours = wall_time("linwise", LINWISE_WISDOM=wisdom, LINWISE_WISDOM_ONLY=1)
        ours, theirs = medians({"ours": ours, "theirs": wall_time("scipy")}, 21).values()
        name, ratio = f"Start-up to first result, `{backend}` serving", ours / theirs
        compared = f"{duration(theirs)} with scipy.linalg"
        yield name, duration(ours), compared, f"{ratio:.2f} times", against(1.3, ratio <= 1.3)


def _excess(name, times, compared, limit):
    ours, theirs = times.values()
    target = against(f"+{limit} s", ours - theirs <= limit)
    return name, duration(ours), f"{duration(theirs)} {compared}", f"{ours - theirs:+.2f} s", target


def large_store(folder):
    small, large = folder / "small.json", folder / "large.json"
    Planner(wisdom=small).plan(FIRST_PROBLEM)
    document = Document.read(small)
    ((profile, _, entry),) = document.entries()
    for n in range(100, 10_100):
        document.add(profile, f"solve(f64[{n},{n}], f64[{n}])", entry)
    large.write_bytes(document.to_bytes())
    trials = {
        path: functools.partial(trial, "first_call", "linwise", LINWISE_WISDOM=path)
        for path in (large, small)
    }
    yield _excess("First call, 10,000 entries stored", medians(trials, 11), "with one", 0.1)


def alternation(folder):
    for n in (128, 256, 600):
        ratios = trial("alternation", n, LINWISE_WISDOM=folder / "alternation.json")
        theirs, op = ratios.pop("scipy"), max(ratios, key=ratios.get)
        print(n, {op: round(ratio, 2) for op, ratio in ratios.items()})
        name = f"`A @ A` in turn with each op, n={n}"
        compared = f"{theirs:.1f} times for SciPy's `cho_factor`"
        outcome = f"{ratios[op]:.2f} times its parts"
        yield name, f"worst is `{op}`", compared, outcome, against(2, ratios[op] <= 2)


def memory(folder):
    singles = [(op, 0, 6500) for op in ("solve_triangular", "matmul", "cholesky", "solve", "inv")]
    stacks = [
        (op, stack, n)
        for op in ("solve_triangular", "cholesky", "solve")
        for stack, n in ((100_000, 8), (10_000, 32))
    ]
    for op, stack, n in singles + stacks:
        for backend in ("cpp", "scipy"):
            seconds, held, allowed = trial("memory", op, stack, n, backend)
            name = f"{op} {f'{stack:,}×{n}²' if stack else n} on `{backend}`"
            outcome, target = f"{held / 1e6:.0f} MB", f"{allowed / 1e6:.0f} MB"
            yield name, duration(seconds), "", outcome, against(target, held <= allowed)


def main():
    parts = [start_up, large_store, alternation, memory]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                rows += part(Path(folder))
    publish("planner_costs", table(HEADERS, rows))


if __name__ == "__main__":
    main()
