"""Medians of interleaved timings, with idle threads left to settle in between."""

import functools
import os
import random
import statistics
import subprocess
import sys
import time
import timeit
from pathlib import Path

from threadpoolctl import threadpool_info

RESULTS = Path(__file__).with_name("results")
SETTLE = 0.15
_GLANCE = 0.012  # The kernel adds up other threads' time at its ticks, 10 ms apart at most.


def wait_for_quiet():
    """A pool's workers spin after a call, OpenBLAS's for 0.1 s, and slow whoever runs next."""
    end = time.perf_counter() + SETTLE
    while time.perf_counter() < end:
        used = time.process_time()
        time.sleep(_GLANCE)
        if time.process_time() - used < _GLANCE / 10:
            return


def keep_calling(call, seconds):
    wait_for_quiet()
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        call()


def burst(call, duration=0.03, settles=True):
    """The median of one short run of calls."""
    if settles:
        wait_for_quiet()
    first = timeit.timeit(call, number=1)
    if first > duration:
        return first
    warm = timeit.timeit(call, number=1)
    number = int(duration / 15 / warm) + 1
    repeat = max(3, min(15, int(duration / (warm * number))))
    return statistics.median(timeit.repeat(call, number=number, repeat=repeat)) / number


def race(calls, rounds=5, **options):
    bursts = {name: functools.partial(burst, call, **options) for name, call in calls.items()}
    return medians(bursts, rounds)


def close_race(calls):
    """For calls that leave no threads spinning: many short turns cancel the machine's drift."""
    wait_for_quiet()
    slowest = max(timeit.timeit(call, number=1) for call in calls.values())
    return race(calls, rounds=31 if slowest < 5e-3 else 7, duration=4e-3, settles=False)


def race_the_fastest(ours, peers, case, rounds=7):
    """Our seconds, the fastest peer and its seconds. A first look at each picks two to race."""
    first_look = {}
    for name, call in peers.items():
        try:
            call()
            first_look[name] = burst(call, 0.01)
        except Exception as error:
            print(f"  {name} cannot run {case}: {type(error).__name__}")
    best = min(first_look.values())
    close = [n for n in sorted(first_look, key=first_look.get)[:2] if first_look[n] < 1.5 * best]
    calls = {"ours": ours} | {name: peers[name] for name in close}
    times = close_race(calls) if best < 5e-6 else race(calls, rounds)
    seconds = times.pop("ours")
    peer = min(times, key=times.get)
    return seconds, peer, times[peer]


def table(headers, rows):
    """Markdown, ready for docs/."""
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def run_python(*arguments, **environment):
    """The wall time and the output of a new process."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def medians(trials, rounds):
    """Each trial's median outcome. The order varies, so that none always follows the same one."""
    outcomes, order = {name: [] for name in trials}, random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(trials), len(trials)):
            outcomes[name].append(trials[name]())
    return {name: statistics.median(values) for name, values in outcomes.items()}


def against(target, is_met):
    return f"{target}" + ("" if is_met else " **missed**")


def blas_kernels():
    """OpenBLAS picks its kernels by processor, and `OPENBLAS_CORETYPE` overrides it."""
    pools = [pool for pool in threadpool_info() if "architecture" in pool]
    return ", ".join(sorted({f"OpenBLAS {p['version']} {p['architecture']}" for p in pools}))


def publish(name, *sections):
    """Prints a benchmark's report and keeps it in bench/results/."""
    RESULTS.mkdir(exist_ok=True)
    text = "\n\n".join([*sections, f"BLAS kernels: {blas_kernels()}."]) + "\n"
    (RESULTS / f"{name}.md").write_text(text)
    print(f"\n{text}")
