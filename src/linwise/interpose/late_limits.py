"""Applies the thread limit that a program sets in its environment before it imports NumPy.

A BLAS reads its limit as it is loaded, and `linwise run` has loaded NumPy's already.
"""

import builtins
import os
from typing import Any

from linwise.core import system


def honour_until_numpy_is_imported() -> None:
    usual_import, at_start = builtins.__import__, dict(os.environ)
    is_waiting = True

    def watching_import(name: str, *args: Any, **kwargs: Any) -> Any:
        nonlocal is_waiting
        if is_waiting and name.partition(".")[0] in ("numpy", "linwise"):
            is_waiting = False
            if builtins.__import__ is watching_import:
                builtins.__import__ = usual_import
            if any(
                key.endswith("_NUM_THREADS") for key, _ in os.environ.items() - at_start.items()
            ):
                _apply_limits()
        return usual_import(name, *args, **kwargs)

    builtins.__import__ = watching_import


def _apply_limits() -> None:
    from threadpoolctl import ThreadpoolController

    for pool in ThreadpoolController().select(user_api="blas").lib_controllers:
        given = (os.environ.get(f"{x}_NUM_THREADS", "") for x in (pool.internal_api.upper(), "OMP"))
        if limit := next((int(text) for text in given if text.strip().isdecimal()), 0):
            pool.set_num_threads(min(limit, system.usable_cores()))
