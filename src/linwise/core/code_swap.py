"""Changes what a Python function does, and not which object it is.

Whoever holds it already is then routed too: a module that imported it by name, a table of
`__array_function__` handlers, numba's registry, a pickle. Its source, and the frames that a
traceback or a warning names, stay as they were.
"""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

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


def implementation_of(function: Any) -> FunctionType:
    """Of one of NumPy's: what runs once `__array_function__` has had its say."""
    implementation: FunctionType = getattr(function, "_implementation", function)
    return implementation


def original_of(function: FunctionType) -> FunctionType:
    return _originals.get(function, function)


def swap(
    function: FunctionType, replace: Callable[[FunctionType], Callable[..., Any] | None]
) -> None:
    """`replace` is given a function that does what this one did at first. It may return None."""
    original = _originals.get(function) or copy_of(function)
    if (replacement := replace(original)) is not None:
        _originals[function] = original
        _redirect(function, replacement)


def restore_all() -> None:
    for function in list(_originals):
        _redirect(function, None)
        del _originals[function]


if sys.version_info >= (3, 12):

    def _redirect(function: FunctionType, replacement: Callable[..., Any] | None) -> None:
        importlib.import_module("linwise._native").redirect(function, replacement)

else:
    # Python 3.11 ignores a function's vectorcall slot, so the function is given other code.

    def _redirect(function: FunctionType, replacement: Callable[..., Any] | None) -> None:
        original = _originals[function]
        # A global, since tools that read code, such as torch.compile, know only plain constants.
        code, name = original.__code__, f"_linwise_{id(function):x}"
        if replacement is None:
            # The global stays, for a thread that is just entering the other code.
            function.__code__, function.__globals__[name] = code, original
            if vars(function).get("__wrapped__") is original:
                del vars(function)["__wrapped__"], vars(function)["__signature__"]
            return
        if "__wrapped__" not in vars(function):  # For `inspect`.
            vars(function).update(__wrapped__=original, __signature__=inspect.signature(original))
        forward = _forwarding_code(len(code.co_freevars))
        function.__globals__[name] = replacement
        function.__code__ = forward.replace(
            co_names=(name,),
            co_name=code.co_name,
            co_qualname=code.co_qualname,
            co_filename=code.co_filename,
            co_firstlineno=code.co_firstlineno,
        )

    @functools.cache
    def _forwarding_code(free_variables: int) -> CodeType:
        """New code must have as many free variables as the function's closure has cells.

        Tracebacks, warnings and `sys._getframe` pass over a frame that has not reached its first
        RESUME. So that instruction is moved behind the call, to the places of `del`.
        """
        from opcode import opmap

        names = ", ".join(f"_{i}" for i in range(free_variables))
        source = f"""def enclosing({names}):
            def forward(*args, **kwargs):
                if False: [{names}]
                try: return replacement(*args, **kwargs)
                finally: del args"""
        code = compile(source, "", "exec")
        while inner := [constant for constant in code.co_consts if isinstance(constant, CodeType)]:
            code = inner[0]
        moves = {opmap["RESUME"]: opmap["NOP"], opmap["DELETE_FAST"]: opmap["RESUME"]}
        words = bytearray(code.co_code)
        words[::2] = steps = bytes(moves.get(step, step) for step in words[::2])
        # In the format of CPython's Objects/locations.md: all are on the first line. The handler's
        # first step has none, since a tracer must not be told of a line before it is of the call.
        lines = b"".join(b"\xf8" if step == opmap["PUSH_EXC_INFO"] else b"\xe8\0" for step in steps)
        return code.replace(co_code=bytes(words), co_linetable=lines)
