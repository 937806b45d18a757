"""Single calls of each framework's, routed against plain: framework_calls.py [FRAMEWORK...]

With --forced our kernels serve every call, which shows where the prior's limits belong.
"""

import argparse
import contextlib
import functools
import importlib
import json
import os
import statistics

import numpy as np
from timing import burst, medians, publish, run_python, table

import linwise

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
FRAMEWORKS = "tensorflow", "torch", "jax"
# The length of the stack, and the rows.
GROUPS = {
    "Long stacks, 3 to 28 rows": [(3000, 3), (700, 7), (200, 14), (60, 28)],
    "Short stacks, 3 to 28 rows": [(20, 3), (12, 7), (5, 14), (3, 28)],
    "Stacks, 48 to 130 rows": [(40, 48), (9, 130)],
    "One of 12 to 36 rows": [(1, 12), (1, 22), (1, 36)],
    "One of 70 to 900 rows": [(1, 70), (1, 160), (1, 380), (1, 900)],
}
OPS = [
    *("matmul", "cholesky", "solve_triangular", "solve", "inv", "slogdet", "qr"),
    *("eigvalsh", "eigh", "svdvals", "svd"),
]


def function_for(package, op):
    module = importlib.import_module(package)
    linalg = module.numpy.linalg if package == "jax" else module.linalg
    if op == "solve_triangular":
        if package == "jax":
            return functools.partial(module.lax.linalg.triangular_solve, left_side=True, lower=True)
        is_torch = package == "torch"
        return (
            functools.partial(linalg.solve_triangular, upper=False)
            if is_torch
            else linalg.triangular_solve
        )
    if (package, op) == ("tensorflow", "svdvals"):
        return functools.partial(linalg.svd, compute_uv=False)
    return getattr(linalg, op)


def operands(op, length, n, dtype):
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, *[length] * (length > 1), n, n)) / n**0.5
    if np.dtype(dtype).kind == "c":
        a, b = a + 1j * b, b + 1j * a.mT
    if op in ("cholesky", "solve_triangular"):
        a = a @ a.mT.conj() + np.eye(n)
    others = {"matmul": [b], "solve": [b[..., :2]], "solve_triangular": [b[..., : n // 2 + 1]]}
    return [np.ascontiguousarray(x, dtype) for x in (a, *others.get(op, []))]


def call_of(package, function, arrays):
    module = importlib.import_module(package)
    if package != "jax":
        convert = module.constant if package == "tensorflow" else module.from_numpy
        return functools.partial(function, *map(convert, arrays))
    tensors = [*map(module.numpy.asarray, arrays)]
    compiled = module.jit(function).lower(*tensors).compile()
    return lambda: module.block_until_ready(compiled(*tensors))


def speed_up(package, op, shape, dtype):
    arrays, trials = operands(op, *shape, dtype), {}

    def timed(way, call):
        with way():
            call()
            return burst(call, 0.008, settles=False)

    for way in (contextlib.nullcontext, linwise.install):
        with way():
            trials[way] = functools.partial(
                timed, way, call_of(package, function_for(package, op), arrays)
            )
    plain, routed = medians(trials, rounds=3).values()
    return plain / routed


def sweep(package, options):
    if package == "jax":
        importlib.import_module(package).config.update("jax_enable_x64", True)
    linwise.planner = linwise.Planner(
        wisdom=":memory:", backends=["cpp"] if options.forced else None
    )
    found = {group: {} for group in GROUPS}
    for op in options.ops:
        for dtype in options.dtypes:
            for group, shapes in GROUPS.items():
                for shape in shapes:
                    found[group][f"{op} {dtype} {shape}"] = speed_up(package, op, shape, dtype)
            ratios = (
                x
                for each in found.values()
                for key, x in each.items()
                if key.startswith(f"{op} {dtype}")
            )
            print(f"{op:17}{dtype}", *(f"{x:5.2f}" for x in ratios), flush=True)
    print(json.dumps(found))


def cell(ratios):
    return f"{statistics.geometric_mean(ratios.values()):.1f} ({min(ratios.values()):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frameworks", nargs="*", default=FRAMEWORKS)
    parser.add_argument("--forced", action="store_true")
    parser.add_argument("--dtypes", default="fd")
    parser.add_argument("--ops", nargs="+", default=OPS)
    options = parser.parse_args()
    if len(options.frameworks) == 1:
        return sweep(options.frameworks[0], options)
    found = {}
    for package in options.frameworks:
        flags = [*["--forced"] * options.forced, "--dtypes", options.dtypes, "--ops", *options.ops]
        *lines, last = run_python(__file__, package, *flags)[1].splitlines()
        print(package, *lines, sep="\n")
        found[package] = json.loads(last)
    rows = [[group, *(cell(x[group]) for x in found.values())] for group in GROUPS]
    return publish("framework_calls", table(["Mean (least)", *found], rows))


if __name__ == "__main__":
    main()
