"""What linwise does as Python starts, under `linwise run` or `linwise enable`: it waits for NumPy.

A .pth file calls `start`. Every process pays for that, and a module loaded now would hide one of
the program's. So this stands outside the package and imports only what Python has loaded already.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# `linwise run` sets these. The first holds `sys.prefix`, since a child may be another Python.
RUN, OPTIONS, FOLDER = "LINWISE_RUN", "LINWISE_RUN_OPTIONS", "LINWISE_RUN_FOLDER"
DISABLE = "LINWISE_DISABLE"
FRAMEWORKS = "tensorflow", "torch", "jax"

# As a power of two of cycles: about 0.4 ms, for the default's 0.1 s. That still bridges the gaps
# between a loop's products, after each of which a thread would otherwise have to be woken.
_OPENBLAS_TIMEOUT = "20"
_GNU_OPENMP_SPINS = "10000"  # About 0.1 ms, for the default's 300,000.

options: list[str] = []
folder: str | None = None  # For the counts of a profile or a comparison.
_hook: "ImportHook | None" = None
# The modules that are being imported under a hook, and the hooks that have come since.
_importing: "dict[str, list[ImportHook]]" = {}


def start(is_enabled: bool = False) -> None:
    """Python may read a .pth file more than once."""
    global _hook, folder
    is_launched = os.environ.get(RUN) == sys.prefix
    if _hook or is_disabled() or not (is_enabled or is_launched):
        return
    if is_launched:
        options[:], folder = os.environ.get(OPTIONS, "").split(), os.environ.get(FOLDER)
    if f"report={os.getpid()}" in options:
        __import__("linwise.interpose.exit_report").interpose.exit_report.arrange()
    _hook = ImportHook("numpy", after=_follow, before=_prepare)
    _hook.watch()
    # A framework loads its threads' library first, and NumPy in the middle.
    for name in FRAMEWORKS:
        ImportHook(name, after=bool, before=_prepare).watch()


def is_disabled() -> bool:
    return os.environ.get(DISABLE, "").strip().lower() not in ("", "0", "false", "no", "off")


def stop_waiting() -> bool:
    """Whether the caller should now do what was asked for at the start."""
    return _hook is not None and _hook.cancel() and not is_disabled()


def shorten_spinning() -> None:
    """Keeps idle threads off the cores. Each library reads its setting as it loads."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _OPENBLAS_TIMEOUT)
    if "OMP_WAIT_POLICY" not in os.environ:  # The count would overrule it.
        os.environ.setdefault("GOMP_SPINCOUNT", _GNU_OPENMP_SPINS)


def _prepare() -> None:
    if "profile" not in options and not is_disabled():  # A profile shows the program as it is.
        shorten_spinning()


def _follow() -> None:
    # It may have been uninstalled since, and the program's `numpy` may be a file of its own.
    try:
        from linwise.core.isolation import Isolation

        with Isolation():
            from linwise.api.launching import follow

            follow()
    except (ImportError, AttributeError):
        pass


class ImportHook:
    """Calls functions around a module's import. wrapt has such hooks, but takes 45 ms to load."""

    def __init__(
        self, name: str, after: "Callable[[], object]", before: "Callable[[], object]" = bool
    ) -> None:
        self._name, self._after, self._before = name, after, before
        self._is_waiting = True

    def watch(self) -> None:
        """If the module is there already, it calls them now."""
        if self._name not in sys.modules:
            return sys.meta_path.insert(0, self)
        self._before()
        if (latecomers := _importing.get(self._name)) is not None:
            return latecomers.append(self)
        __import__(self._name)  # Another thread may be in the middle of it.
        return self._finish()

    def cancel(self) -> bool:
        """Whether it was still waiting."""
        was_waiting, self._is_waiting = self._is_waiting, False
        # Not in place: the import system may be going through the list.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        return was_waiting

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name != self._name or self not in sys.meta_path:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (x.find_spec(name, path, target) for x in later if hasattr(x, "find_spec"))
        if (spec := next(filter(None, specs), None)) and spec.loader:
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec

    def _finish(self) -> None:
        if self._is_waiting:
            self._after()
            self.cancel()


class _Loader:
    def __init__(self, loader: "Any", hook: ImportHook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        if module.__spec__:
            module.__loader__ = module.__spec__.loader = self._loader
        if self._hook._is_waiting:
            self._hook._before()
        latecomers = _importing.setdefault(self._hook._name, [])
        try:
            self._loader.exec_module(module)
        except BaseException as error:
            # The traceback is the program's, so this frame is left out.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            _importing.pop(self._hook._name, None)
        for hook in (self._hook, *latecomers):
            hook._finish()
