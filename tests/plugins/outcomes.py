"""A pytest plug-in that writes each test's outcome, and the count of routed calls, to $OUTCOMES."""

import json
import os
import sys
from pathlib import Path

outcomes = {}


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        is_expected = report.skipped and hasattr(report, "wasxfail")
        outcomes[report.nodeid] = "failed as expected" if is_expected else report.outcome


def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = report.outcome


def pytest_sessionfinish(exitstatus):
    if exitstatus != 2:  # It was not interrupted.
        stats = sys.modules["linwise"].planner.stats() if "LINWISE_RUN" in os.environ else {}
        found = {"tests": outcomes, "routed": sum(x["calls"] for x in stats.values())}
        Path(os.environ["OUTCOMES"]).write_text(json.dumps(found))
