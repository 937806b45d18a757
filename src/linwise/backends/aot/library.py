"""Calls a compiled graph."""

import ctypes
import math
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from linwise.core.problem import Array, DType, Shape


class CompiledGraph:
    """Copies arguments into the graph's own aligned buffers, and results out of them."""

    def __init__(
        self,
        path: Path,
        inputs: Sequence[tuple[Shape, DType]],
        outputs: Sequence[tuple[Shape, DType]],
        threads: int,
    ) -> None:
        library = ctypes.CDLL(str(path))
        for function in (library.linwise_create, library.linwise_input, library.linwise_output):
            function.restype = ctypes.c_void_p
        library.linwise_run.restype = ctypes.c_bool
        self._run = library.linwise_run
        self._instance = instance = ctypes.c_void_p(library.linwise_create(threads))
        # Not at exit: in a forked child it would wait for threads that do not exist.
        weakref.finalize(self, library.linwise_destroy, instance).atexit = False
        self._inputs = [_view(library.linwise_input(instance, i), *x) for i, x in enumerate(inputs)]
        self._outputs = [
            _view(library.linwise_output(instance, i), *x) for i, x in enumerate(outputs)
        ]
        self._lock = threading.Lock()

    def __call__(self, *arrays: Array) -> list[Array]:
        with self._lock:
            for buffer, array in zip(self._inputs, arrays, strict=True):
                buffer[...] = array
            if not self._run(self._instance):
                raise RuntimeError("the compiled graph reported a failure")
            return [buffer.copy() for buffer in self._outputs]


def _view(address: int | None, shape: Shape, dtype: DType) -> Array:
    if address is None:
        return np.full(shape, np.nan if dtype.kind == "f" else 0, dtype)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)
