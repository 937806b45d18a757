"""Loads the native extension, which may be missing, and binds its kernels to tasks."""

import functools
import importlib
import operator
from typing import NamedTuple

from linwise.core.errors import Declined
from linwise.core.interruptions import own
from linwise.tasks.base import Partial, Runner, Task

try:
    from linwise import _native

    extension = _native
    call_with_room: Runner = _native.call_with_room
    load_failure = None
except ImportError as error:
    call_with_room = operator.call
    load_failure = f"the native extension did not load: {error}"

# Releasing the GIL costs little, but getting it back from a busy thread can take 5 ms.
_SHORTEST_WITHOUT_GIL = 2e-5


class Tuning(NamedTuple):
    """`Tuning` in job.hpp."""

    threads: int = 1
    depth_block: int = 256
    panel_bytes: int = 256 * 1024
    row_block: int = 128


@functools.cache
def kernel_libraries() -> dict[str, object]:
    """Those that this processor can run and that load, widest first."""
    libraries: dict[str, object] = {}
    for name in () if load_failure else extension.instruction_sets:
        try:
            libraries[name] = importlib.import_module(f"linwise._kernels_{name}")
        except own(ImportError):
            continue
    return libraries


def instruction_sets() -> tuple[str, ...]:
    if not kernel_libraries():
        raise Declined(load_failure or "no kernel library loads; reinstall linwise")
    return tuple(kernel_libraries())


def bind(
    task: Task,
    kernel: str,
    instruction_set: str,
    tuning: Tuning,
    routines: tuple[object, ...] = (),
    preferred: int = 0,
) -> Runner:
    blocks = (*task.inputs, *task.results)
    return extension.Kernel(
        getattr(kernel_libraries()[instruction_set], kernel),
        "fdFD".index(task.dtype.char),
        task.stack,
        tuple((b.dtype, b.shape, b.strides, b.has_rows, b.has_cols) for b in blocks),
        len(task.inputs),
        (
            task.lower,
            task.transpose,
            task.conjugate,
            task.unit_diagonal,
            task.check_finite,
            task.assume,
        ),
        tuning,
        routines,
        preferred,
        task.pack,
        Partial,
        task.rough_seconds > _SHORTEST_WITHOUT_GIL,
    )


def is_kernel(run: Runner) -> bool:
    return not load_failure and isinstance(run, extension.Kernel)
