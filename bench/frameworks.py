"""Programs over TensorFlow, PyTorch and JAX under `linwise run`: frameworks.py [NAME...]

Each is timed by its own clock, with empty wisdom. `unrouted` is the cost of a call that the gate
leaves to the original.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from programs import ratio
from timing import against, publish, run_python, table

HERE = Path(__file__).parent
PROGRAMS = {path.stem: [path] for path in sorted((HERE / "framework_programs").glob("*.py"))}
NETWORKS = {
    f"{backend}_{name}": [HERE / "networks.py", backend, name]
    for backend in ("tensorflow", "torch", "jax")
    for name in ("convolution", "transformer")
}
TARGETS = {"tf_trisolve": 3, "tf_kalman": 2, "torch_mvn": 1.7, "torch_kornia": 2, "jax_kalman": 1.4}
LEAST = 0.98
WAYS = {"plain": [], "linwise": ["-m", "linwise", "run"]}

# It prints the least seconds of a call. The first is too small to ask about, and the second has
# been asked about and is left alone.
UNROUTED = """
import sys, timeit
import numpy as np
arrays = [np.eye(n) + np.zeros((1, 1, 1)) for n in (3, 12)]
if sys.argv[1] == "torch":
    import torch
    calls = [lambda a=torch.tensor(a): torch.bmm(a, a) for a in arrays]
elif sys.argv[1] == "jax":
    import jax
    factor = jax.jit(jax.numpy.linalg.cholesky)
    calls = [lambda a=jax.numpy.asarray(a): factor(a).block_until_ready() for a in arrays]
else:
    import tensorflow as tf
    calls = [lambda a=tf.constant(a): tf.raw_ops.Cholesky(input=a) for a in arrays]
print(*(min(timeit.repeat(call, number=500, repeat=40)) / 500 for call in calls))
"""


def outputs(arguments, rounds):
    """The last line of each run, for each way."""
    found, order = {way: [] for way in WAYS}, random.Random(0)
    for _ in range(rounds):
        for way in order.sample(list(WAYS), len(WAYS)):
            found[way].append(run_python(*WAYS[way], *arguments)[1].splitlines()[-1])
    return found.values()


def program_row(name, rounds):
    plain, routed = ([*map(json.loads, x)] for x in outputs((PROGRAMS | NETWORKS)[name], rounds))
    for printed in routed:
        np.testing.assert_allclose(printed["result"], plain[0]["result"], rtol=1e-4)
    times = [[printed["seconds"] for printed in way] for way in (plain, routed)]
    (middle, error), target = ratio(*times), TARGETS.get(name, LEAST)
    speed_up = against(f"{middle:.2f} ± {error:.2f}", middle >= target)
    return [name, *(f"{statistics.median(way):.2f} s" for way in times), speed_up, target]


def unrouted_row(package, rounds):
    ways = outputs(["-c", UNROUTED, package], rounds)
    plain, routed = (1e6 * np.median(np.array([x.split() for x in way], float), 0) for way in ways)
    return [package, *(f"{y - x:+.2f} µs on {x:.1f}" for x, y in zip(plain, routed, strict=True))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*PROGRAMS, *NETWORKS, "unrouted"])
    parser.add_argument("--rounds", type=int, default=9)
    options, rows, sections = parser.parse_args(), [], []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(LINWISE_WISDOM=str(Path(folder, "wisdom.json")), TF_CPP_MIN_LOG_LEVEL="3")
        for name in [name for name in options.names if name != "unrouted"]:
            rows.append(program_row(name, options.rounds))
            print(*rows[-1], sep="  ", file=sys.stderr)
        if "unrouted" in options.names:
            costs = [unrouted_row(x, options.rounds) for x in ("tensorflow", "torch", "jax")]
            sections.append(table(["Left alone", "3×3", "12×12"], costs))
    publish(
        "frameworks", table(["Program", "Plain", "linwise", "Speed-up", "Target"], rows), *sections
    )


if __name__ == "__main__":
    main()
