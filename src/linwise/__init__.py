"""An autotuning planner for dense linear algebra.

    from linwise import planner
    x = planner.solve_triangular(A, b, lower=True)

Only the names in `__all__` are public.
"""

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

# Everything is imported on first use. `install` has a setting to make before NumPy loads, and
# `linwise run` passes through here on its way to the program.
_HOMES = {
    "Plan": "api.plan",
    "Planner": "api.planner",
    **dict.fromkeys(("install", "uninstall"), "api.launching"),
    **dict.fromkeys(("load_ipython_extension", "unload_ipython_extension"), "cli.notebook"),
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from linwise import linalg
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

    planner: Planner
else:

    def __getattr__(name: str) -> object:
        """Makes the default planner on first use, so a bad setting cannot break the import."""
        if name == "planner":
            return globals().setdefault(name, __getattr__("Planner")())
        if name == "linalg":
            return __import__("linwise.linalg").linalg
        if name == "__version__":
            return __import__("importlib.metadata").metadata.version("linwise")
        if name in _HOMES or name in __all__:
            module = __import__(f"linwise.{_HOMES.get(name, 'core.errors')}", fromlist=[name])
            return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'linwise' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
