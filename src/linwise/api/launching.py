"""`install`, and its counterpart for a process that is launched or enabled.

Importing this module loads no NumPy, so that its BLAS can still be given a setting.
"""

import os
import sys
from contextlib import AbstractContextManager

import _linwise_hook
from linwise.api.default import check_environment, default_decider
from linwise.core.errors import UsageError
from linwise.interpose import installation
from linwise.interpose.routing import Routing


def install(any_signs: bool = False) -> AbstractContextManager[None]:
    """Routes the linear algebra of NumPy, SciPy, TensorFlow, PyTorch and JAX through linwise.

    It uses `linwise.planner`, in every thread. It reaches functions that were imported earlier, and
    those inside other libraries. As a context manager it lasts for the block, and otherwise until
    `uninstall()`.

    any_signs: give the vectors of `eigh` and `svd` linwise's signs, not the installed LAPACK's.
    """
    if type(any_signs).__name__ not in ("bool", "int"):  # NumPy's bool has that name too.
        raise UsageError(f"any_signs must be True or False, not {any_signs!r}")
    _linwise_hook.shorten_spinning()
    follow()
    if "planner" in vars(sys.modules["linwise"]):
        decider = default_decider()
        return installation.Installation(Routing(lambda: decider, bool(any_signs)).start)
    check_environment()
    return installation.Installation(Routing(default_decider, bool(any_signs)).start)


def uninstall() -> None:
    """Undoes `install`, or `linwise run`: each library then computes as it did."""
    follow()
    installation.uninstall()


def follow() -> None:
    """Does what `linwise run` or `enable` asked for, unless that has been done."""
    if not _linwise_hook.stop_waiting():
        return
    options, folder = _linwise_hook.options, _linwise_hook.folder or ""
    routing = Routing(default_decider, any_signs="any-signs" in options)
    if "profile" not in options and "compare" not in options:
        installation.Installation(routing.start)
    elif not os.access(folder, os.W_OK):
        pass  # It has outlived its parent.
    elif "profile" in options:
        from linwise.interpose.profiling import Profiler

        installation.install_for_good(Profiler(folder, routing, counts_dot=True).start)
    else:
        from linwise.interpose.comparing import Comparer

        installation.install_for_good(Comparer(folder, routing).start)
