"""Compiles the numba kernels, through numba's cache when that works."""

import functools
import hashlib
import inspect

import numpy as np

from linwise.backends import numba_kernels
from linwise.core import isolation, system
from linwise.core.errors import one_line
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import DType
from linwise.tasks.base import Runner
from linwise.tasks.matrices import real_dtype


@functools.cache
def compiled(name: str, dtype: DType, size: int) -> Runner:
    import numba

    element = numba.from_dtype(dtype)
    # Writable arrays pass as read-only ones too, so one signature serves both.
    given, ours = (numba.types.Array(element, 3, "C", readonly=flag) for flag in (True, False))
    reals = numba.types.Array(numba.from_dtype(real_dtype(dtype)), 2, "C")
    signature = {
        "multiply": (given, given, ours),
        "substitute": (given, ours, numba.boolean),
        "cholesky": (given, ours),
        "eliminate": (ours, numba.types.Array(numba.from_dtype(np.dtype(np.int32)), 2, "C")),
        "jacobi": (ours, ours, element, element),
        "reflect": (given, ours, ours),
        "decompose": (given, ours, reals, ours, numba.boolean),
    }[name]
    kernel = getattr(numba_kernels, name)(size)
    # numba files all versions of one function under one index, and numbers them without a lock, so
    # two processes could swap their machine code. With a name of its own, each has its own files.
    source = inspect.getsource(numba_kernels)
    origin = source, numba.__version__, system.cpu_model(), system.instruction_sets()
    digest = hashlib.sha256(repr(origin).encode()).hexdigest()[:12]
    kernel.__qualname__ = f"{name}_{dtype.name}_{size}_{digest}"
    # Reordering sums lets them vectorise; no assumption is made about NaN or infinity.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    jit = functools.partial(numba.njit, [signature], **options)
    try:
        runner: Runner = jit(cache=True)(kernel)
    except unless_interrupted(Exception) as error:
        runner = jit()(kernel)
        _warn_once(one_line(error))
    return runner


_warned = False


def _warn_once(cause: str) -> None:
    global _warned
    if not _warned:
        _warned = True
        message = f"numba's cache is unusable, so its kernels are compiled afresh ({cause})"
        isolation.warn(message)
