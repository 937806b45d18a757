"""The parts of choosing.py that each run in a new process, with empty wisdom."""

import functools
import importlib
import json
import random
import statistics
import sys
import time
from time import perf_counter

import numpy as np
from draws import Draw, draws
from timing import SETTLE, close_race, race

LEARNING_SECONDS = 0.5
_LAZY_IMPORTS = [
    *("filelock", "threadpoolctl", "scipy.linalg", "linwise.timing.tuner"),
    *(f"linwise.backends.{name}_backend" for name in ("cpp", "numpy", "scipy")),
]
_OWN_MATRIX = np.random.default_rng(0).standard_normal((200, 200))
# What the program does between calls.
SITUATIONS = {
    "tight loop": lambda: None,
    "NumPy products": lambda: _OWN_MATRIX @ _OWN_MATRIX,
    "3 ms gaps": lambda: time.sleep(3e-3),
}


def _call(function, draw, operands=None):
    return functools.partial(function, *(operands or draw.operands()), **draw.keywords)


def live(call, between, seconds, fewest=1):
    """The time of each call in that long a stretch of a program."""
    times, end = [], perf_counter() + seconds
    while perf_counter() < end or len(times) < fewest:
        between()
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return times


def _held_fixed(key, threads):
    """For each candidate, its pool and the op's function with that one serving."""
    from linwise.backends import LIGHT
    from linwise.core.effort import Effort
    from linwise.executor.calls import Executor
    from linwise.executor.route import Route
    from linwise.ops.reading import read_problem
    from linwise.timing.op_problem import OpProblem

    tuning = OpProblem(read_problem(key), threads)
    for backend in LIGHT:
        for name, candidate in tuning.offer(backend, Effort.MEASURE).candidates.items():
            route = Route(tuning, name, "wisdom", tuning.build(candidate))
            yield name, candidate.pool, Executor(tuning.op, lambda _, r=route: r).function


def misled(problem, situation, seconds=LEARNING_SECONDS):
    """The times of a program's calls, where the prior has its order reversed."""
    from linwise import planner
    from linwise.planning.ranking import Ranking

    by_prior, draw = Ranking.by_prior, Draw(*problem)
    Ranking.by_prior = lambda ranking: reversed([*by_prior(ranking)])
    return live(_call(getattr(planner, draw.op), draw), SITUATIONS[situation], seconds, 3)


def regret(problem, situation):
    """The time of whoever serves, over that of the best candidate."""
    from linwise import planner

    draw, between = Draw(*problem), SITUATIONS[situation]
    operands, times = draw.operands(), misled(problem, situation, 0)
    ((key, facts),) = planner.stats().items()
    pick, fixed = facts["candidate"], list(_held_fixed(key, planner._decider.profile.threads))
    calls = {name: _call(function, draw, operands) for name, _, function in fixed}
    may_spin = statistics.median(times) > 1e-5
    pools = {name: pool if may_spin and pool != "linwise" else None for name, pool, _ in fixed}
    spinning = "unknown"

    def stretch(name):
        nonlocal spinning
        live(calls[name], between, SETTLE if spinning not in (None, pools[name]) else 0, 2)
        spinning = pools[name]
        return statistics.median(live(calls[name], between, 0.01, 5))

    # Speeds drift, so each rival is compared with the pick round by round.
    leads = {name: [] for name in calls if name != pick}
    for round_number in range(11):
        order = sorted([pick, *leads], key=lambda n: pools[n] or "", reverse=round_number % 2)
        seconds = {name: stretch(name) for name in order}
        for name, ratios in leads.items():
            ratios.append(seconds[pick] / seconds[name])
        least = (0.5, 0.8, 0.9, 1.0)[min(round_number, 3)]
        if not (leads := {name: ratios for name, ratios in leads.items() if max(ratios) > least}):
            break
    behind = {pick: 1.0} | {name: statistics.median(ratios) for name, ratios in leads.items()}
    best = max(behind, key=behind.get)
    return {"ratio": behind[best], "pick": pick, "best": best, "seconds": seconds[pick]}


def headline():
    """SciPy's time over ours on the 2048 solve, after half a second of calls."""
    from linwise import planner

    draw = Draw("solve_triangular", "float64", 2048)
    operands = draw.operands()
    calls = [_call(f, draw, operands) for f in (planner.solve_triangular, draw.reference())]
    live(calls[0], SITUATIONS["tight loop"], LEARNING_SECONDS)
    ours, theirs = race(dict(enumerate(calls)), rounds=3).values()
    return theirs / ours


def first_call(problem, imports_aside):
    """The time of a process's first call, and that of the calls that follow it."""
    from linwise import planner

    for module in _LAZY_IMPORTS if imports_aside else ():
        importlib.import_module(module)
    draw = Draw(*problem)
    call = _call(getattr(planner, draw.op), draw)
    first, *later = live(call, SITUATIONS["tight loop"], 0, fewest=6)
    return first, statistics.median(later)


def short_script(library, seed, calls):
    """The time in so many calls each of 200 problems. It imports only the library that it uses."""
    problems = [d for d in draws(seed, 260, ("small", "small", "medium")) if d.n <= 200][:200]
    if library == "linwise":
        from linwise import planner
    seconds = 0.0
    for draw in problems:
        call = _call(getattr(planner, draw.op) if library == "linwise" else draw.reference(), draw)
        seconds += sum(live(call, SITUATIONS["tight loop"], 0, fewest=calls))
    return seconds


def new_sizes(library):
    module = importlib.import_module(library if library == "linwise" else "scipy.linalg")
    solve, random = getattr(module, "planner", module).solve, np.random.default_rng(0)
    systems = [(random.standard_normal((n, n)), np.ones(n)) for n in range(10, 510)]
    start = perf_counter()
    for a, b in systems:
        solve(a, b)
    return perf_counter() - start


def settled_hit(problem):
    """A call's time after learning, over its time where the same candidate is held fixed."""
    from linwise import planner

    draw = Draw(*problem)
    operands = draw.operands()
    learnt = _call(getattr(planner, draw.op), draw, operands)
    live(learnt, SITUATIONS["tight loop"], LEARNING_SECONDS)
    ((key, facts),) = planner.stats().items()
    fixed = _held_fixed(key, planner._decider.profile.threads)
    held = next(function for name, _, function in fixed if name == facts["candidate"])
    ours, theirs = close_race({"learnt": learnt, "held": _call(held, draw, operands)}).values()
    return ours / theirs


def new_lengths(seed, tuned):
    """For each length in turn, what its first call takes beyond its next."""
    from linwise import Planner

    inv = Planner(wisdom=tuned, wisdom_only=bool(tuned)).inv
    generator = np.random.default_rng(seed)
    stack = (np.eye(5) + 0.1 * generator.standard_normal((5000, 5, 5))).astype(np.float32)
    inv(stack)
    excesses = []
    for length in generator.permutation(range(1, 500)):
        first, second = live(functools.partial(inv, stack[:length]), lambda: None, 0, fewest=2)
        excesses.append(first - second)
    return statistics.median(excesses), statistics.mean(excesses)


def _shapes(seed, count):
    """Calls of NumPy's functions, each with its own shape, on views of one matrix of each kind."""
    chance, found = random.Random(seed), {}
    square = np.eye(100) + np.random.default_rng(0).random((100, 100)) / 100
    tall = np.random.default_rng(0).random((4000, 12))
    stacks = [np.tile(square[:n, :n], (1500, 1, 1)) for n in range(2, 7)]
    while len(found) < count:
        name = chance.choice(
            ["inv", "det", "solve", "cholesky", "lstsq", "svdvals", "qr", "matmul"]
        )
        if name in ("lstsq", "svdvals", "qr"):
            a = tall.ravel()[: (m := chance.randint(13, 4000)) * (n := chance.randint(2, 12))]
            a = a.reshape(m, n)
        elif chance.random() < 0.5:
            a = square[: (n := chance.randint(2, 100)), :n].copy()
        else:
            a = chance.choice(stacks)[: chance.randint(2, 1500)]
        b = {"solve": np.ones(a.shape[-1]), "lstsq": tall.ravel()[: len(a)], "matmul": a}.get(name)
        found[name, a.shape] = (a,) if b is None else (a, b)
    return [(getattr(np.linalg, name), operands) for (name, _), operands in found.items()]


def many_shapes(library, seed, count, calls):
    """The time in so many calls of each shape, and the median of a first call beyond the last."""
    jobs, excesses, seconds = _shapes(seed, count), [], 0.0
    if library == "linwise":
        importlib.import_module("linwise").install()
    for function, operands in jobs:
        times = live(functools.partial(function, *operands), SITUATIONS["tight loop"], 0, calls)
        seconds += sum(times)
        excesses.append(times[0] - times[-1])
    return seconds, statistics.median(excesses), statistics.mean(excesses)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
