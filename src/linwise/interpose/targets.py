"""The functions that an op can stand in for, and putting anything in a function's place."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import NamedTuple

import numpy as np

from linwise.core import code_swap, floors, native
from linwise.core.references import matmul, scipy_module_of
from linwise.interpose.startup.after_import import AfterImport
from linwise.ops.numpy import translations as of_numpy
from linwise.ops.numpy.derived import Function, implementation_of
from linwise.ops.scipy import translations as of_scipy
from linwise.ops.translation import Translate

# These make matrices or find routines.
_NOT_LINEAR_ALGEBRA = ("scipy.linalg._special_matrices", "scipy.linalg.blas", "scipy.linalg.lapack")


class Target(NamedTuple):
    module: str
    name: str
    function: FunctionType
    translate: Translate | None


# Given a target and its original behaviour, what to do instead. None leaves it as it is.
Replace = Callable[[Target, Function], Function | None]

_awaited: list[AfterImport] = []


def _numpys() -> Iterator[Target]:
    for name in np.linalg.__all__:
        yield Target("numpy.linalg", name, implementation_of(name), of_numpy.TRANSLATIONS.get(name))


def _scipys() -> Iterator[Target]:
    package = sys.modules["scipy.linalg"]
    for name in () if floors.why_too_old("scipy") else package.__all__:
        # A program may have put something else under the public name of one that we serve.
        translate = of_scipy.TRANSLATIONS.get(name)
        function = vars(scipy_module_of(name) if translate else package).get(name)
        if getattr(function, "__module__", None) not in _NOT_LINEAR_ALGEBRA:
            yield Target("scipy.linalg", name, function, translate)  # type: ignore[arg-type]


def replace_all(replace: Replace, also: Iterable[Target] = ()) -> None:
    """SciPy's are replaced when it is imported, so that a program without it does not load it."""

    def replace_each(targets: Iterable[Target]) -> None:
        for target in targets:
            if isinstance(target.function, FunctionType):
                code_swap.swap(target.function, functools.partial(replace, target))

    replace_each([*_numpys(), *also])
    _awaited.append(AfterImport("scipy.linalg", lambda: replace_each(_scipys())))


def restore_all() -> None:
    while _awaited:
        _awaited.pop().cancel()
    code_swap.restore_all()
    if not native.load_failure:
        native.extension.restore_products(matmul)
