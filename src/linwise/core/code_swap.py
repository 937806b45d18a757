"""Changes what a Python function does, and not which object it is.

Whoever holds it already is then routed too: a module that imported it by name, a table of
`__array_function__` handlers, numba's registry, a pickle.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

# `warnings` passes over frames whose file is named like this, so a warning still names the caller.
_FILE_NAME = "<linwise, unseen like importlib._bootstrap>"
_PLACEHOLDER = "replacement"

_originals: dict[FunctionType, FunctionType] = {}


def copy_of(
    function: FunctionType,
    scope: dict[str, Any] | None = None,
    cells: tuple[CellType, ...] | None = None,
) -> FunctionType:
    """With other globals, or another closure, if they are given."""
    scope, cells = scope or function.__globals__, cells or function.__closure__
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__, copy.__doc__ = function.__kwdefaults__, function.__doc__
    vars(copy).update(vars(function))
    return copy


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it uses, in its inner functions too."""
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from names_in(inner)


def original_of(function: FunctionType) -> FunctionType:
    return _originals.get(function, function)


@functools.cache
def _forwarding_code(free_variables: int) -> CodeType:
    """New code must have as many free variables as the function's closure has cells."""
    names = ", ".join(f"_{i}" for i in range(free_variables))
    source = f"""def enclosing({names}):
        def routed(*args, **kwargs):
            if False: [{names}]
            replacement = {_PLACEHOLDER!r}
            return replacement(*args, **kwargs)"""
    code = compile(source, _FILE_NAME, "exec")
    while inner := [constant for constant in code.co_consts if isinstance(constant, CodeType)]:
        code = inner[0]
    return code


def swap(
    function: FunctionType, replace: Callable[[FunctionType], Callable[..., Any] | None]
) -> None:
    """`replace` is given a function that does what this one did at first. It may return None."""
    original = _originals.get(function) or copy_of(function)
    if (replacement := replace(original)) is None:
        return
    _originals[function], code = original, _forwarding_code(len(function.__closure__ or ()))
    constants = tuple(replacement if x == _PLACEHOLDER else x for x in code.co_consts)
    if "__wrapped__" not in vars(function):  # For `inspect`.
        vars(function).update(__wrapped__=original, __signature__=inspect.signature(original))
    function.__code__ = code.replace(co_consts=constants, co_name=function.__name__)


def restore_all() -> None:
    for function, original in list(_originals.items()):
        function.__code__ = original.__code__
        if vars(function).get("__wrapped__") is original:
            del vars(function)["__wrapped__"], vars(function)["__signature__"]
        del _originals[function]
