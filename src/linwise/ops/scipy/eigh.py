"""`eigh` and `eigvalsh`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned, UsageError
from linwise.ops.base import Call, Flags
from linwise.ops.scipy.base import ScipyOp, without
from linwise.ops.signs import Signs, Steps
from linwise.ops.translation import Translation
from linwise.tasks import eigh
from linwise.tasks.base import Task
from linwise.tasks.matrices import triangle
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.phase import with_fixed_phase

# By the number of matrices: each driver's signs for the whole spectrum, the default first. Rounding
# picks those of "evr", but it most often makes the largest entry positive.
_DRIVERS: dict[int, dict[str, Steps]] = {
    1: {"evr": "largest", "evd": "divide", "ev": "iterate", "evx": "iterate"},
    2: {"gvd": "divide", "gv": "iterate", "gvx": "iterate"},
}
_WHOLE_ONLY = ("ev", "evd", "gv", "gvd")
_SUBSETS = ("subset_by_index", "subset_by_value")


class Eigh(ScipyOp):
    name = "eigh"
    is_routed = True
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
        real and positive. Calls with a subset, a `driver` or a `type` other than 1 go to SciPy.
        """
        rare = {
            "type": None if b is None or type == 1 else type,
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

    def translation(self, call: Call) -> Translation:
        flags, drivers = call.flags, _DRIVERS[len(call.operands)]
        subsets = [name for name in _SUBSETS if name in flags]
        driver = flags.get("driver", next(iter(drivers)))
        if driver not in drivers or subsets[1:] or (subsets and flags.get("driver") in _WHOLE_ONLY):
            raise Unplanned("SciPy refuses its driver or its subset")
        whole = super().translation(without(call, "driver", *subsets))
        signs = Signs("scipy", "largest" if subsets else drivers[driver], self.original(flags))
        if driver == "evr" and not subsets and np.shape(call.operands[0])[-1:] == (2,):
            # It has the QL iteration's closed form, but applies that to a diagonal matrix too.
            signs = signs._replace(steps="iterate", is_tied=lambda pair: not pair[1].all())
        if not flags.get("eigvals_only", True):
            whole = whole._replace(signs=signs)
        if not subsets:
            return whole
        from linwise.ops.scipy.subsets import with_subset

        return with_subset(whole, subsets[0], flags[subsets[0]])

    def bound(self, args: Sequence[Any], kwargs: Flags) -> Call:
        call = super().bound(args, kwargs)
        if call.errors == "nan" and "subset_by_value" in call.flags:
            raise UsageError("with subset_by_value a failed matrix has no shape to fill with NaN")
        return call

    def task(self, call: Call) -> Task:
        if rare := [name for name in call.flags if name not in self.defaults]:
            raise Unplanned(f"{self.name} with `{rare[0]}` goes to SciPy")
        flags = dict(call.flags)
        has_vectors = not flags.pop("eigvals_only", True)
        if len(call.operands) == 1:
            return (eigh.Eigh if has_vectors else eigh.Eigvalsh)(*call.operands, **flags)
        from linwise.tasks.generalised_eigh import GeneralisedEigh

        return GeneralisedEigh(*call.operands, has_vectors=has_vectors, **flags)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        is_usual = flags.keys() == self.defaults.keys() and len(operands) == 1
        for a in map(np.asarray, operands):
            if a.dtype.kind in "biufc" and a.ndim >= 2 and a.shape[-1] == a.shape[-2]:
                # LAPACK may never return from such a matrix.
                if not flags["check_finite"] and not np.isfinite(triangle(a, flags["lower"])).all():
                    raise np.linalg.LinAlgError("the matrix has an entry that is not finite")
                # SciPy's default driver loses the small eigenvalues of a graded matrix.
                if is_usual and 1 < a.shape[-1] <= eigh.LARGEST_FOR_EVD:
                    flags["driver"] = "evd"
        result = super().reference(*operands, **flags)
        if flags.get("eigvals_only", True):
            return result
        values, vectors = result
        if vectors.size:
            with np.errstate(all="ignore"):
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

        Calls with a subset, a `driver` or a `type` other than 1 go to SciPy.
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
        return without(call, "eigvals_only")
