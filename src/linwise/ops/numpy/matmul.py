"""`matmul`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core import references
from linwise.core.errors import Unplanned
from linwise.core.problem import Array, DType
from linwise.ops.base import Call, Flags, Op
from linwise.tasks import matmul
from linwise.tasks.base import Task


class Matmul(Op):
    name = "matmul"
    can_fail = False
    takes_out = True

    @staticmethod
    def bind(x1: Any, x2: Any, /, out: Any = None, **kwargs: Any) -> Call:
        """The matrix product, like `numpy.matmul`.

        The result is written to `out` if that is given. Integer products stay exact: they go to
        NumPy, as do calls with its other ufunc keywords.
        """
        if out is not None and (kwargs or type(out) is not np.ndarray):
            return Call((x1, x2), {**kwargs, "out": out})
        return Call((x1, x2), kwargs, out)

    def as_array(self, value: Any) -> Array:
        if type(value) is not np.ndarray and hasattr(value, "__array_ufunc__"):
            raise Unplanned("an operand has its own rules for ufuncs")
        return super().as_array(value)

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        common = np.result_type(*given)
        if common.char not in "fdFD":
            raise Unplanned(f"{common} products go to NumPy")
        return common, common

    def task(self, call: Call) -> Task:
        if call.flags:
            raise Unplanned(f"{', '.join(call.flags)} is not planned; matmul has no other flags")
        return matmul.Matmul(*call.operands)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return references.matmul(*operands, **flags)
