"""A pytest plug-in that gives SciPy's test modules the planner's functions.

scipy.linalg itself is restored before they run, because the ops' references call it.
"""

import types
from unittest import mock

import pytest
import scipy.linalg

from linwise import Planner
from linwise.ops import OPS

planner = Planner(wisdom=":memory:", effort="estimate")
ours = {name: getattr(planner, name) for name in OPS if hasattr(scipy.linalg, name)}


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A module's imports and its lists of parameters then both pick up the planner's functions."""
    with mock.patch.multiple(scipy.linalg, **ours):
        report = yield
    module = getattr(collector, "module", None)
    if getattr(module, "linalg", None) is scipy.linalg:
        module.linalg = types.SimpleNamespace(**vars(scipy.linalg) | ours)
    return report


def pytest_terminal_summary(terminalreporter):
    calls = sum(row["calls"] for row in planner.stats().values())
    terminalreporter.write_line(f"planned calls: {calls}")
