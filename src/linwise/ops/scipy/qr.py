"""`qr`."""

import numbers
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned
from linwise.ops.base import Call, ResultAdapter
from linwise.ops.scipy.base import ScipyOp, by_columns
from linwise.tasks import qr
from linwise.tasks.base import Task

# The task's mode, and whether R has as many rows as the matrix.
_MODES: dict[str, tuple[qr.Mode, bool]] = {
    "full": ("factors", True),
    "economic": ("factors", False),
    "r": ("triangle", True),
    "raw": ("raw", False),
}


class Qr(ScipyOp):
    name = "qr"
    is_routed = True
    defaults: ClassVar = {"mode": "full", "pivoting": False, "check_finite": True}
    routed_tolerances = (("tie_epsilons", 16),)

    @staticmethod
    def bind(
        a: Any,
        overwrite_a: bool = False,
        lwork: int | None = None,
        mode: str = "full",
        pivoting: bool = False,
        check_finite: bool = True,
    ) -> Call:
        """The factors `(Q, R)` of `a = Q @ R`, with LAPACK's signs, like `scipy.linalg.qr`.

        `mode` is "full", "economic", "r" for `(R,)`, or "raw" for `((reflections, tau), R)`.
        `pivoting` adds `P`, with `a[:, P] = Q @ R`. A call with `lwork` goes to SciPy.
        """
        if not isinstance(mode, str) or mode not in (*_MODES, "qr"):
            raise ValueError(f"Mode argument should be one of {list(_MODES)}, not {mode!r}")
        if not isinstance(overwrite_a, numbers.Real | np.bool_ | None):
            raise TypeError(f"overwrite_a must be True or False, not {overwrite_a!r}")
        flags = {
            "mode": "full" if mode == "qr" else str(mode),
            "pivoting": bool(pivoting),
            "check_finite": bool(check_finite),
        }
        return Call((a,), flags if lwork in (None, -1) else flags | {"lwork": lwork})

    def task(self, call: Call) -> Task:
        if "lwork" in call.flags:
            raise Unplanned("qr with `lwork` goes to SciPy")
        flags = dict(call.flags)
        mode, full = _MODES[flags.pop("mode")]
        return qr.Qr(*call.operands, mode=mode, full=full, **flags)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        def flat(a: Any) -> Any:
            results = super(Qr, self).reference(a, **flags)
            if flags["mode"] == "raw":
                return *results[0], *results[1:]
            return results if flags["mode"] == "r" else (by_columns(results[0]), *results[1:])

        # SciPy cannot stack the raw mode's pairs.
        results = self.matrix_by_matrix(flat, operands)
        return results if len(results) > 1 else results[0]

    def result_adapter(self, call: Call, for_tensors: bool = False) -> ResultAdapter | None:
        if call.flags["mode"] == "raw":
            return lambda results: (results[:2], *results[2:])
        if call.flags["mode"] == "r" and not call.flags["pivoting"]:
            return lambda r: (r,) if len(r.shape) == 2 else r
        return None
