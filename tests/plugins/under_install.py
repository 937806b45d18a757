"""A pytest plug-in that runs another project's tests under `linwise.install()`."""

import os

import linwise


def pytest_configure(config):
    linwise.install(any_signs=bool(os.environ.get("ANY_SIGNS")))


def pytest_terminal_summary(terminalreporter):
    stats = linwise.planner.stats()
    products = sum(s["calls"] for problem, s in stats.items() if problem.startswith("matmul"))
    calls = sum(s["calls"] for s in stats.values())
    terminalreporter.write_line(f"routed calls: {calls}, of which products: {products}")
