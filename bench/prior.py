"""The prior on each instruction set that this processor has: python bench/prior.py [--seed N]

On the rows of sample.py, what a routed call gets without wisdom is raced against the other methods
of `cpp`, and against NumPy and SciPy. OpenBLAS is given its kernels of the same width.
"""

import argparse
import functools
import json
import statistics

from sample_rows import peers_of, sample
from timing import against, blas_kernels, publish, race, run_python, table

from linwise.core import native, system
from linwise.core.effort import Effort
from linwise.ops import OPS
from linwise.timing.op_problem import OpProblem

BLAS_KERNELS = {"avx512": "SkylakeX", "avx2": "Haswell", "baseline": "Nehalem"}
SAFE = 0.9


def measure(row):
    """The prior's choice, and its speed over that of our best method and of the best library."""
    op, operands = OPS[row.op], row.operands()
    problem, arrays = op.problem_of(op.bound(operands, row.keywords))
    tuning = OpProblem(problem, system.usable_cores())
    if tuning.incumbent:
        return None
    methods = {}
    for candidate in tuning.offer("cpp", Effort.MEASURE).candidates.values():
        methods.setdefault(candidate.algorithm, candidate)
    ours = {c.name: functools.partial(tuning.build(c), *arrays) for c in methods.values()}
    libraries = {
        name: call for name, call in peers_of(row, operands).items() if name in ("NumPy", "SciPy")
    }
    seconds = race(ours | libraries, rounds=3, duration=0.006)
    choice = next(iter(ours))
    best = (min(map(seconds.get, group)) / seconds[choice] for group in (ours, libraries))
    return str(row), choice, *best


def measure_all(instruction_set, seed):
    libraries = native.kernel_libraries()
    while next(iter(libraries)) != instruction_set:
        del libraries[next(iter(libraries))]
    print(json.dumps([blas_kernels(), list(filter(None, map(measure, sample(seed))))]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", help="measure this set here, and print the rows as JSON")
    arguments = parser.parse_args()
    if arguments.only:
        return measure_all(arguments.only, arguments.seed)
    summary, worst = [], []
    for name in native.instruction_sets():
        kernels = {"OPENBLAS_CORETYPE": BLAS_KERNELS[name]} if name in BLAS_KERNELS else {}
        output = run_python(__file__, "--only", name, "--seed", arguments.seed, **kernels)[1]
        blas, rows = json.loads(output)
        _, _, of_best, gains = zip(*rows, strict=True)
        means = (f"{statistics.geometric_mean(ratios):.2f}" for ratios in (of_best, gains))
        least = against(f"{min(gains):.2f}", min(gains) >= SAFE)
        summary.append([name, blas.split()[-1], len(rows), *means, least])
        slow = [row for row in rows if row[2] < 0.75 or row[3] < 1]
        worst += [[name, row, choice, f"{a:.2f}", f"{b:.2f}"] for row, choice, a, b in slow]
    ratios = ["Of our best method's speed", "Over NumPy and SciPy"]
    return publish(
        "prior",
        table(["Set", "BLAS", "Rows", *ratios, f"Least, for {SAFE}"], summary),
        table(["Set", "Problem", "Choice", *ratios], worst),
    )


if __name__ == "__main__":
    main()
