"""Binds a native kernel to a task."""

import math
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from linwise.backends.base import NativeKernel
from linwise.core import native
from linwise.tasks.base import Partial, Runner, Task

# Releasing the GIL costs little, but getting it back from a busy thread can take 5 ms.
_SHORTEST_WITHOUT_GIL = 2e-5
SHORTEST_THREADED = 4e-6  # A shorter task is not offered our pool.


def _exported(kernel: str, instruction_set: str | None) -> object:
    library = native.kernel_libraries()[instruction_set or native.instruction_sets()[0]]
    return getattr(library, kernel)


def objection(task: Task, kernel: str) -> str | None:
    """Why a kernel cannot do the task with our own arithmetic, if it cannot."""
    sizes = tuple((block.rows, block.cols) for block in task.inputs)
    return native.extension.objection(_exported(kernel, None), task.dtype, sizes)


def options_of(task: Task) -> dict[str, Any]:
    return {k: v.name.lower() if isinstance(v, Enum) else v for k, v in task.options.items()}


def described(task: Task, kernel: NativeKernel) -> str | None:
    """In the words of src/native/frameworks/call.hpp, which has none for an infinite tolerance."""
    words: list[Any] = [kernel.name, len(task.inputs), len(task.results)]
    for block in (*task.inputs, *task.results):
        words += [block.rows if block.has_rows else -1, block.cols if block.has_cols else -1]
        words.append(int(block.by_columns))
    for name, value in (options_of(task) | dict(kernel.tuning)).items():
        if not isinstance(value, str) and not math.isfinite(value):
            return None
        words += [name, int(value) if isinstance(value, bool) else value]
    return " ".join(map(str, words))


def bind(
    task: Task,
    kernel: str,
    instruction_set: str | None = None,
    tuning: Mapping[str, int] | Iterable[tuple[str, int]] = (),
    lapack: tuple[dict[str, object], str, bool] | None = None,
    more_options: Mapping[str, int] | None = None,
) -> Runner:
    blocks = (*task.inputs, *task.results)
    return native.extension.Kernel(
        _exported(kernel, instruction_set),
        tuple([(b.dtype, b.shape, b.has_rows, b.has_cols, b.by_columns) for b in blocks]),
        len(task.inputs),
        {**options_of(task), **(more_options or {})},
        dict(tuning, is_for_tensors=task.is_for_tensors),
        lapack,
        Partial,
        task.rough_seconds / _SHORTEST_WITHOUT_GIL,
    )
