"""Calls a function once a module has been imported.

It imports nothing of weight, since every process under `linwise run` pays for it: wrapt, which has
such hooks, takes 45 ms to load. sitecustomize.py loads it apart from the package.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class AfterImport:
    """It is called at once if the module is there already."""

    def __init__(self, name: str, hook: Callable[[], object]) -> None:
        self._name, self._hook = name, hook
        if name in sys.modules:
            __import__(name)  # Another thread may be in the middle of it.
            hook()
        else:
            sys.meta_path.insert(0, self)

    def cancel(self) -> None:
        self._hook = lambda: None
        # Not in place: the import system may be going through the list.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self._name or self not in sys.meta_path:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (x.find_spec(name, path, target) for x in later if hasattr(x, "find_spec"))
        if (spec := next(filter(None, specs), None)) and spec.loader:
            spec.loader = _Loader(spec.loader, self._fire)  # type: ignore[assignment]
        return spec

    def _fire(self) -> None:
        hook = self._hook
        self.cancel()
        hook()


class _Loader:
    def __init__(self, loader: Any, then: Callable[[], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__:
            module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then()
