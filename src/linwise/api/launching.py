"""`install`, and its counterparts for `linwise run` and for that program's children."""

import functools
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from linwise.api.default import default_decider
from linwise.api.planner import Planner
from linwise.core.errors import UsageError
from linwise.interpose import children
from linwise.interpose.installation import Installation, install_for_good, uninstall
from linwise.interpose.routing import route_all

if TYPE_CHECKING:
    from linwise.interpose.profiling import Profiler

__all__ = ["follow", "install", "launch", "profile", "uninstall"]


def install(any_signs: bool = False) -> AbstractContextManager[None]:
    """Routes `@`, `numpy.linalg` and `scipy.linalg` through `linwise.planner`, in every thread.

    It reaches functions that were imported earlier, and those inside other libraries. As a context
    manager it lasts for the block, and otherwise until `uninstall()`.

    any_signs: also route `eigh` and `svd`, whose vectors may then differ from LAPACK's in sign.
    """
    if not isinstance(any_signs, bool | int | np.bool_):
        raise UsageError(f"any_signs must be True or False, not {any_signs!r}")
    return Installation(functools.partial(route_all, default_decider(), bool(any_signs), True))


def launch(any_signs: bool, wisdom: str | None, is_child: bool = False) -> None:
    decider = Planner(wisdom=wisdom)._decider if wisdom else default_decider()
    Installation(functools.partial(route_all, decider, any_signs, not is_child))
    if not is_child:
        # A child may start in another folder.
        store = wisdom and str(decider.settings.wisdom or wisdom)
        children.pass_on({"any_signs": any_signs, "wisdom": store})


def profile(any_signs: bool, folder: Path) -> "Profiler":
    """Each process keeps its counts in the folder."""
    from linwise.interpose.profiling import Profiler

    profiler = Profiler(any_signs, folder)
    install_for_good(profiler.start)
    children.pass_on({"any_signs": any_signs, "folder": str(folder)})
    return profiler


def follow() -> None:
    """In a child of `linwise run`."""
    if options := children.inherited():
        if "folder" not in options:
            launch(**options, is_child=True)
        elif Path(options["folder"]).is_dir():  # It may have outlived its parent.
            profile(options["any_signs"], Path(options["folder"]))
