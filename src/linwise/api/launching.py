"""`install`, and its counterparts for `linwise run` and for that program's children.

Importing this module loads no NumPy, so that its BLAS can still be given a setting.
"""

import functools
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from linwise.core.errors import UsageError
from linwise.core.idle_threads import shorten_spinning
from linwise.interpose import children

if TYPE_CHECKING:
    from linwise.interpose.profiling import Profiler


def install(any_signs: bool = False) -> AbstractContextManager[None]:
    """Routes `@`, `numpy.linalg` and `scipy.linalg` through `linwise.planner`, in every thread.

    It reaches functions that were imported earlier, and those inside other libraries. As a context
    manager it lasts for the block, and otherwise until `uninstall()`.

    any_signs: also route `eigh` and `svd`, whose vectors may then differ from LAPACK's in sign.
    """
    if type(any_signs).__name__ not in ("bool", "int"):  # NumPy's bool has that name too.
        raise UsageError(f"any_signs must be True or False, not {any_signs!r}")
    return _route(bool(any_signs))


def uninstall() -> None:
    """Undoes `install`, or `linwise run`: NumPy's and SciPy's functions are then as they were."""
    from linwise.interpose import installation

    installation.uninstall()


def _route(any_signs: bool) -> AbstractContextManager[None]:
    shorten_spinning()
    from linwise.api.default import default_decider
    from linwise.interpose.installation import Installation
    from linwise.interpose.routing import route_all

    return Installation(functools.partial(route_all, default_decider(), any_signs))


def launch(any_signs: bool) -> None:
    _route(any_signs)
    children.pass_on({"any_signs": any_signs})


def profile(any_signs: bool, folder: Path) -> "Profiler":
    """Each process keeps its counts in the folder."""
    from linwise.interpose.installation import install_for_good
    from linwise.interpose.profiling import Profiler

    profiler = Profiler(any_signs, folder)
    install_for_good(profiler.start)
    children.pass_on({"any_signs": any_signs, "folder": str(folder)})
    return profiler


def follow() -> None:
    """In a child of `linwise run`."""
    if options := children.inherited():
        if "folder" not in options:
            _route(**options)
        elif Path(options["folder"]).is_dir():  # It may have outlived its parent.
            profile(options["any_signs"], Path(options["folder"]))
