"""`svd` and `svdvals`."""

from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned
from linwise.ops.base import Call
from linwise.ops.scipy.base import ScipyOp, by_columns, refuse_unless_finite, without
from linwise.ops.signs import Signs
from linwise.ops.translation import Translation
from linwise.tasks import svd
from linwise.tasks.base import Task
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.phase import with_fixed_phases


class Svd(ScipyOp):
    name = "svd"
    is_routed = True
    defaults: ClassVar = {"full_matrices": True, "compute_uv": True, "check_finite": True}

    @staticmethod
    def bind(
        a: Any,
        full_matrices: bool = True,
        compute_uv: bool = True,
        overwrite_a: bool = False,
        check_finite: bool = True,
        lapack_driver: str = "gesdd",
    ) -> Call:
        """The singular value decomposition `(U, s, Vh)`, like `scipy.linalg.svd`.

        In each column of `U`, the first entry that is at least 0.37 of the largest in magnitude is
        real and positive, and `Vh` follows. Calls with another `lapack_driver` go to SciPy.
        """
        flags: dict[str, Any] = {
            "full_matrices": bool(full_matrices) or full_matrices is None or not compute_uv,
            "compute_uv": bool(compute_uv),
            "check_finite": bool(check_finite),
        }
        if not isinstance(lapack_driver, str) or lapack_driver != "gesdd":
            flags["lapack_driver"] = lapack_driver
        return Call((a,), flags)

    def translation(self, call: Call) -> Translation:
        is_iterated = call.flags.get("lapack_driver") == "gesvd"
        plain = super().translation(without(call, "lapack_driver") if is_iterated else call)
        signs = Signs("scipy", "iterate" if is_iterated else "divide", self.original(call.flags))
        return plain._replace(signs=signs) if call.flags["compute_uv"] else plain

    def task(self, call: Call) -> Task:
        (a,), flags = call.operands, call.flags
        if "lapack_driver" in flags:
            raise Unplanned("svd with `lapack_driver` goes to SciPy")
        if not flags["compute_uv"]:
            return svd.Svdvals(a, check_finite=flags["check_finite"])
        if flags["full_matrices"] and max(a.shape[-2:], default=0) ** 2 >= 2**31:
            raise Unplanned("SciPy refuses a full factor of 2**31 elements")
        return svd.Svd(a, full=flags["full_matrices"], check_finite=flags["check_finite"])

    def reference(self, *operands: Any, **flags: Any) -> Any:
        refuse_unless_finite(operands[0], flags)
        result = super().reference(*operands, **flags)
        if not flags["compute_uv"]:
            return result
        u, values, vh = result
        if values.size:
            with np.errstate(all="ignore"):
                u[...], vh[...] = with_fixed_phases(NUMPY, u, vh)
        return by_columns(u), values, by_columns(vh)


class Svdvals(ScipyOp):
    name = "svdvals"
    is_routed = True
    defaults: ClassVar = {"check_finite": True}

    @staticmethod
    def bind(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Call:
        """The singular values, descending, like `scipy.linalg.svdvals`."""
        return Call((a,), {"check_finite": bool(check_finite)})

    def task(self, call: Call) -> Task:
        return svd.Svdvals(*call.operands, **call.flags)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        refuse_unless_finite(operands[0], flags)
        return super().reference(*operands, **flags)
