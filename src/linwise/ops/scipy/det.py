"""`det`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from linwise.core.errors import Unplanned
from linwise.core.problem import DType
from linwise.ops.base import Call, Flags
from linwise.ops.scipy.base import ScipyOp
from linwise.tasks import determinant
from linwise.tasks.base import Task


class Det(ScipyOp):
    name = "det"
    is_routed, may_return_in_place = True, False
    defaults: ClassVar = {"check_finite": True}
    may_be_infinite = True

    @staticmethod
    def bind(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Call:
        """The determinant, in double precision whatever the input, like `scipy.linalg.det`."""
        return Call((a,), {"check_finite": bool(check_finite)})

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        if given[0].char in "gG":
            raise Unplanned("SciPy refuses extended precision")
        return super().dtypes(given, flags)

    def task(self, call: Call) -> Task:
        return determinant.Det(*call.operands, **call.flags)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        # For 1 by 1 matrices SciPy returns a view of its input.
        return super().reference(*operands, **flags).copy()
