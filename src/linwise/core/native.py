"""Loads the native extension and its kernel libraries, any of which may be missing."""

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from linwise.core import system
from linwise.core.errors import Declined
from linwise.core.interruptions import unless_interrupted

try:
    from linwise import _native

    extension = _native
    Forwarder = _native.Forwarder
    call_with_stack: Callable[..., Any] = _native.call_with_stack
    may_route: Callable[[], bool] = _native.may_route
    empty_for_tensor: Callable[..., Any] = _native.empty_for_tensor
    load_failure = None
    _native.run_workers_on(tuple(system.cores_before_binding()))
except ImportError as error:
    call_with_stack, may_route, empty_for_tensor = operator.call, True.__bool__, np.empty
    load_failure = f"the native extension did not load: {error}"

    class Forwarder:  # type: ignore[no-redef]
        _function: Callable[..., Any]

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            return self._function(*args, **kwargs)


@functools.cache
def kernel_libraries() -> dict[str, object]:
    """Those that this processor can run and that load, widest first."""
    libraries: dict[str, object] = {}
    for name in () if load_failure else extension.instruction_sets:
        try:
            libraries[name] = importlib.import_module(f"linwise._kernels_{name}")
        except unless_interrupted(ImportError):
            continue
    return libraries


@functools.cache
def frameworks() -> Any:
    """The extension that runs our kernels inside frameworks, or None without any."""
    if not (libraries := kernel_libraries()):
        return None
    module = importlib.import_module("linwise._frameworks")
    module.offer(vars(next(iter(libraries.values()))), system.usable_cores())
    return module


def instruction_sets() -> tuple[str, ...]:
    if not kernel_libraries():
        raise Declined(load_failure or "no kernel library loads; reinstall linwise")
    return tuple(kernel_libraries())
