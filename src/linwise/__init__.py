"""An autotuning planner for dense linear algebra.

    from linwise import planner
    x = planner.solve_triangular(A, b, lower=True)

Only the names in `__all__` are public.
"""

from typing import TYPE_CHECKING

from linwise.errors import (
    LinwiseError,
    NoBackendError,
    TooLargeError,
    TriangleWarning,
    UsageError,
    WisdomError,
    WisdomMiss,
    WisdomWarning,
)
from linwise.planning.plan import Plan
from linwise.planning.planner import Planner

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

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Planner:
        """Makes the default planner on first use, so a bad setting cannot break the import."""
        if name == "planner":
            return globals().setdefault(name, Planner())
        raise AttributeError(f"module 'linwise' has no attribute {name!r}")
