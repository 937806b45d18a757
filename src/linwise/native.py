"""Loads the native extension, which may be missing, and binds its kernels to tasks."""

import functools
import importlib
from typing import NamedTuple

from linwise.errors import Declined
from linwise.task import Runner, Task

try:
    from linwise import _native

    extension = _native
    load_failure = None
except ImportError as error:
    load_failure = f"the native extension did not load: {error}"

# Releasing the GIL costs little, but getting it back from a busy thread can take 5 ms.
_SHORTEST_WITHOUT_GIL = 2e-5


class Tuning(NamedTuple):
    """`Tuning` in job.hpp."""

    threads: int = 1
    depth_block: int = 256
    panel_bytes: int = 256 * 1024
    row_block: int = 128


def instruction_sets() -> tuple[str, ...]:
    """The kernel libraries this processor can run, widest first."""
    if load_failure:
        raise Declined(load_failure)
    return extension.instruction_sets


@functools.cache
def _kernel_library(instruction_set: str) -> object:
    return importlib.import_module(f"linwise._kernels_{instruction_set}")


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
        getattr(_kernel_library(instruction_set), kernel),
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
        task.rough_seconds > _SHORTEST_WITHOUT_GIL,
    )


def is_kernel(run: Runner) -> bool:
    return not load_failure and isinstance(run, extension.Kernel)
