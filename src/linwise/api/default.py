"""The planner behind `linwise.linalg` and `linwise.install`."""

import sys

from linwise.planning.decider import Decider


def default_decider() -> Decider:
    """That of `linwise.planner`, which is made on first use and which a program may replace."""
    decider: Decider = sys.modules["linwise"].planner._decider
    return decider
