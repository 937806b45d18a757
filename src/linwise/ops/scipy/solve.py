"""`solve` and `inv`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import DType
from linwise.ops.base import Call, Flags, lapack_dtype
from linwise.ops.scipy.base import ScipyOp
from linwise.tasks import solve
from linwise.tasks.base import Assume, Task
from linwise.tasks.blocks import common_stack

_ASSUMPTIONS = {
    None: Assume.NOTHING,
    "gen": Assume.GENERAL,
    "pos": Assume.POSITIVE,
    "sym": Assume.SYMMETRIC,
    "her": Assume.HERMITIAN,
}
_LONG_NAMES = {"general": "gen", "positive definite": "pos", "symmetric": "sym", "hermitian": "her"}


def _structure_flags(assume_a: Any, lower: Any, check_finite: Any) -> dict[str, Any]:
    assume_a = _LONG_NAMES.get(assume_a, assume_a)
    lower = bool(lower) and assume_a not in (None, "gen")
    return {"assume_a": assume_a, "lower": lower, "check_finite": bool(check_finite)}


def _structure_options(flags: Flags) -> dict[str, Any]:
    if (assume := _ASSUMPTIONS.get(flags["assume_a"])) is None:
        raise Unplanned(f"assume_a={flags['assume_a']!r} goes to SciPy")
    return {"assume": assume, "lower": flags["lower"], "check_finite": flags["check_finite"]}


class Solve(ScipyOp):
    name = "solve"
    is_routed = True
    defaults: ClassVar = {
        "lower": False,
        "check_finite": True,
        "assume_a": None,
        "transposed": False,
    }

    @staticmethod
    def bind(
        a: Any,
        b: Any,
        lower: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        assume_a: str | None = None,
        transposed: bool = False,
    ) -> Call:
        """Solve `a x = b` for a square `a`, like `scipy.linalg.solve`.

        `assume_a` may name the structure: "gen", "pos", "sym" or "her", the last three read from
        the triangle that `lower` selects; SciPy's other values go to SciPy. Raises `LinAlgError`
        if `a` is singular and gives a `LinAlgWarning` if it is ill conditioned.
        """
        flags = _structure_flags(assume_a, lower, check_finite)
        return Call((a, b), flags | {"transposed": bool(transposed)})

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        common = np.result_type(*given)
        return [lapack_dtype(common) if common.kind in "fc" else np.dtype(np.float64)] * 2

    def task(self, call: Call) -> Task:
        options, transposed = _structure_options(call.flags), call.flags["transposed"]
        # A symmetric matrix is given by one triangle, and transposing it changes nothing.
        is_general = options["assume"] <= Assume.GENERAL
        task = solve.Solve(*call.operands, **options, transpose=transposed and is_general)
        if transposed and task.dtype.kind == "c":
            raise Unplanned("SciPy refuses transposed=True for complex matrices")
        return task

    def reference(self, *operands: Any, **flags: Any) -> Any:
        a, b = operands
        # SciPy takes a lone 1 by 1 matrix for a scalar, and then trips over a stack of b.
        if type(a) is np.ndarray and a.shape[-2:] == (1, 1) and np.ndim(b) > 2:
            a = np.broadcast_to(a, (*common_stack(a.shape[:-2], np.shape(b)[:-2]), 1, 1))
        return super().reference(a, b, **flags)


class Inv(ScipyOp):
    name = "inv"
    is_routed = True
    defaults: ClassVar = {"check_finite": True, "assume_a": None, "lower": False}

    @staticmethod
    def bind(
        a: Any,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        assume_a: str | None = None,
        lower: bool = False,
    ) -> Call:
        """The inverse of a square matrix, like `scipy.linalg.inv`.

        `assume_a` and `lower` are as in `solve`. Raises `LinAlgError` if `a` is singular and gives
        a `LinAlgWarning` if it is ill conditioned.
        """
        return Call((a,), _structure_flags(assume_a, lower, check_finite))

    def task(self, call: Call) -> Task:
        return solve.Inv(*call.operands, **_structure_options(call.flags))

    def reference(self, *operands: Any, **flags: Any) -> Any:
        # SciPy works in place on a matrix it had to convert, and can then crash.
        if isinstance(a := operands[0], np.ndarray) and a.dtype.kind in "biufc":
            a = a.astype(lapack_dtype(a.dtype), copy=False, subok=True)
        return super().reference(a, **flags)
