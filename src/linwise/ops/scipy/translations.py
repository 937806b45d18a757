"""The functions of `scipy.linalg`, each of which has its op's signature."""

import functools
from typing import Any

from linwise.core.errors import Unplanned
from linwise.ops import OPS
from linwise.ops.base import Op
from linwise.ops.scipy.base import ScipyOp
from linwise.ops.translation import Translate, Translation


def _may_overwrite(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    given = dict(zip(type(op).bind.__code__.co_varnames, args, strict=False)) | kwargs
    return bool(given.get("overwrite_a") or given.get("overwrite_b"))


def _translate(op: ScipyOp, /, *args: Any, **kwargs: Any) -> Translation:
    call = type(op).bind(*args, **kwargs)  # Unlike `bound`, it knows no `errors`.
    if op.may_return_in_place and _may_overwrite(op, args, kwargs):
        raise Unplanned("the program may expect the result in the operand that it overwrites")
    flags = call.flags
    return Translation(
        op,
        call,
        op.routed_adapter(flags),
        functools.partial(op.reference, **flags),
        reference_is_adapted=False,
        has_free_signs=op.has_free_signs(flags),
    )


def translator(name: str) -> Translate | None:
    op = OPS.get(name)
    return functools.partial(_translate, op) if isinstance(op, ScipyOp) and op.is_routed else None
