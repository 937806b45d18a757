"""What one call costs under `linwise.install()`: python bench/routed_calls.py"""

import functools
import os
import timeit

import numpy as np
from timing import against, medians, publish, table

import linwise
from linwise.planning.explanation import duration

MOST_NANOSECONDS = 30
RANDOM = np.random.default_rng(0)


def seconds_each_way(statement, **names):
    """Many short turns, since the difference is smaller than the machine's drift."""
    timer = timeit.Timer(statement, globals=names | {"np": np})
    number = int(0.001 / min(timer.repeat(5, 1))) + 1

    def turn(switch):
        switch()
        timer.timeit(3)
        return min(timer.repeat(3, number)) / number

    linwise.install()
    timer.timeit(300 * number)
    switches = {"plain": linwise.uninstall, "routed": linwise.install}
    return medians({name: functools.partial(turn, x) for name, x in switches.items()}, 101).values()


def product_rows(shapes, reason):
    for left, right in shapes:
        plain, routed = seconds_each_way("a @ b", a=RANDOM.random(left), b=RANDOM.random(right))
        extra = (routed - plain) * 1e9
        verdict = against(f"{extra:.0f} ns", extra <= MOST_NANOSECONDS)
        yield f"{left} @ {right}", reason, duration(plain), verdict


def main():
    os.environ["LINWISE_WISDOM"] = ":memory:"
    small = [((3,), (3,)), ((3, 3), (3, 3)), ((16, 16), (16, 16)), ((200, 100), (100,))]
    rows = list(product_rows(small, "by its shape"))
    # With no wisdom to go by, every product is looked up and then left to NumPy.
    linwise.planner = linwise.Planner(wisdom_only=True)
    rows += product_rows([((4, 2, 2), (4, 2, 2)), ((26, 26), (26, 26))], "by the table")
    publish("routed_calls", table(["Product", "Left to NumPy", "Plain", "Added"], rows))


if __name__ == "__main__":
    main()
