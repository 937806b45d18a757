"""Hears a library function's warnings before the program does.

`warnings.catch_warnings` would change the filters of every thread. Here a copy of the function runs
with copies of its globals and helpers, in which `warn` is ours. The library itself is not touched.
"""

import builtins
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeAlias

from linwise.core import code_swap

Captured: TypeAlias = list[tuple[str, type[Warning]]]

_captured: ContextVar[Captured | None] = ContextVar("captured", default=None)


# Helpers in these modules are copied too, like those in the function's own.
_HELPERS = "scipy.linalg.", "scipy._lib._util", "scipy._lib.deprecation"


def _warn(
    message: str, category: type[Warning] = UserWarning, stacklevel: int = 1, **options: Any
) -> None:
    if (captured := _captured.get()) is None:
        warnings.warn(message, category, stacklevel=stacklevel + 1, **options)
    else:
        captured.append((message, category))


_WARNINGS = SimpleNamespace(**vars(warnings) | {"warn": _warn})


def _import(name: str, *details: Any, **named: Any) -> Any:
    return _WARNINGS if name == "warnings" else builtins.__import__(name, *details, **named)


def capture(captured: Captured, function: Callable[..., Any], *arguments: Any) -> Any:
    token = _captured.set(captured)
    try:
        return function(*arguments)
    finally:
        _captured.reset(token)


def copy_of(function: FunctionType) -> FunctionType:
    copies: dict[FunctionType, FunctionType] = {}

    def copied(old: FunctionType) -> FunctionType:
        if (old := code_swap.original_of(old)) not in copies:
            names, scope = set(code_swap.names_in(old.__code__)), dict(old.__globals__)
            if "warnings" in names:  # It may import that as it runs.
                scope["__builtins__"] = vars(builtins) | {"__import__": _import}
            cells = tuple(CellType() for _ in old.__closure__ or ())
            copies[old] = code_swap.copy_of(old, scope, cells)
            # A decorator's wrapper holds the function in its closure.
            for cell, theirs in zip(cells, old.__closure__ or (), strict=True):
                value = theirs.cell_contents
                cell.cell_contents = copied(value) if type(value) is FunctionType else value
            scope |= replacements(scope, names)
        return copies[old]

    def replacements(scope: dict[str, Any], names: set[str]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name in names & scope.keys():
            if (value := scope[name]) is warnings.warn:
                found[name] = _warn
            elif value is warnings:
                found[name] = _WARNINGS
            elif type(value) is FunctionType:
                if value.__globals__ is function.__globals__ or _has_helpers(value.__globals__):
                    found[name] = copied(value)
            elif type(value) is ModuleType and _has_helpers(vars(value)):
                inner = replacements(vars(value), names - {name})
                found[name] = SimpleNamespace(**vars(value) | inner)
        return found

    return copied(function)


def _has_helpers(scope: dict[str, Any]) -> bool:
    return str(scope.get("__name__")).startswith(_HELPERS)
