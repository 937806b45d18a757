"""Gives planners a method for each registered op. routines.pyi spells them out for editors."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from linwise.ops import OPS
from linwise.ops.base import Op
from linwise.tensors import compiling

_ERRORS = inspect.Parameter(
    "errors", inspect.Parameter.KEYWORD_ONLY, default="raise", annotation=str
)
_ERRORS_DOC = (
    'With `errors="nan"`, a matrix that fails or is not finite gives NaN, the others of its stack\n'
    "give their answers, and nothing warns."
)


def _documented(function: Callable[..., Any], op: Op) -> Callable[..., Any]:
    """`help` and `inspect` then show the op's own name, signature and docstring."""
    bind = type(op).bind
    signature = inspect.signature(bind).replace(return_annotation=inspect.Signature.empty)
    doc = bind.__doc__
    if op.can_fail:
        signature = signature.replace(parameters=[*signature.parameters.values(), _ERRORS])
        doc = f"{inspect.cleandoc(doc or '')}\n\n{_ERRORS_DOC}"
    vars(function).update(
        __name__=op.name,
        __qualname__=f"Planner.{op.name}",
        __module__="linwise",
        __doc__=doc,
        __signature__=signature,
    )
    return function


def name_of_routine(function: object) -> str | None:
    owner, _, name = getattr(function, "__qualname__", "").partition(".")
    return name if owner == "Planner" and name in OPS else None


class _Routine:
    """On first use it puts the executor's native callable in the planner's own attributes."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, planner: Any, owner: type) -> Callable[..., Any]:
        name = self._name
        if planner is None:
            return _documented(
                lambda self, *args, **kw: getattr(self, name)(*args, **kw), OPS[name]
            )
        if compiling.is_dynamo_tracing():
            return functools.partial(planner._context.traceable, name)
        function = _documented(planner._function_for(OPS[name]), OPS[name])
        vars(function)["__reduce_ex__"] = lambda protocol: (getattr, (planner, name))
        kept: Callable[..., Any] = vars(planner).setdefault(name, function)
        return kept


class Routines:
    pass


for _name in OPS:
    setattr(Routines, _name, _Routine(_name))
