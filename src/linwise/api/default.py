"""The planner behind `linwise.linalg` and `linwise.install`."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from linwise.planning.decider import Decider

_CAN_BE_MISTYPED = "LINWISE_EFFORT", "LINWISE_BACKENDS", "LINWISE_WISDOM_ONLY", "LINWISE_THREADS"


def default_decider() -> "Decider":
    """That of `linwise.planner`, which is made on first use and which a program may replace."""
    decider: Decider = sys.modules["linwise"].planner._decider
    return decider


def check_environment() -> None:
    """Raises `UsageError` now, since a routed call never will."""
    if any(map(os.environ.get, _CAN_BE_MISTYPED)):
        from linwise.planning.settings import IN_MEMORY, Settings

        Settings.resolve(IN_MEMORY)
