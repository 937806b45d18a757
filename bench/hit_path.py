"""What other ways of calling cost, over a plain hit: python bench/hit_path.py"""

import contextlib
import warnings

import numpy as np
import scipy.linalg
from timing import against, close_race, publish, table

from linwise import Planner
from linwise.planning.explanation import duration

HEADERS = ["Call", "Time", "Compared with", "Ratio", "Target"]
RANDOM = np.random.default_rng(0)


def row(name, call, usual, target):
    call(), usual()
    ours, theirs = close_race({"call": call, "usual": usual}).values()
    verdict = against(target, ours / theirs <= target)
    return name, duration(ours), duration(theirs), f"{ours / theirs:.2f}", verdict


def spellings(planner):
    a, b = RANDOM.random((5, 5)) + np.eye(5), RANDOM.random(5)
    plan = planner.plan("solve", a, b)
    single, two, no = b.astype(np.float32), RANDOM.random((2, 5, 1)), np.False_
    whole_a, whole_b = (np.round(9 * x).astype(int) for x in (a, b))
    list_a, list_b, tagged = a.tolist(), b.tolist(), a.view(type("Tagged", (np.ndarray,), {}))
    calls = [
        ("through a `Plan`", lambda: plan(a, b), 1.2),
        ("float32 `b` with a float64 `a`", lambda: planner.solve(a, single), 2),
        ("one matrix shared by two right-hand sides", lambda: planner.solve(a, two), 2.5),
        ("a flag given as `np.False_`", lambda: planner.solve(a, b, transposed=no), 1.5),
        ("a flag given as 0", lambda: planner.solve(a, b, transposed=0), 1.5),
        ("positional flags", lambda: planner.solve(a, b, False, False, False, True), 1.5),
        ('`errors="nan"`', lambda: planner.solve(a, b, errors="nan"), 1.5),
        ("integer `a` and `b`", lambda: planner.solve(whole_a, whole_b), 2),
        ("lists for `a` and `b`", lambda: planner.solve(list_a, list_b), 2),
        ("a subclass of `ndarray`", lambda: planner.solve(tagged, b), 2),
    ]
    return [row(name, call, lambda: planner.solve(a, b), target) for name, call, target in calls]


def bad_matrices(planner):
    a, b = RANDOM.random((10_000, 4, 4)), RANDOM.random((10_000, 4, 1))
    a = a @ a.mT + np.eye(4)
    faults = {"singular": 0, "not finite": np.nan, "ill conditioned": scipy.linalg.hilbert(4)}
    faults["ill conditioned"] *= np.outer(*[[1, 1, 1, 1e-9]] * 2)
    calls = {
        "solve": lambda x, **flags: planner.solve(x, b, **flags),
        "cholesky": planner.cholesky,
    }
    for op, fault, errors in [
        *(("solve", fault, errors) for errors in ("raise", "nan") for fault in faults),
        *(("cholesky", "singular", errors) for errors in ("raise", "nan")),
    ]:
        bad = a.copy()
        bad[7654] = faults[fault]

        def call(x, function=calls[op], errors=errors):
            with contextlib.suppress(ValueError):
                function(x, errors=errors)

        name = f'`{op}`, {fault}, `"{errors}"`'
        yield row(name, lambda x=bad, call=call: call(x), lambda call=call: call(a), 3)


def main():
    warnings.simplefilter("ignore", scipy.linalg.LinAlgWarning)
    planner = Planner(wisdom=":memory:")
    rows = spellings(planner), bad_matrices(planner)
    publish("hit_path", *(table(HEADERS, part) for part in rows))


if __name__ == "__main__":
    main()
