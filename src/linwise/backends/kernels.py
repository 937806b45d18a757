"""Binds a native kernel to a task."""

from collections.abc import Mapping
from enum import Enum

from linwise.core import native
from linwise.tasks.base import Partial, Runner, Task

# Releasing the GIL costs little, but getting it back from a busy thread can take 5 ms.
_SHORTEST_WITHOUT_GIL = 2e-5


def _exported(kernel: str, instruction_set: str | None) -> object:
    library = native.kernel_libraries()[instruction_set or native.instruction_sets()[0]]
    return getattr(library, kernel)


def objection(task: Task, kernel: str) -> str | None:
    """Why a kernel cannot do the task with our own arithmetic, if it cannot."""
    sizes = tuple((block.rows, block.cols) for block in task.inputs)
    return native.extension.objection(_exported(kernel, None), task.dtype, sizes)


def bind(
    task: Task,
    kernel: str,
    instruction_set: str | None = None,
    tuning: Mapping[str, int] | None = None,
    lapack: tuple[dict[str, object], str, bool] | None = None,
) -> Runner:
    blocks = (*task.inputs, *task.results)
    options = {k: v.name.lower() if isinstance(v, Enum) else v for k, v in task.options.items()}
    return native.extension.Kernel(
        _exported(kernel, instruction_set),
        tuple(
            (b.dtype, b.shape, b.has_rows, b.has_cols, b.by_columns, axis)
            for b, axis in zip(blocks, task.free_axes or [-1] * len(blocks), strict=True)
        ),
        len(task.inputs),
        options,
        dict(tuning or {}),
        lapack,
        Partial,
        task.rough_seconds / _SHORTEST_WITHOUT_GIL,
    )
