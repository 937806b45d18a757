"""`eigh` and `eigvalsh`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned, UsageError
from linwise.ops.base import Call, Flags
from linwise.ops.scipy.base import ScipyOp
from linwise.tasks import eigh
from linwise.tasks.base import Task
from linwise.tasks.matrices import triangle
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.phase import with_fixed_phase


class Eigh(ScipyOp):
    name = "eigh"
    is_routed, may_return_in_place = True, False
    defaults: ClassVar = {"lower": True, "eigvals_only": False, "check_finite": True}

    @staticmethod
    def bind(
        a: Any,
        b: Any = None,
        *,
        lower: bool = True,
        eigvals_only: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        type: int = 1,
        check_finite: bool = True,
        subset_by_index: Any = None,
        subset_by_value: Any = None,
        driver: str | None = None,
    ) -> Call:
        """Eigenvalues (ascending) and vectors of a Hermitian matrix, like `scipy.linalg.eigh`.

        In each eigenvector, the first entry that is at least 0.37 of the largest in magnitude is
        real and positive. Calls with `b`, a subset or a `driver` go to SciPy.
        """
        rare = {
            "type": None if b is None else type,
            "subset_by_index": subset_by_index,
            "subset_by_value": subset_by_value,
            "driver": driver,
        }
        flags = {
            "lower": bool(lower),
            "eigvals_only": bool(eigvals_only),
            "check_finite": bool(check_finite),
        }
        flags |= {name: value for name, value in rare.items() if value is not None}
        return Call((a,) if b is None else (a, b), flags)

    def has_free_signs(self, flags: Flags) -> bool:
        return not flags.get("eigvals_only", True)

    def bound(self, args: Sequence[Any], kwargs: Flags) -> Call:
        call = super().bound(args, kwargs)
        if call.errors == "nan" and "subset_by_value" in call.flags:
            raise UsageError("with subset_by_value a failed matrix has no shape to fill with NaN")
        return call

    def task(self, call: Call) -> Task:
        rare = ["b"] * len(call.operands[1:]) + [x for x in call.flags if x not in self.defaults]
        if rare:
            raise Unplanned(f"{self.name} with `{rare[0]}` goes to SciPy")
        flags = dict(call.flags)
        return (eigh.Eigvalsh if flags.pop("eigvals_only", True) else eigh.Eigh)(
            *call.operands, **flags
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        a = np.asarray(operands[0])
        if a.dtype.kind in "biufc" and a.ndim >= 2 and a.shape[-1] == a.shape[-2]:
            # LAPACK may never return from such a matrix.
            if not flags["check_finite"] and not np.isfinite(triangle(a, flags["lower"])).all():
                raise np.linalg.LinAlgError("the matrix has an entry that is not finite")
            # SciPy's default driver loses the small eigenvalues of a graded matrix.
            if flags.keys() == self.defaults.keys() and 1 < a.shape[-1] <= eigh.LARGEST_FOR_EVD:
                flags["driver"] = "evd"
        result = super().reference(*operands, **flags)
        if flags.get("eigvals_only", True):
            return result
        values, vectors = result
        if vectors.size:
            vectors[...] = with_fixed_phase(NUMPY, vectors)
        return values, vectors


class Eigvalsh(Eigh):
    name = "eigvalsh"
    defaults: ClassVar = {"lower": True, "check_finite": True}

    @staticmethod
    def bind(  # type: ignore[override]
        a: Any,
        b: Any = None,
        *,
        lower: bool = True,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        type: int = 1,
        check_finite: bool = True,
        subset_by_index: Any = None,
        subset_by_value: Any = None,
        driver: str | None = None,
    ) -> Call:
        """The eigenvalues of a Hermitian matrix, ascending, like `scipy.linalg.eigvalsh`.

        Calls with `b`, a subset or a `driver` go to SciPy.
        """
        call = Eigh.bind(
            a,
            b,
            lower=lower,
            type=type,
            check_finite=check_finite,
            subset_by_index=subset_by_index,
            subset_by_value=subset_by_value,
            driver=driver,
        )
        return call._replace(flags={k: v for k, v in call.flags.items() if k != "eigvals_only"})
