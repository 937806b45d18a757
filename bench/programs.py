"""The programs in scripts/ under `linwise run`: python bench/programs.py [NAME...]

Times are of the whole process, imports included. Wisdom is recorded from a run of the program and
tuned by `linwise tune` among the light backends.
"""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import against, medians, publish, run_python, table

TARGETS = {
    "mcmc": 1.8,
    "kalman": 1.8,
    "gaussian_mixture": 3,
    "bayesian_optimisation": 1.5,
    "gaussian_process": 1,
    "mixed_model": 1,
}
TUNING_SECONDS = 60


def measure(name, target, folder):
    script = Path(__file__).with_name("scripts") / f"{name}.py"
    workload, stored, empty = (folder / f"{name}.{x}" for x in ("txt", "json", "empty.json"))
    expected = np.array(run_python(script)[1].split(), float)
    run_python("-m", "linwise", "run", "--profile", "--workload", workload, script)
    tune = ["--workload", workload, "--backends", "cpp,scipy,numpy", "--time-limit", TUNING_SECONDS]
    run_python("-m", "linwise", "tune", *tune, "--wisdom", stored)

    def timed(*launcher, **environment):
        empty.unlink(missing_ok=True)
        seconds, output = run_python(*launcher, script, **environment)
        np.testing.assert_allclose(np.array(output.split(), float), expected, rtol=1e-7)
        return seconds

    routed = functools.partial(timed, "-m", "linwise", "run")
    trials = {
        "plain": timed,
        "one thread": functools.partial(timed, OPENBLAS_NUM_THREADS=1),
        "stored": functools.partial(routed, LINWISE_WISDOM=stored),
        "empty": functools.partial(routed, LINWISE_WISDOM=empty),
    }
    plain, one_thread, tuned, untuned = medians(trials, 5).values()
    return [
        name,
        *(f"{seconds:.2f} s" for seconds in (plain, one_thread, tuned)),
        f"{plain / tuned:.2f}",
        against(target, plain / tuned >= target),
        against(f"{untuned:.2f} s", untuned <= 1.1 * plain + 0.3),
    ]


def main():
    headers = ["Program", "Plain", "One BLAS thread", "With wisdom", "Speed-up", "Target"]
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(name, TARGETS[name], Path(folder)) for name in sys.argv[1:] or TARGETS]
    publish("programs", table([*headers, "From empty wisdom"], rows))


if __name__ == "__main__":
    main()
