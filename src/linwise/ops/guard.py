"""Holds an array library's primitive to an op's contract."""

from typing import Any

import numpy as np

from linwise.ops.base import Op
from linwise.problem import Array
from linwise.task import Runner, Task


def _is_finite(array: Array) -> bool:
    return bool(np.isfinite(array).all())


def guarded(op: Op, task: Task, primitive: Runner) -> Runner:
    """A runner of the task that leaves anything not finite, going in or out, to the reference."""

    def run(*operands: Array) -> Any:
        if task.check_finite and not all(map(_is_finite, operands)):
            return None
        matrices = [block.as_matrices(x) for block, x in zip(task.inputs, operands, strict=True)]
        with np.errstate(all="ignore"):
            values = op.compute(task, primitive, *matrices)
        if values is None or not all(map(_is_finite, values)):
            return None
        results = [block.conform(x) for block, x in zip(task.results, values, strict=True)]
        value = results[0] if len(results) == 1 else tuple(results)
        return task.pack(value) if task.pack else value

    return run
