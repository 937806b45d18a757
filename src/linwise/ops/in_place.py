"""Leaves a result in an operand's memory, where a library that may overwrite does so.

Programs rely on that: scikit-learn's LARS never looks at what is returned.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Array
from linwise.ops.base import ResultAdapter
from linwise.ops.forms import flattened
from linwise.tasks.base import Partial, Runner


class Place(NamedTuple):
    part: int | None  # Of a tuple of results.
    operand: int
    is_itself: bool  # Otherwise it is a view of the operand's leading entries.
    is_transposed: bool

    def view(self, operand: Array, shape: Sequence[int]) -> Array:
        return (operand.mT if self.is_transposed else operand)[tuple(map(slice, shape))]

    def filled_by(self, run: Runner, finish: ResultAdapter | None) -> Runner:
        """It returns None, having written nothing, unless the result is whole."""
        part, position, is_itself, _ = self

        def run_in_place(*operands: Array) -> Any:
            operand = operands[position]
            result = run(*operands) if operand.flags.writeable else None
            if result is None or type(result) is Partial:
                return None
            if finish and (result := finish(result)) is NotImplemented:
                return None
            values = result if part is None else result[part]
            target = operand if is_itself else self.view(operand, values.shape)
            target[...] = values
            return target if part is None else (*result[:part], target, *result[part + 1 :])

        return run_in_place


def place_of(result: Any, operands: Sequence[Any]) -> Place | None:
    """Where a library has left its result. Raises `Unplanned` if no `Place` says that."""
    shared = [
        (part, position)
        for part in flattened(result)
        for position, operand in enumerate(operands)
        if type(part) is np.ndarray and np.may_share_memory(part, operand)
    ]
    if not shared:
        return None
    items = dict(enumerate(result)) if type(result) is tuple else {None: result}
    (part, position), operand = shared[0], operands[shared[0][1]]
    numbers = [number for number, item in items.items() if item is part]
    if len(shared) == len(numbers) == 1 and part.ndim == operand.ndim:
        place = Place(numbers[0], position, part is operand, is_transposed=False)
        for each in [place, place._replace(is_transposed=operand.ndim > 1)]:
            if _layout(each.view(operand, part.shape)) == _layout(part):
                return each
    raise Unplanned("the installed library leaves its results in the operands in an unusual way")


def _layout(a: Array) -> tuple[object, ...]:
    strides = [stride for stride, size in zip(a.strides, a.shape, strict=True) if size > 1]
    return a.__array_interface__["data"][0], a.dtype, a.shape, strides
