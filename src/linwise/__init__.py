"""An autotuning planner for dense linear algebra.

    from linwise import planner
    x = planner.solve_triangular(A, b, lower=True)

Only the names in `__all__` are public.
"""

import importlib
from typing import TYPE_CHECKING

from linwise.core.errors import (
    LinwiseError,
    NoBackendError,
    TooLargeError,
    TriangleWarning,
    UsageError,
    WisdomError,
    WisdomMiss,
    WisdomWarning,
)

__all__ = [
    "LinwiseError",
    "NoBackendError",
    "Plan",
    "Planner",
    "TooLargeError",
    "TriangleWarning",
    "UsageError",
    "WisdomError",
    "WisdomMiss",
    "WisdomWarning",
    "install",
    "linalg",
    "planner",
    "uninstall",
]

# They are imported on first use, since `install` has a setting to make before NumPy loads.
_HOMES = {"Plan": "plan", "Planner": "planner", "install": "launching", "uninstall": "launching"}

if TYPE_CHECKING:
    from linwise import linalg
    from linwise.api.launching import install, uninstall
    from linwise.api.plan import Plan
    from linwise.api.planner import Planner

    planner: Planner
else:

    def __getattr__(name: str) -> object:
        """Makes the default planner on first use, so a bad setting cannot break the import."""
        if name in _HOMES:
            module = importlib.import_module(f"linwise.api.{_HOMES[name]}")
            return globals().setdefault(name, getattr(module, name))
        if name == "planner":
            return globals().setdefault(name, __getattr__("Planner")())
        if name == "linalg":
            return importlib.import_module("linwise.linalg")
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("linwise")
        raise AttributeError(f"module 'linwise' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
