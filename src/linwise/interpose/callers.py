"""Tells a program's own code from its libraries', and says who made a call.

A profile imports this before the program starts, so it imports only what Python has loaded.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_STANDARD = os.path.join(os.path.dirname(os.__file__), "")
# Any other library that is involved says more.
_UNDERNEATH = "", "numpy", "scipy", "array_api_compat", "array_api_extra"
_packages: "dict[tuple[Any, Any], str | None]" = {}


def package_of(scope: "dict[str, Any]") -> str | None:
    """For a module's globals. It is None for the program's own, and empty for Python's and ours."""
    key = name, file = scope.get("__name__"), scope.get("__file__")
    if key not in _packages:
        package, file = str(name).partition(".")[0], str(file)
        if package in ("linwise", "_linwise_hook", *sys.builtin_module_names):
            _packages[key] = ""
        elif "site-packages" in file or "dist-packages" in file:
            _packages[key] = package
        else:
            _packages[key] = "" if file.startswith(_STANDARD) else None
    return _packages[key]


def caller() -> tuple[str, int, str]:
    """The nearest file and line of the program's own, and the library that it went through."""
    frame, library = sys._getframe().f_back, ""
    while frame and (package := package_of(frame.f_globals)) is not None:
        if package and library in _UNDERNEATH:
            library = package
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno, library) if frame else ("", 0, library)


def unseen(function: "Callable[..., Any]") -> "Callable[..., Any]":
    """`warnings` passes over frames whose file is named so, and still names the caller."""
    name = "<linwise, unseen like importlib._bootstrap>"
    function.__code__ = function.__code__.replace(co_filename=name)
    return function
