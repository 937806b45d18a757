"""A pytest plug-in that gives SciPy's test modules the planner's functions.

scipy.linalg itself is left alone, because the ops' references call it.
"""

import types

import scipy.linalg

from linwise import Planner
from linwise.ops import OPS

planner = Planner(wisdom=":memory:", effort="estimate")
ours = {name: getattr(planner, name) for name in OPS if hasattr(scipy.linalg, name)}


def pytest_pycollect_makeitem(collector):
    """Runs before a module's tests are parametrised, some of them over these functions."""
    names = vars(collector.module)
    names.update({n: f for n, f in ours.items() if names.get(n) is getattr(scipy.linalg, n)})
    if names.get("linalg") is scipy.linalg:
        names["linalg"] = types.SimpleNamespace(**vars(scipy.linalg) | ours)


def pytest_terminal_summary(terminalreporter):
    calls = sum(row["calls"] for row in planner.stats().values())
    terminalreporter.write_line(f"planned calls: {calls}")
