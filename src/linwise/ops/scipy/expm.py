"""`expm`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import DType
from linwise.ops.base import Call, Flags
from linwise.ops.scipy.base import ScipyOp
from linwise.tasks import expm
from linwise.tasks.base import Task


class Expm(ScipyOp):
    name = "expm"
    is_routed = True

    @staticmethod
    def bind(A: Any) -> Call:  # noqa: N803
        """The exponential of a square matrix, like `scipy.linalg.expm`."""
        return Call((A,), {})

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        (dtype,) = given
        if dtype.char in "gG":
            raise Unplanned("SciPy refuses extended precision")
        return [np.promote_types(dtype, "f") if dtype.kind in "fc" else np.dtype(float)]

    def task(self, call: Call) -> Task:
        return expm.Expm(*call.operands)
