"""The functions that can be replaced, and the planned call that each call of theirs amounts to."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import wrapt

from linwise.core.namesakes import numpy_linalg
from linwise.ops import OPS
from linwise.ops.base import Op

Function = Callable[..., Any]


class Target(NamedTuple):
    module: str
    op: Op
    # Given the op's function, one with the target's signature and contract. Both return
    # NotImplemented for whatever the original must handle.
    adapt: Callable[[Function], Function]


def _is_double(a: Any) -> bool:
    """NumPy computes in double precision whatever it is given, and linwise does not."""
    return type(a) is np.ndarray and a.dtype.char in "dD" and a.ndim >= 2


def _cholesky(planned: Function) -> Function:
    def cholesky(*args: Any, upper: bool = False, **others: Any) -> Any:
        if others or len(args) != 1 or not _is_double(args[0]):
            return NotImplemented
        # Transposing twice gives the other triangle, and NumPy's C order.
        factor = planned(args[0].mT, bool(upper), False, False)
        return factor if factor is NotImplemented else factor.mT

    return cholesky


def _unchecked(operands: int, **flags: bool) -> Callable[[Function], Function]:
    def adapt(planned: Function) -> Function:
        def adapted(*args: Any, **others: Any) -> Any:
            if others or len(args) != operands or not _is_double(args[0]):
                return NotImplemented
            if type(last := args[-1]) is np.ndarray and last.dtype.char in "egG":
                return NotImplemented  # NumPy refuses these.
            return planned(*args, **flags)

        return adapted

    return adapt


# Not eigh, whose signs would change, nor matmul, which `@` never reaches.
_SCIPY = "solve_triangular cholesky cho_factor cho_solve lu_factor lu_solve solve inv det"
TARGETS = [
    *(Target("scipy.linalg", OPS[name], lambda planned: planned) for name in _SCIPY.split()),
    Target("numpy.linalg", OPS["cholesky"], _cholesky),
    Target("numpy.linalg", OPS["solve"], _unchecked(2, check_finite=False)),
    Target("numpy.linalg", OPS["inv"], _unchecked(1, check_finite=False)),
    Target("numpy.linalg", OPS["det"], _unchecked(1, check_finite=False)),
    Target("numpy.linalg", OPS["slogdet"], _unchecked(1)),
]


def _every_argument(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
    return (*args, *kwargs.values()) if kwargs else args


def _for_numpy_itself(original: Function, replaced: Function) -> Function:
    """Calls inside NumPy, as in `matrix_power`, stay unrouted but must reach the same handlers."""

    def call(*args: Any, **kwargs: Any) -> Any:
        is_plain = all(type(argument) is np.ndarray for argument in args)
        return (original if is_plain else replaced)(*args, **kwargs)

    return call


def replace_all(replacement: Callable[[Target, Function], Function]) -> None:
    """Replaces each target when its module is imported, so a program pays for no import of ours."""

    def replace(target: Target, module: Any) -> None:
        original = getattr(module, target.op.name)
        if inner := getattr(original, "_implementation", None):
            # `__array_function__` must be told the function by which the program knows it.
            function = type(original)(_every_argument, replacement(target, inner))
            setattr(numpy_linalg, target.op.name, _for_numpy_itself(original, function))
        else:
            function = replacement(target, original)
        functools.update_wrapper(function, original)
        function.__module__ = target.module  # Pickle finds a function by its name.
        setattr(module, target.op.name, function)

    for target in TARGETS:
        wrapt.register_post_import_hook(functools.partial(replace, target), target.module)
