"""`slogdet`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Array, DType
from linwise.core.references import numpy_linalg
from linwise.ops.base import Call, Flags, Op, ResultAdapter
from linwise.tasks import determinant
from linwise.tasks.base import Task
from linwise.tasks.matrices import plainly_stored

# Makes NumPy's named tuple without a Python frame.
_slogdet_result = functools.partial(tuple.__new__, numpy_linalg.SlogdetResult)


class Slogdet(Op):
    name = "slogdet"
    may_be_infinite = True

    @staticmethod
    def bind(a: Any) -> Call:
        """The determinant as `(sign, logabsdet)`, like `numpy.linalg.slogdet`."""
        return Call((a,), {})

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        if given[0].char in "egG":
            raise Unplanned(f"NumPy refuses {given[0]}")
        return [np.dtype(given[0].char if given[0].kind in "fc" else np.float64)]

    def as_array(self, value: Any) -> Array:
        usual = np.ndarray.__array_function__
        if getattr(type(value), "__array_function__", usual) is not usual:
            raise Unplanned("the operand has its own rules for NumPy's functions")
        return super().as_array(value)

    def task(self, call: Call) -> Task:
        return determinant.Slogdet(*call.operands, check_finite=False)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return numpy_linalg.slogdet(plainly_stored(operands[0]))

    def result_adapter(self, call: Call, for_tensors: bool = False) -> ResultAdapter:
        return _slogdet_result
