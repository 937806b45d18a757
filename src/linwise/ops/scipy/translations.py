"""The functions of `scipy.linalg`, each of which has its op's signature."""

import functools
from typing import Any

from linwise.ops import OPS
from linwise.ops.scipy.base import ScipyOp
from linwise.ops.translation import Translate, Translation


def _translate(op: ScipyOp, /, *args: Any, **kwargs: Any) -> Translation:
    return op.translation(type(op).bind(*args, **kwargs))  # Unlike `bound`, it knows no `errors`.


def translator(name: str) -> Translate | None:
    op = OPS.get(name)
    return functools.partial(_translate, op) if isinstance(op, ScipyOp) and op.is_routed else None
