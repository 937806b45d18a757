"""Finds symbols in the libraries that a framework has loaded."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path

AddressOf = Callable[[str], int]


def of_tensorflow() -> AddressOf:
    return _of("tensorflow", "libtensorflow_cc*.2*")


def of_torch() -> AddressOf:
    return _of("torch", "lib/libtorch_cpu.*")


def _of(package: str, pattern: str) -> AddressOf:
    """It looks in that library's dependencies too."""
    path = next(Path(sys.modules[package].__file__ or "").parent.glob(pattern), None)
    if path is None:
        raise RuntimeError(f"it has no {pattern}")
    library = ctypes.CDLL(str(path))
    return lambda name: ctypes.cast(getattr(library, name, None) or 0, ctypes.c_void_p).value or 0
