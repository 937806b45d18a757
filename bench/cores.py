"""How the kernels gain from more threads: python bench/cores.py [TEXT...]

Times on one thread, speed-ups on more, and the fastest peer on all cores. With TEXT, only the rows
whose name contains it. `--cold` times single calls that must first wake the threads.
"""

import argparse
import functools
import statistics
import time
import timeit

from sample_rows import Row, peers_of
from timing import burst, medians, publish, table, wait_for_quiet

from linwise import Planner
from linwise.core import system
from linwise.planning.explanation import duration

OPS = "matmul", "solve_triangular", "cholesky", "solve", "inv", "qr", "eigvalsh", "eigh", "svd"
SIZES = 90, 200, 450, 1000, 2000
ROWS = [
    *(
        Row(op, "f64", n, n, n if op in ("matmul", "solve_triangular") else 1)
        for op in OPS
        for n in SIZES
        if n <= 1000 or op in ("matmul", "cholesky", "solve")
    ),
    *(Row(op, "c128", n, n) for op in ("solve", "eigh") for n in (200, 450)),
    Row("solve_triangular", "f64", 2000, 2000),
    Row("lstsq", "f64", 40_000, 51),
    Row("matmul", "f64", 64, 1797, 64),
    Row("inv", "f64", 3, 3, stack=4000),
    Row("inv", "f64", 3, 3, stack=100_000),
    Row("inv", "f64", 48, 48, stack=100),
    Row("inv", "f64", 48, 48, stack=20),
    Row("eigh", "f64", 100, 100, stack=6),
    Row("cholesky", "f64", 300, 300, stack=5),
]


def cold(call):
    def once():
        time.sleep(0.002)
        return timeit.timeit(call, number=1)

    return statistics.median(once() for _ in range(9))


def measure(row, counts, timer):
    operands = row.operands()

    def ours(threads):
        planner = Planner(wisdom=":memory:", effort="estimate", backends=["cpp"], threads=threads)
        return functools.partial(getattr(planner, row.op), *operands, **row.keywords)

    def timed(call):
        wait_for_quiet()
        call()
        return timer(call)

    peers = peers_of(row, operands)
    peer = min(peers, key=lambda name: timed(peers[name]))
    calls = {threads: ours(threads) for threads in counts} | {peer: peers[peer]}
    seconds = medians({name: functools.partial(timed, call) for name, call in calls.items()}, 3)
    gains = [f"{seconds[1] / seconds[threads]:.1f}" for threads in counts[1:]]
    return [row, duration(seconds[1]), *gains, peer, f"{seconds[peer] / seconds[counts[-1]]:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*")
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    cores = system.usable_cores()
    counts = sorted({cores, *(1 << bit for bit in range(cores.bit_length()))})
    timer = cold if arguments.cold else functools.partial(burst, duration=0.015, settles=False)
    rows = []
    for row in ROWS:
        if not arguments.text or any(text in str(row) for text in arguments.text):
            rows.append(measure(row, counts, timer))
            print(*rows[-1], sep=" | ", flush=True)
    headers = ["Problem", "1 thread", *counts[1:], "Fastest peer", "Ratio on all"]
    publish("cores", table(headers, rows))


if __name__ == "__main__":
    main()
