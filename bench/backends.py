"""The 2048 triangular solve and the 2048 product on every backend, NumPy arrays in and out."""

import functools
import os

import numpy as np
import scipy.linalg
from cases import Case
from timing import against, publish, race, table

from linwise import NoBackendError, Planner
from linwise.backends import BUILT_IN
from linwise.planning.explanation import duration


def times_by_backend(op, reference, *args, **kwargs):
    choices = {"planner's choice": None} | {f"`{name}`": [name] for name in BUILT_IN}
    calls = {"reference": functools.partial(reference, *args, **kwargs)}
    for name, backends in choices.items():
        planner = Planner(wisdom=":memory:", effort="patient", backends=backends)
        try:
            planner.plan(op, *args, **kwargs)
        except NoBackendError as reason:
            print(reason)
        else:
            calls[name] = functools.partial(getattr(planner, op), *args, **kwargs)
            calls[name]()
    return race(calls, rounds=7)


def main():
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    system = Case("solve_triangular", 2048, None).operands()
    solves = times_by_backend(
        "solve_triangular", scipy.linalg.solve_triangular, *system, lower=True
    )
    factors = Case("matmul", 2048, None, columns=0).operands()
    products = times_by_backend("matmul", np.matmul, *factors)

    def cells(times, name):
        return duration(times[name]), f"{times['reference'] / times[name]:.2f}"

    rows = [(name, *cells(solves, name), *cells(products, name)) for name in solves]
    headline = solves["reference"] / solves["planner's choice"]
    publish(
        "backends",
        table(["Backend", "Solve", "Speed-up", "Product", "Speed-up"], rows),
        f"The solve is {headline:.1f} times as fast as SciPy's ({against(3, headline >= 3)}).",
    )


if __name__ == "__main__":
    main()
