"""Keeps linwise's work in a program that never asked for it from reaching that program.

Inside `Isolation` an import does not see the files beside the script, such as a signal.py, and
leaves nothing in `sys.modules` that would hide them. A warning becomes a line on standard error.
This module imports only what NumPy does too.
"""

import builtins
import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any, TypeVar, cast

from linwise.core.errors import WisdomWarning, printable
from linwise.core.floors import FLOORS

_Function = TypeVar("_Function", bound=Callable[..., Any])

_isolation: ContextVar["Isolation | None"] = ContextVar("isolation", default=None)
_hidden: dict[str, dict[str, ModuleType]] = {}  # Our modules, by the program's name that they have.


def _search_path() -> tuple[str, list[str]]:
    """With the folder that its relative entries start from."""
    try:
        return os.getcwd(), sys.path
    except FileNotFoundError:
        return os.devnull, sys.path


class _Folders:
    """The program's own: those that it, or Python for it, put ahead of the standard library."""

    def __init__(self) -> None:
        here, path = _search_path()
        self.search_path = here, list(path)

        def absolute(entry: object) -> str:
            return os.path.normpath(os.path.join(here, str(entry)))

        self._others, standard = [*map(absolute, path)], os.path.dirname(contextlib.__file__)
        own = self._others[: self._others.index(standard)] if standard in self._others else []
        for given in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            with contextlib.suppress(ValueError):
                own.remove(absolute(given))
        self.names: set[str] = set()
        for folder in own:
            # Whatever holds linwise holds its dependencies too.
            if not __file__.startswith(os.path.join(folder, "linwise", "")):
                self._others.remove(folder)
                with contextlib.suppress(OSError):
                    self.names.update(entry.partition(".")[0] for entry in os.listdir(folder))
        # The libraries that are served must be the very ones that the program uses.
        self.names -= {"linwise", *FLOORS}
        self.has_clash = functools.cache(self._has_clash)

    def elsewhere(self, name: str) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._others)

    def _has_clash(self, name: str) -> bool:
        """A folder of data, or a text file, hides nothing."""
        theirs, ours = PathFinder.find_spec(name), self.elsewhere(name)
        return bool(theirs and ours and theirs.origin != ours.origin)


class _Finder:
    """It stays for good: removing a finder could make another thread's import skip one."""

    def __init__(self) -> None:
        self.folders = _Folders()
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if path is not None or not (isolation := self.isolation_for(name)):
            return None
        if not (spec := self.folders.elsewhere(name)):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        isolation.borrow(name)
        return spec

    def isolation_for(self, name: str) -> "Isolation | None":
        """None unless we are importing a name of the program's. Its signal handler may be."""
        if name not in self.folders.names or not (isolation := _isolation.get()):
            return None
        frame = sys._getframe()
        while frame.f_back and (frame.f_globals is globals() or "importlib" in _package_of(frame)):
            frame = frame.f_back
        importer = _package_of(frame)
        is_theirs = importer in self.folders.names and importer not in _hidden
        return None if is_theirs or importer == "__main__" else isolation


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


_finder = functools.cache(_Finder)


def _taken_out(package: str) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] == package]
    return {name: sys.modules.pop(name) for name in names}


class Isolation:
    """A context manager, for this thread. One inside another does nothing."""

    def __enter__(self) -> None:
        self._token = None
        if _isolation.get():
            return
        finder = _finder()
        if finder.folders.search_path != _search_path():
            finder.folders = _Folders()
        self._theirs: dict[str, dict[str, ModuleType]] = {}
        self._usual_import, self._token = builtins.__import__, _isolation.set(self)
        # No finder hears of a module that is loaded already.
        loaded = filter(sys.modules.__contains__, finder.folders.names)
        if _hidden or any(map(finder.folders.has_clash, loaded)):
            builtins.__import__ = self._import

    def _import(self, name: str, *args: Any, **kwargs: Any) -> Any:
        package, is_relative = name.partition(".")[0], any(args[3:4]) or kwargs.get("level")
        if not is_relative and (isolation := _finder().isolation_for(package)):
            isolation.borrow(package)
        return self._usual_import(name, *args, **kwargs)

    def borrow(self, package: str) -> None:
        """Until the end, that name in `sys.modules` is for our module and not the program's."""
        if package not in self._theirs and _finder().folders.has_clash(package):
            self._theirs[package] = _taken_out(package)
            sys.modules.update(_hidden.setdefault(package, {}))

    def __exit__(self, *error: object) -> None:
        if self._token:
            _isolation.reset(self._token)
            if builtins.__import__ == self._import:
                builtins.__import__ = self._usual_import
            for package, theirs in self._theirs.items():
                _hidden[package] = _taken_out(package)
                sys.modules.update(theirs)


def is_isolated() -> bool:
    return _isolation.get() is not None


def carried_over(function: _Function) -> _Function:
    """For a function that will be called later: it is isolated then if its maker is now."""

    def isolated(*args: Any) -> Any:
        with Isolation():
            return function(*args)

    return cast("_Function", isolated) if is_isolated() else function


def say(news: str) -> None:
    """On the process's own standard error, wherever the program has pointed `sys.stderr`."""
    with contextlib.suppress(OSError, ValueError):
        if sys.__stderr__:
            print(printable(f"linwise: {news}"), file=sys.__stderr__, flush=True)


def warn(trouble: str) -> None:
    if is_isolated():
        say(f"warning: {trouble}")
    else:
        warnings.warn(trouble, WisdomWarning, stacklevel=3)
