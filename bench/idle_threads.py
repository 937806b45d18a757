"""What one pool's idle threads cost the next: python bench/idle_threads.py [NAME=VALUE...]

Each pair of calls alternates, under `linwise run`. Its time is given over the sum of the times of
the two when each runs by itself. Every setting that is named gets a column of its own.
"""

import json
import statistics
import sys
import time

from timing import publish, run_python, table, wait_for_quiet

ROUNDS = 3


def seconds(*calls):
    wait_for_quiet()
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < 0.2:
        for call in calls:
            call()
        count += 1
    return elapsed / count


def measure():
    import numpy as np
    from sklearn.metrics import pairwise_distances_argmin

    random = np.random.default_rng(0)
    stack, points = random.random((600, 12, 12)), random.random((1500, 16))
    small, large = random.random((130, 130)), random.random((350, 350))
    ours = lambda: np.linalg.inv(stack)
    openmp = lambda: pairwise_distances_argmin(points, points[:600])
    pairs = {
        "linwise, a short `dot`": (ours, lambda: small.dot(small)),
        "linwise, a long `dot`": (ours, lambda: large.dot(large)),
        "linwise, one thread of NumPy": (ours, lambda: np.exp(small)),
        "linwise, OpenMP in scikit-learn": (ours, openmp),
        "a long `dot`, OpenMP in scikit-learn": (lambda: large.dot(large), openmp),
    }
    for first, second in pairs.values():
        first(), second()
    times = {name: [seconds(*pair), sum(map(seconds, pair))] for name, pair in pairs.items()}
    print(json.dumps(times))


def main():
    settings = {"As linwise sets them": {}} | {x: dict([x.split("=", 1)]) for x in sys.argv[1:]}
    runs = {name: [] for name in settings}
    for _ in range(ROUNDS):
        for name, variables in settings.items():
            output = run_python("-m", "linwise", "run", __file__, "--measure", **variables)[1]
            runs[name].append(json.loads(output))

    def cell(times):
        ratio = statistics.median(both / apart for both, apart in times)
        return f"{1e3 * statistics.median(both for both, _ in times):.2f} ms: {ratio:.2f}"

    rows = [
        [pair, *(cell([run[pair] for run in each]) for each in runs.values())]
        for pair in runs["As linwise sets them"][0]
    ]
    publish("idle_threads", table(["In turns", *settings], rows))


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["--measure"] else main()
