"""An autotuning planner for dense linear algebra.

    from linwise import planner
    x = planner.solve_triangular(A, b, lower=True)

Only the names in `__all__` are public.
"""

import importlib
from typing import TYPE_CHECKING

from linwise.api import former_paths
from linwise.api.launching import install, uninstall
from linwise.api.plan import Plan
from linwise.api.planner import Planner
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

planner: Planner

former_paths.register()

if TYPE_CHECKING:
    from linwise import linalg
else:

    def __getattr__(name: str) -> object:
        """Makes the default planner on first use, so a bad setting cannot break the import."""
        if name == "planner":
            return globals().setdefault(name, Planner())
        if name == "linalg":
            return importlib.import_module("linwise.linalg")
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("linwise")
        raise AttributeError(f"module 'linwise' has no attribute {name!r}")
