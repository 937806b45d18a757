"""An autotuning planner for dense linear algebra.

    from linwise import planner
    x = planner.solve_triangular(A, b, lower=True)

Only the names in `__all__` are public.
"""

from typing import TYPE_CHECKING

from linwise.api import former_paths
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
    "planner",
]

planner: Planner

former_paths.register()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Planner:
        """Makes the default planner on first use, so a bad setting cannot break the import."""
        if name == "planner":
            return globals().setdefault(name, Planner())
        raise AttributeError(f"module 'linwise' has no attribute {name!r}")
