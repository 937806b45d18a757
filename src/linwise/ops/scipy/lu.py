"""`lu`, `lu_factor` and `lu_solve`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Array, DType, Operand
from linwise.core.references import scipy_linalg
from linwise.ops.base import Call, Flags, lapack_dtype
from linwise.ops.scipy.base import ScipyOp, trans_code, trans_options
from linwise.tasks import lu
from linwise.tasks.base import Task
from linwise.tasks.matrices import plainly_stored, real_dtype


class Lu(ScipyOp):
    name = "lu"
    is_routed = True
    defaults: ClassVar = {"permute_l": False, "p_indices": False, "check_finite": True}

    @staticmethod
    def bind(
        a: Any,
        permute_l: bool = False,
        overwrite_a: bool = False,
        check_finite: bool = True,
        p_indices: bool = False,
    ) -> Call:
        """The factors `(P, L, U)` of `a = P @ L @ U`, like `scipy.linalg.lu`.

        `permute_l` gives `(P @ L, U)`, and `p_indices` a `P` with `a = L[P] @ U`. A singular matrix
        has factors too, and no warning.
        """
        flags = {"permute_l": bool(permute_l), "p_indices": bool(p_indices) and not permute_l}
        return Call((a,), flags | {"check_finite": bool(check_finite)})

    def task(self, call: Call) -> Task:
        from linwise.tasks import lu_parts

        flags = call.flags
        form: lu_parts.Permutation = (
            "applied" if flags["permute_l"] else "indices" if flags["p_indices"] else "matrix"
        )
        return lu_parts.Lu(*call.operands, permutation=form, check_finite=flags["check_finite"])

    def reference(self, *operands: Any, **flags: Any) -> Any:
        *first, lower, upper = super().reference(*operands, **flags)
        # For a matrix of one entry, SciPy's P has another dtype.
        dtype = lu.PIVOT if flags["p_indices"] else real_dtype(upper.dtype)
        return *(p.real.astype(dtype, copy=False) for p in first), lower, upper


class LuFactor(ScipyOp):
    name = "lu_factor"
    is_routed = True
    defaults: ClassVar = {"check_finite": True}

    @staticmethod
    def bind(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Call:
        """The pair `(lu, piv)` of a pivoted LU factorisation, like `scipy.linalg.lu_factor`.

        Row `i` was exchanged with row `piv[i]`. A zero pivot gives a `LinAlgWarning`.
        """
        return Call((a,), {"check_finite": bool(check_finite)})

    def task(self, call: Call) -> Task:
        return lu.LuFactor(*call.operands, **call.flags)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return tuple(super().reference(*operands, **flags))


class LuSolve(ScipyOp):
    name = "lu_solve"
    is_routed = True
    defaults: ClassVar = {"trans": 0, "check_finite": True}

    @staticmethod
    def bind(
        lu_and_piv: Any,
        b: Any,
        trans: int = 0,
        overwrite_b: bool = False,
        check_finite: bool = True,
    ) -> Call:
        """Solve `a x = b` given `lu_factor(a)`, like `scipy.linalg.lu_solve`.

        `trans` is 0 for `a`, 1 for its transpose and 2 for its conjugate transpose. Raises
        `ValueError` for a pivot that is not a row of `a`.
        """
        factors, pivots = lu_and_piv
        flags = {"trans": trans_code(trans), "check_finite": bool(check_finite)}
        return Call((factors, pivots, b), flags)

    def arguments(self, operands: Sequence[Any], flags: Flags) -> tuple[Any, ...]:
        return (operands[0], operands[1]), operands[2]

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        if given[1].kind not in "iu":
            raise Unplanned("the pivots are not integers")
        dtype = lapack_dtype(given[0], given[2])
        return dtype, lu.PIVOT, dtype

    def convert(self, arrays: Sequence[Array], flags: Flags) -> list[Array]:
        factors, pivots, b = arrays
        if pivots.dtype.kind in "iu" and not np.can_cast(pivots.dtype, lu.PIVOT):
            # Narrowing must not wrap a bad pivot round into a good one.
            pivots = pivots.clip(-1, np.iinfo(lu.PIVOT).max)
        return super().convert([factors, pivots, b], flags)

    def core_axes(self, operands: Sequence[Array | Operand]) -> Sequence[int]:
        factors, pivots, b = super().core_axes(operands)
        return factors, min(pivots, 1), b

    def task(self, call: Call) -> Task:
        (factors, pivots, b), turns = call.operands, trans_options(call.flags["trans"])
        # SciPy checks only b, and a bad entry there always shows in x.
        return lu.LuSolve(factors, pivots, b, **turns, check_finite=False)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        factors, pivots, b = (plainly_stored(np.asarray(operand)) for operand in operands)
        if not ((pivots >= 0) & (pivots < (rows := factors.shape[-1]))).all():
            raise ValueError(f"every pivot must be a row number from 0 to {rows - 1}")
        # SciPy's wrapper renumbers the pivots in place while it runs.
        return scipy_linalg("lu_solve")((factors, pivots.copy()), b, **flags)
