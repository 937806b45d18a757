"""Shows TorchDynamo, which cannot look into a native callable, a Python function in its place.

Nothing here imports PyTorch until it is compiling, so the two may be imported in any order.
"""

import itertools
import sys
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from linwise.core import native


class Callee(Protocol):
    def miss(self, /, *args: Any, **kwargs: Any) -> Any: ...


# A compiled graph can hold a string, but no object. It would take a number for a variable.
callees: "weakref.WeakValueDictionary[str, Callee]" = weakref.WeakValueDictionary()
_numbers = itertools.count()


def is_dynamo_tracing() -> bool:
    if "torch._dynamo" not in sys.modules:
        return False
    return bool(sys.modules["torch"].compiler.is_dynamo_compiling())


def stand_in_for(callee: Callee) -> Callable[..., Any]:
    callees[token := str(next(_numbers))] = callee

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        from linwise.executor.dynamo import call

        return call(token, args, kwargs)

    return stand_in


def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:  # noqa: N807
    return (self._traced if is_dynamo_tracing() else self)(*args, **kwargs)


def make_traceable(function: Any, traced: Callable[..., Any]) -> None:
    """Dynamo follows the `__call__` that a class shows, which Python itself never looks at here."""
    function._traced = traced
    function.autograph_info__ = None  # Or TensorFlow would convert `__call__`, and never get out.
    if not native.load_failure and vars(type(function)).get("__call__") is not __call__:
        native.extension.show_call_as(type(function), __call__)
