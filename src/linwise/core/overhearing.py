"""Hears a library function's warnings before the program does.

`warnings.catch_warnings` would change the filters of every thread. Here a copy of the function runs
with a copy of its module's globals, in which `warn` is ours. The library itself is not touched.
"""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeAlias

from linwise.core import rewiring

Heard: TypeAlias = list[tuple[str, type[Warning]]]

_heard: ContextVar[Heard | None] = ContextVar("heard", default=None)


def _warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    if (heard := _heard.get()) is None:
        warnings.warn(message, category, stacklevel=stacklevel + 1)
    else:
        heard.append((message, category))


def listening(heard: Heard, function: Callable[..., Any], *arguments: Any) -> Any:
    token = _heard.set(heard)
    try:
        return function(*arguments)
    finally:
        _heard.reset(token)


def copy_of(function: FunctionType, module: ModuleType) -> FunctionType:
    stand_in = SimpleNamespace(**vars(warnings) | {"warn": _warn})
    scope = vars(module) | {"warn": _warn, "warnings": stand_in}

    def rebound(old: FunctionType) -> FunctionType:
        old = rewiring.original_of(old)
        # A decorator's wrapper holds the module's own function in its closure.
        inner = getattr(old, "__wrapped__", None)
        cells = [
            CellType(rebound(inner)) if inner and cell.cell_contents is inner else cell
            for cell in old.__closure__ or ()
        ]
        home = scope if old.__globals__ is vars(module) else old.__globals__
        return rewiring.copy_of(old, home, tuple(cells))

    helpers = {name: value for name, value in scope.items() if type(value) is FunctionType}
    scope |= {name: rebound(f) for name, f in helpers.items() if f.__globals__ is vars(module)}
    return rebound(function)
