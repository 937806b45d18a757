"""Keeps linwise's work in a program that never asked for it from reaching that program.

Inside `Isolation` an import does not see the files beside the script, such as a signal.py, and
leaves nothing in `sys.modules` that would hide them. A warning becomes a line on standard error.
This module imports only what NumPy does too.
"""

import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, TypeVar, cast

from linwise.core.errors import WisdomWarning, printable
from linwise.core.floors import FLOORS

_Function = TypeVar("_Function", bound=Callable[..., Any])

_is_inside = ContextVar("is_isolated", default=False)
_hidden: dict[str, ModuleType] = {}  # Ours, under names that the program has files for.


class _Folders:
    """The program's own: those that it, or Python for it, put ahead of the standard library."""

    def __init__(self) -> None:
        self.path = list(sys.path)
        full = [os.path.abspath(entry) if isinstance(entry, str) else "" for entry in self.path]
        standard = os.path.dirname(contextlib.__file__)
        own = full[: full.index(standard)] if standard in full else []
        self._others = list(full)
        for given in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            with contextlib.suppress(ValueError):
                own.remove(os.path.abspath(given))
        self.names: set[str] = set()
        for folder in own:
            # Whatever holds linwise holds its dependencies too.
            if not __file__.startswith(os.path.join(folder, "linwise", "")):
                self._others.remove(folder)
                with contextlib.suppress(OSError):
                    self.names.update(entry.partition(".")[0] for entry in os.listdir(folder))
        # The libraries that are served must be the very ones that the program uses.
        self.names -= {"linwise", *FLOORS}
        self.is_elsewhere = functools.cache(lambda name: bool(self.find_elsewhere(name)))

    def find_elsewhere(self, name: str) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._others)

    def clashes(self) -> set[str]:
        """The program's loaded modules that an import of ours would otherwise be given."""
        loaded = {name: sys.modules[name] for name in self.names if name in sys.modules}
        return {name for name in loaded if self.is_elsewhere(name) and self._owns(loaded[name])}

    def _owns(self, module: ModuleType) -> bool:
        file = getattr(module, "__file__", None) or ""
        folder = os.path.dirname(os.path.dirname(file) if hasattr(module, "__path__") else file)
        return bool(file) and os.path.abspath(folder) not in self._others


class _Finder:
    def __init__(self) -> None:
        self.folders = _Folders()
        self.found: set[str] = set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if path is not None or name not in self.folders.names or not _is_inside.get():
            return None
        if not (spec := self.folders.find_elsewhere(name)):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        # A folder of data, or a text file, hides nothing.
        if getattr(PathFinder.find_spec(name), "origin", None) != spec.origin:
            self.found.add(name)
        return spec


@functools.cache
def _finder() -> _Finder:
    """It stays for good: removing a finder could make another thread's import skip one."""
    place = sys.meta_path.index(PathFinder) if PathFinder in sys.meta_path else 0
    sys.meta_path.insert(place, finder := _Finder())
    return finder


def _taken_out(packages: set[str]) -> dict[str, ModuleType]:
    names = [n for n in list(sys.modules) if n.partition(".")[0] in packages] if packages else ()
    return {name: sys.modules.pop(name) for name in names}


class Isolation:
    """A context manager, for this thread."""

    def __enter__(self) -> None:
        finder, self._theirs = _finder(), dict[str, ModuleType]()
        if not _is_inside.get():
            if finder.folders.path != sys.path:
                finder.folders = _Folders()
            self._theirs = _taken_out(finder.folders.clashes())
            sys.modules.update(_hidden)
        self._token = _is_inside.set(True)

    def __exit__(self, *error: object) -> None:
        _is_inside.reset(self._token)
        if not _is_inside.get():
            _hidden.update(_taken_out(_finder().found))
            sys.modules.update(self._theirs)


def is_isolated() -> bool:
    return _is_inside.get()


def carried_over(function: _Function) -> _Function:
    """For a function that will be called later: it is isolated then if its maker is now."""

    def isolated(*args: Any) -> Any:
        with Isolation():
            return function(*args)

    return cast("_Function", isolated) if _is_inside.get() else function


def say(news: str) -> None:
    """On the process's own standard error, wherever the program has pointed `sys.stderr`."""
    with contextlib.suppress(OSError, ValueError):
        if sys.__stderr__:
            print(printable(f"linwise: {news}"), file=sys.__stderr__, flush=True)


def warn(trouble: str) -> None:
    if _is_inside.get():
        say(f"warning: {trouble}")
    else:
        warnings.warn(trouble, WisdomWarning, stacklevel=3)
