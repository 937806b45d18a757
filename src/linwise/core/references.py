"""The functions that the ops stand in for.

They come from the modules that define them: a program may have put ours under the public names.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from linwise.core import captured_warnings, floors, interlock

floors.require("numpy")
numpy_linalg: Any = importlib.import_module("numpy.linalg._linalg")
matmul: Callable[..., Any] = importlib.import_module("numpy._core.umath").matmul
einsum: Callable[..., Any] = importlib.import_module("numpy._core.multiarray").c_einsum  # The loop.
_einsums = importlib.import_module("numpy._core.einsumfunc")
public_einsum: Callable[..., Any] = _einsums.einsum
einsum_path: Callable[..., Any] = _einsums.einsum_path
parse_einsum: Callable[..., Any] = _einsums._parse_einsum_input


def scipy_module_of(name: str) -> ModuleType:
    """`scipy.linalg` must have been imported."""
    package = sys.modules["scipy.linalg"]
    private = (value for key, value in list(vars(package).items()) if key.startswith("_"))
    modules = (value for value in private if type(value) is ModuleType)
    return next((x for x in modules if name in vars(x).get("__all__", ())), package)


@functools.cache
def scipy_linalg(name: str) -> Callable[..., Any]:
    """Its warnings go by way of `captured_warnings`."""
    with interlock.holding_off_forks():
        importlib.import_module("scipy.linalg")
    floors.require("scipy")
    return captured_warnings.copy_of(getattr(scipy_module_of(name), name))
