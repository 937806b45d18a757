"""Shows TorchDynamo, which cannot look into a native callable, a Python function in its place.

Nothing here imports PyTorch until it is compiling, so the two may be imported in any order.
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any

from linwise.core import native
from linwise.tensors.callees import Callee, callees

_numbers = itertools.count()


def is_dynamo_tracing() -> bool:
    if "torch._dynamo" not in sys.modules:
        return False
    return bool(sys.modules["torch"].compiler.is_dynamo_compiling())


def traceable_for(callee: Callee) -> Callable[..., Any]:
    callees[token := str(next(_numbers))] = callee  # Dynamo would take a number for a variable.

    def traceable(*args: Any, **kwargs: Any) -> Any:
        from linwise.tensors.dynamo import call

        return call(token, args, kwargs)

    return traceable


def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:  # noqa: N807
    return (self._traced if is_dynamo_tracing() else self)(*args, **kwargs)


def make_traceable(function: Any, traced: Callable[..., Any]) -> None:
    """Dynamo follows the `__call__` that a class shows, which Python itself never looks at here."""
    function._traced = traced
    # Otherwise AutoGraph would convert `__call__` and recurse for ever.
    function.autograph_info__ = None
    if not native.load_failure and vars(type(function)).get("__call__") is not __call__:
        native.extension.show_call_as(type(function), __call__)
