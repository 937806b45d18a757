"""A pytest plug-in that runs another project's tests under `linwise.install()`."""

import os

import linwise
from linwise.executor import turnstile


def pytest_configure(config):
    # Tests seldom repeat a shape, and all of their calls should reach the kernels.
    turnstile.FREE_PROBLEMS = turnstile._FREE_MISSES = 10**9
    linwise.install(any_signs=bool(os.environ.get("ANY_SIGNS")))


def pytest_terminal_summary(terminalreporter):
    stats = linwise.planner.stats()
    products = sum(s["calls"] for problem, s in stats.items() if problem.startswith("matmul"))
    calls = sum(s["calls"] for s in stats.values())
    terminalreporter.write_line(f"routed calls: {calls}, of which products: {products}")
