"""`einsum`."""

import operator
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core import references
from linwise.core.errors import Unplanned
from linwise.core.problem import Array, DType
from linwise.ops.base import Call, Flags, Op
from linwise.ops.translation import Translation
from linwise.tasks import einsum
from linwise.tasks.base import Task

_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # For the numbers from 0, as in NumPy.
_USUAL = {"out": None, "optimize": False, "dtype": None, "order": "K", "casting": "safe"}


def _written_out(labels: Any) -> str:
    numbers = [label if label is ... else operator.index(label) for label in labels]
    if not all(number is ... or 0 <= number < len(_LETTERS) for number in numbers):
        raise ValueError(f"subscript is not within the valid range [0, {len(_LETTERS)})")
    return "".join("..." if number is ... else _LETTERS[number] for number in numbers)


class Einsum(Op):
    name = "einsum"
    can_fail = False

    @staticmethod
    def bind(*operands: Any, **kwargs: Any) -> Call:
        """A sum of products over labelled axes, like `numpy.einsum`.

        The planner chooses between NumPy's loop and an order of pairwise products. Calls with one
        operand, with an integer result or with any of NumPy's keywords go to NumPy.
        """
        if operands and isinstance(operands[0], str):
            subscripts, operands = str(operands[0]), operands[1:]
        elif len(operands) > 1:
            subscripts = ",".join(map(_written_out, operands[1::2]))
            if len(operands) % 2:
                subscripts += f"->{_written_out(operands[-1])}"
            operands = operands[:-1:2]
        else:
            raise ValueError("must specify the subscripts and at least one operand")
        flags = {
            name: value
            for name, value in kwargs.items()
            if type(value) is not type(usual := _USUAL.get(name, ...)) or value != usual
        }
        return Call(operands, {"subscripts": subscripts, **flags})

    def as_array(self, value: Any) -> Array:
        if type(value) is not np.ndarray and hasattr(value, "__array_function__"):
            raise Unplanned("an operand has its own rules for NumPy's functions")
        if not ((array := super().as_array(value)).dtype.isnative and array.flags.aligned):
            raise Unplanned("an operand is swapped or misaligned")
        return array

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        """A converted copy could lie differently, and the result's layout follows the operands'."""
        if len(given) < 2:
            raise Unplanned("with one operand there is no order to choose")
        if (common := np.result_type(*given)).char not in "fdFD":
            raise Unplanned(f"{common} sums go to NumPy")
        return given

    def task(self, call: Call) -> Task:
        if rare := [name for name in call.flags if name != "subscripts"]:
            raise Unplanned(f"einsum with `{rare[0]}` goes to NumPy")
        dtype = np.result_type(*(operand.dtype for operand in call.operands))
        return einsum.Einsum(call.flags["subscripts"], call.operands, dtype)

    def arguments(self, operands: Sequence[Any], flags: Flags) -> tuple[Any, ...]:
        return flags["subscripts"].replace(" ", ""), *operands

    def core_axes(self, operands: Sequence[Any]) -> Sequence[int]:
        return [operand.ndim for operand in operands]

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return references.public_einsum(flags.pop("subscripts"), *operands, **flags)


def translate(op: Op, /, *args: Any, **kwargs: Any) -> Translation:
    return Translation(op, Einsum.bind(*args, **kwargs), None, op.reference, has_own_form=True)
