"""The functions that an op can stand in for, and putting anything in a function's place.

This module and those that `install` needs load no NumPy. The program must be the one to do that,
and they are imported as it finishes, perhaps from inside another of our modules.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from _linwise_hook import FRAMEWORKS, ImportHook
from linwise.core import code_swap, floors
from linwise.core.isolation import Isolation
from linwise.ops import OPS

if TYPE_CHECKING:
    from linwise.ops.translation import Translate

Function = Callable[..., Any]


class Target(NamedTuple):
    module: str
    name: str
    function: FunctionType

    @property
    def is_op(self) -> bool:
        """NumPy's `svdvals` and `matmul` only call others that are."""
        is_wrapper = self.module == "numpy.linalg" and self.name in ("svdvals", "matmul")
        return self.name in OPS and not is_wrapper

    @property
    def is_derived(self) -> bool:
        """Whether ops/numpy/derived.py has a faster way to it, through other routed functions."""
        return self.module == "numpy.linalg" and self.name in ("cond", "matrix_rank")

    def translator(self) -> "Translate | None":
        if self.module == "scipy.linalg":
            from linwise.ops.scipy.translations import translator

            return translator(self.name)
        if self.name == "einsum":
            from linwise.ops.numpy.einsum import translate

            return functools.partial(translate, OPS[self.name])
        from linwise.ops.numpy.translations import TRANSLATIONS

        return TRANSLATIONS.get(self.name) if self.module == "numpy.linalg" else None


# Given a target and its original behaviour, what to do instead. None leaves it as it is.
Replace = Callable[[Target, Function], Function | None]

_awaited: list[ImportHook] = []
_undoings: list[Callable[[], None]] = []


def extension() -> ModuleType:
    return importlib.import_module("linwise._native")


def matmul() -> Function:
    ufunc: Function = sys.modules["numpy._core.umath"].matmul
    return ufunc


def when_imported(name: str, action: Callable[[], None]) -> None:
    """Now, if it is there already, and never after `restore_all`."""

    def isolated() -> None:
        with Isolation():
            action()

    _awaited.append(hook := ImportHook(name, after=isolated))
    hook.watch()


def when_numpy_is_ready(action: Callable[[], None]) -> None:
    """Without the native extension there is nothing to gain, and nothing is replaced."""

    def if_it_loads() -> None:
        try:
            if floors.why_too_old("numpy") or not extension():
                return
        except ImportError:
            return
        action()

    # One that is imported first imports NumPy, and by then it is too late to wait for it.
    for name in () if "numpy" in sys.modules else FRAMEWORKS:
        when_imported(name, lambda: None)
    when_imported("numpy", if_it_loads)


def _numpys() -> Iterator[Target]:
    module = sys.modules["numpy.linalg._linalg"]
    for name in module.__all__:
        yield Target("numpy.linalg", name, code_swap.implementation_of(getattr(module, name)))
    einsum = sys.modules["numpy._core.einsumfunc"].einsum
    yield Target("numpy", "einsum", code_swap.implementation_of(einsum))


def _scipys() -> Iterator[Target]:
    from linwise.core.references import scipy_module_of

    package = sys.modules["scipy.linalg"]
    for name in () if floors.why_too_old("scipy") else package.__all__:
        # A program may have put something else under the public name of one that we serve.
        function: Any = vars(scipy_module_of(name) if name in OPS else package).get(name)
        yield Target("scipy.linalg", name, function)


def replace_all(replace: Replace, also: Iterable[Target] = ()) -> None:
    """SciPy's are replaced when it is imported, so that a program without it does not load it."""

    def replace_each(targets: Iterable[Target]) -> None:
        for target in targets:
            if isinstance(target.function, FunctionType):
                code_swap.swap(target.function, functools.partial(replace, target))

    replace_each([*_numpys(), *also])
    when_imported("scipy.linalg", lambda: replace_each(_scipys()))


def when_restored(undo: Callable[[], None]) -> None:
    _undoings.append(undo)


def restore_all() -> None:
    while _undoings:
        _undoings.pop()()
    while _awaited:
        _awaited.pop().cancel()
    code_swap.restore_all()
    if loaded := sys.modules.get("linwise._native"):
        loaded.restore_products(matmul())
