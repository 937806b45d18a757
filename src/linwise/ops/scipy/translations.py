"""The functions of `scipy.linalg`, each of which has its op's signature."""

import functools
from typing import Any

from linwise.ops import OPS
from linwise.ops.base import Op
from linwise.ops.scipy.base import ScipyOp
from linwise.ops.translation import Translate, Translation


def _translate(op: Op, /, *args: Any, **kwargs: Any) -> Translation:
    call = type(op).bind(*args, **kwargs)  # Unlike `bound`, it knows no `errors`.
    flags = call.flags
    return Translation(
        op,
        call,
        op.dressing(flags),
        functools.partial(op.reference, **flags),
        reference_is_dressed=False,
        has_free_signs=flags.get("compute_uv", False) or not flags.get("eigvals_only", True),
    )


TRANSLATIONS: dict[str, Translate] = {
    name: functools.partial(_translate, op) for name, op in OPS.items() if isinstance(op, ScipyOp)
}
