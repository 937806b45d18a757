"""What SciPy's signatures have in common."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from linwise.core.references import scipy_linalg
from linwise.ops.base import Call, Flags, Op
from linwise.ops.members import Members
from linwise.ops.translation import Translation
from linwise.tasks.base import Runner
from linwise.tasks.matrices import plainly_stored

_TRANS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


class ScipyOp(Op):
    """One that `is_routed` also serves calls of SciPy's function."""

    is_routed: ClassVar[bool] = False

    def translation(self, call: Call) -> Translation:
        """An op whose results have free signs must say which they are."""
        adapter, reference = self.result_adapter(call), partial(self.reference, **call.flags)
        return Translation(self, call, adapter, reference, reference_is_adapted=False)

    def original(self, flags: Flags) -> Runner:
        """SciPy's function as it is, but with a tuple for several results."""

        def original(*operands: Any) -> Any:
            result = ScipyOp.reference(self, *operands, **flags)
            return tuple(result) if isinstance(result, list) else result

        return original

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return scipy_linalg(self.name)(*map(plainly_stored, operands), **flags)

    def matrix_by_matrix(
        self, function: Callable[..., tuple[Any, ...]], operands: Sequence[Any]
    ) -> tuple[Any, ...]:
        """For results that SciPy's own loop over a stack cannot put together."""
        if all(np.ndim(operand) <= 2 for operand in operands):
            return function(*operands)
        arrays = [np.asarray(operand) for operand in operands]
        members = Members(arrays, self.core_axes(arrays))
        if not members.count:
            raise ValueError("zero-size batches are not supported")
        each = [function(*members.at(where)) for where in np.ndindex(members.stack)]
        return tuple(
            None if part[0] is None else np.stack(part).reshape(members.stack + np.shape(part[0]))
            for part in zip(*each, strict=True)
        )


def without(call: Call, *names: str) -> Call:
    return call._replace(flags={k: v for k, v in call.flags.items() if k not in names})


def by_columns(a: Any) -> Any:
    """The memory order that our ops promise, which SciPy's results had until 1.18."""
    return np.ascontiguousarray(a.mT).mT


def with_shape(a: Any) -> Any:
    """SciPy 1.18 reads an operand's `shape` before it has made an array of it."""
    return a if hasattr(a, "shape") else np.asarray(a)


def refuse_unless_finite(a: Any, flags: Flags) -> None:
    """LAPACK's iterations may never return from such a matrix, checked or not."""
    if flags["check_finite"] or (a := np.asarray(a)).dtype.kind not in "fc":
        return
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError(
            "the matrix is not finite: it has a NaN entry or an infinite one"
        )


def trans_code(trans: Any) -> int:
    if not isinstance(trans, str | int | np.integer | np.bool_) or trans not in _TRANS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANS[trans]


def trans_options(code: int) -> dict[str, bool]:
    return {"transpose": code > 0, "conjugate": code == 2}
