"""`cholesky`, `cho_factor` and `cho_solve`."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.problem import Array
from linwise.core.references import scipy_linalg
from linwise.ops.base import Call, Flags, ResultAdapter
from linwise.ops.scipy.base import ScipyOp, by_columns
from linwise.tasks import cholesky
from linwise.tasks.base import Task
from linwise.tasks.matrices import plainly_stored


class Cholesky(ScipyOp):
    name = "cholesky"
    is_routed = True
    defaults: ClassVar = {"lower": False, "check_finite": True}

    @staticmethod
    def bind(
        a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
    ) -> Call:
        """The Cholesky factor of a positive definite matrix, like `scipy.linalg.cholesky`.

        Reads the upper triangle and returns U with `a = U^H U`, or with `lower` the lower one and
        L with `a = L L^H`. Raises `LinAlgError` if `a` is not positive definite.
        """
        return Call((a,), {"lower": bool(lower), "check_finite": bool(check_finite)})

    def task(self, call: Call) -> Task:
        return cholesky.Cholesky(*call.operands, **call.flags)

    def surely_fails(self, *stacks: Array, **flags: Any) -> Any:
        return cholesky.surely_indefinite(self.convert(stacks, flags)[0], flags["lower"])

    def reference(self, *operands: Any, **flags: Any) -> Any:
        """With the memory order of SciPy 1.17. A later one's message follows that of 1.17."""
        try:
            factor = scipy_linalg("cholesky")(plainly_stored(operands[0]), **flags)
        except np.linalg.LinAlgError as error:
            if info := re.match(r"Internal potrf return info = \[(\d+)\]", str(error)):
                cause = f"{info[1]}-th leading minor of the array is not positive definite"
                error.args = (f"{cause} ({info[0]})",)
            raise
        return by_columns(factor)


class ChoFactor(Cholesky):
    name = "cho_factor"

    @staticmethod
    def bind(
        a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
    ) -> Call:
        """The pair `(factor, lower)` for `cho_solve`, like `scipy.linalg.cho_factor`.

        The factor is that of `cholesky`. Raises `LinAlgError` if `a` is not positive definite.
        """
        return Cholesky.bind(a, lower, overwrite_a, check_finite)

    def result_adapter(self, call: Call, for_tensors: bool = False) -> ResultAdapter:
        lower = call.flags["lower"]
        # For a stack SciPy repeats the flag for each matrix.
        return lambda c: (c, lower if for_tensors or c.ndim == 2 else np.full(c.shape[:-2], lower))


class ChoSolve(ScipyOp):
    name = "cho_solve"
    is_routed = True
    defaults: ClassVar = {"check_finite": True}

    @staticmethod
    def bind(
        c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
    ) -> Call:
        """Solve `a x = b` given `cho_factor(a)`, like `scipy.linalg.cho_solve`."""
        factor, lower = c_and_lower
        if isinstance(lower, np.ndarray | list | tuple):
            if np.any(lower) and not np.all(lower):
                raise ValueError("`lower` must be the same for every matrix of a stack")
            lower = np.all(lower)
        return Call((factor, b), {"lower": bool(lower), "check_finite": bool(check_finite)})

    def arguments(self, operands: Sequence[Any], flags: Flags) -> tuple[Any, ...]:
        return (operands[0], flags["lower"]), operands[1]

    def task(self, call: Call) -> Task:
        return cholesky.ChoSolve(*call.operands, **call.flags)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        factor, b = map(plainly_stored, operands)
        pair = factor, flags["lower"]
        return scipy_linalg("cho_solve")(pair, b, check_finite=flags["check_finite"])
