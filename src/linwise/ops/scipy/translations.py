"""The functions of `scipy.linalg`, each of which has its op's signature."""

import functools
from typing import Any

from linwise.core.errors import Unplanned
from linwise.ops import OPS
from linwise.ops.base import Op
from linwise.ops.scipy.base import ScipyOp
from linwise.ops.translation import Translate, Translation

# Allowed to overwrite, these leave only scraps in the operand. The others may leave their result
# there, and programs rely on it: scikit-learn's LARS never looks at what is returned.
_LEAVE_NOTHING_OF_USE = ("det", "eigh", "eigvalsh", "lstsq", "svd", "svdvals")


def _may_overwrite(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    given = dict(zip(type(op).bind.__code__.co_varnames, args, strict=False)) | kwargs
    return bool(given.get("overwrite_a") or given.get("overwrite_b"))


def _unless_rank_is_low(results: tuple[Any, ...]) -> Any:
    """Only then does the form of `lstsq`'s residues depend on values, in a way that has changed."""
    _, residues, rank, values = results
    is_low = rank < values.shape[-1]
    return NotImplemented if residues.size and (is_low.any() if rank.ndim else is_low) else results


def _translate(op: Op, /, *args: Any, **kwargs: Any) -> Translation:
    call = type(op).bind(*args, **kwargs)  # Unlike `bound`, it knows no `errors`.
    if op.name not in _LEAVE_NOTHING_OF_USE and _may_overwrite(op, args, kwargs):
        raise Unplanned("the program may expect the result in the operand that it overwrites")
    flags = call.flags
    return Translation(
        op,
        call,
        _unless_rank_is_low if op.name == "lstsq" else op.result_adapter(flags),
        functools.partial(op.reference, **flags),
        reference_is_adapted=False,
        has_free_signs=flags.get("compute_uv", False) or not flags.get("eigvals_only", True),
    )


TRANSLATIONS: dict[str, Translate] = {
    name: functools.partial(_translate, op) for name, op in OPS.items() if isinstance(op, ScipyOp)
}
