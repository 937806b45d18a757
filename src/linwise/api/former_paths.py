"""Import paths of release 0.1.0 that plug-ins and pickles rely on."""

import importlib
import sys

_MOVED = {
    "effort": "core.effort",
    "errors": "core.errors",
    "problem": "core.problem",
    "task": "tasks.base",
    "planning.planner": "api.planner",
}


def register() -> None:
    for former, current in _MOVED.items():
        parent, _, name = f"linwise.{former}".rpartition(".")
        module = sys.modules[f"{parent}.{name}"] = importlib.import_module(f"linwise.{current}")
        setattr(importlib.import_module(parent), name, module)
