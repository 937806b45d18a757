"""The main job: tune the 2048 triangular solve, then use that wisdom in a new process."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.linalg
from timing import race

from linwise import Planner

N = 2048
PROBLEM = f"solve_triangular(f64[{N},{N}], f64[{N},1], lower=True)"


def solve_from(wisdom):
    random = np.random.default_rng(1)
    A = np.tril(random.standard_normal((N, N))) + N * np.eye(N)
    b = random.standard_normal((N, 1))
    planner = Planner(wisdom=wisdom, wisdom_only=True)
    calls = {
        "linwise": lambda: planner.solve_triangular(A, b, lower=True),
        "SciPy": lambda: scipy.linalg.solve_triangular(A, b, lower=True),
    }
    times = race(calls, rounds=9)
    served = planner.stats()[PROBLEM]
    print(f"In a new process, {served['candidate']} serves from {served['source']}:")
    for name, call in calls.items():
        residual = np.linalg.norm(A @ call() - b) / np.linalg.norm(b)
        print(f"  {name:8} {times[name] * 1e3:6.2f} ms   |Ax - b| / |b| = {residual:.1e}")
    ratio = times["SciPy"] / times["linwise"]
    print(f"linwise is {ratio:.1f} times as fast as SciPy, both with the finite check.")


def main():
    with tempfile.TemporaryDirectory() as folder:
        wisdom = Path(folder, "wisdom.json")
        tune = ["-m", "linwise", "tune", PROBLEM, "--effort", "exhaustive", "--wisdom", wisdom]
        subprocess.run([sys.executable, *tune], check=True)
        subprocess.run([sys.executable, __file__, wisdom], check=True)


if __name__ == "__main__":
    solve_from(sys.argv[1]) if sys.argv[1:] else main()
