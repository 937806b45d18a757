"""The functions that the ops stand in for.

They come from the modules that define them: a program may have put ours under the public names.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from linwise.core import interlock

numpy_linalg: Any = importlib.import_module("numpy.linalg._linalg")
matmul: Callable[..., Any] = importlib.import_module("numpy._core.umath").matmul

_SCIPY_MODULES = {
    **dict.fromkeys(("solve", "solve_triangular", "inv", "det"), "_basic"),
    **dict.fromkeys(("cholesky", "cho_solve"), "_decomp_cholesky"),
    **dict.fromkeys(("lu_factor", "lu_solve"), "_decomp_lu"),
    "eigh": "_decomp",
}


@functools.cache
def scipy_linalg(name: str) -> Callable[..., Any]:
    with interlock.holding_off_forks():
        module = importlib.import_module(f"scipy.linalg.{_SCIPY_MODULES[name]}")
    function: Callable[..., Any] = getattr(module, name)
    return function
