"""Makes an array library's primitive, which checks nothing, into a runner of a task."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.native import call_with_stack
from linwise.core.problem import Array
from linwise.tasks.base import Partial, Runner, Screened, Task
from linwise.tasks.blocks import Block
from linwise.tasks.matrices import plainly_stored
from linwise.tasks.numpy_library import NumpyLibrary, PrimitiveFailed


def not_finite(blocks: Sequence[Block], arrays: Sequence[Array]) -> Any:
    """A mask over the stack, or just False."""
    found: Any = False
    for block, array in zip(blocks, arrays, strict=True):
        if block.may_be_nan:
            continue
        # Reducing along short axes is slow, and seldom needed.
        if np.count_nonzero(is_finite := np.isfinite(array)) < is_finite.size:
            found = found | ~is_finite.reshape(*block.stack, -1).all(axis=-1)
    return found


def outcome(task: Task, result: Any, is_doubtful: Any) -> Any:
    """What a runner returns, given a mask over the stack."""
    if is_doubtful is False or not np.count_nonzero(is_doubtful):
        return result
    if is_doubtful.all():
        return None
    return Partial(result, np.flatnonzero(np.broadcast_to(is_doubtful, task.stack)))


def guarded(task: Task, primitive: Runner) -> Runner:
    library = NumpyLibrary(primitive)

    def screened(matrices: Sequence[Array]) -> Screened:
        try:
            return task.screened(library, *matrices)
        except PrimitiveFailed:
            if task.count == 1:
                raise
        replacing = library.replacing_failures()
        values, is_doubtful = task.screened(replacing, *matrices)
        return values, is_doubtful | replacing.replaced()

    @np.errstate(all="ignore")
    def run(*operands: Array) -> Any:
        is_unfit = task.check_finite and not_finite(task.inputs, operands)
        if is_unfit is not False and is_unfit.all():
            return None
        try:
            values, is_doubtful = screened(task.as_matrices([*map(plainly_stored, operands)]))
        except PrimitiveFailed:
            return None
        results = [*map(Block.conform, task.results, values)]
        is_doubtful = is_doubtful | is_unfit | not_finite(task.results, results)
        return outcome(task, results[0] if len(results) == 1 else tuple(results), is_doubtful)

    return functools.partial(call_with_stack, run)
