"""Holds an array library's primitive to an op's contract."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.native import call_with_room
from linwise.core.problem import Array
from linwise.ops.base import Computed, Op
from linwise.ops.matrices import plainly_stored
from linwise.tasks.base import Partial, Runner, Task


def _is_finite(array: Array) -> bool:
    return bool(np.isfinite(array).all())


def doubting(values: Sequence[Array], is_doubtful: Array) -> Computed:
    """For `Op.compute`: the values, with the marked matrices left to the reference."""
    if not is_doubtful.any():
        return values
    return None if is_doubtful.all() else Partial(values, np.flatnonzero(is_doubtful))


def guarded(op: Op, task: Task, primitive: Runner) -> Runner:
    """A runner of the task that leaves anything not finite, going in or out, to the reference."""

    def dressed(values: Sequence[Array] | None) -> Any:
        if values is None or not all(map(_is_finite, values)):
            return None
        results = [block.conform(x) for block, x in zip(task.results, values, strict=True)]
        value = results[0] if len(results) == 1 else tuple(results)
        return task.pack(value) if task.pack else value

    def run(*operands: Array) -> Any:
        if task.check_finite and not all(map(_is_finite, operands)):
            return None
        pairs = zip(task.inputs, operands, strict=True)
        matrices = [block.as_matrices(plainly_stored(x)) for block, x in pairs]
        with np.errstate(all="ignore"):
            computed = op.compute(task, primitive, *matrices)
        if not isinstance(computed, Partial):
            return dressed(computed)
        result = dressed(computed.result)
        return None if result is None else Partial(result, computed.doubtful)

    return functools.partial(call_with_room, run)
