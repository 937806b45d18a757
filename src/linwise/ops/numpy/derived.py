"""The functions of `numpy.linalg` that NumPy builds on others, rebuilt on stand-ins for those."""

import functools
import sys
from collections.abc import Callable, Mapping
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from linwise.core import code_swap, native
from linwise.core.problem import Array
from linwise.core.references import numpy_linalg

Function = Callable[..., Any]

_EPSILON = sys.float_info.epsilon

DERIVED = (
    "cond",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "norm",
    "svdvals",
    "tensorinv",
    "tensorsolve",
)


def _copy_of(name: str, scope: dict[str, Any] | None = None) -> Function:
    function = code_swap.implementation_of(getattr(numpy_linalg, name))
    return code_swap.copy_of(code_swap.original_of(function), scope)


def derived_from(stand_ins: Mapping[str, Function]) -> dict[str, Function]:
    scope = vars(numpy_linalg) | dict(stand_ins)

    def through(name: str, **flags: Any) -> Function:
        """`cond` goes straight to the ufuncs, which give NaN where the functions would raise."""

        def ufunc(a: Array, signature: str) -> Any:
            try:
                return scope[name](a.astype(signature[0], casting="same_kind", copy=False), **flags)
            except (np.linalg.LinAlgError, TypeError):
                return getattr(numpy_linalg._umath_linalg, name)(a, signature=signature)

        return ufunc

    ufuncs = {"inv": through("inv"), "svd": through("svd", compute_uv=False)}
    scope["_umath_linalg"] = SimpleNamespace(**vars(numpy_linalg._umath_linalg) | ufuncs)
    helpers = [name for name, x in scope.items() if name[0] == "_" and type(x) is FunctionType]
    for name in filter(scope.__contains__, (*DERIVED, *helpers)):
        scope[name] = _copy_of(name, scope)
    rank = _with_quick_count(scope["matrix_rank"], scope["svd"])
    return {name: scope[name] for name in DERIVED} | {"matrix_rank": rank}


def _with_quick_count(general: Function, svd: Function) -> Function:
    """For one small matrix, NumPy's counting takes several times as long as our values."""

    numpy_count = _copy_of("matrix_rank")

    @functools.cache
    def counts_alike() -> bool:
        near_the_cutoff = np.eye(3, 4) * [1, 4.5 * _EPSILON, 3.5 * _EPSILON, 0]
        rank = native.call_with_stack(numpy_count, near_the_cutoff)
        return type(rank) is np.intp and bool(rank == 2)

    def matrix_rank(A: Any, *args: Any, **kwargs: Any) -> Any:  # noqa: N803
        is_usual = not (args or kwargs) and type(A) is np.ndarray and A.dtype.char in "dD"
        if not (is_usual and A.ndim == 2 and A.size and counts_alike()):
            return general(A, *args, **kwargs)
        values = svd(A, compute_uv=False).tolist()
        noise = values[0] * (max(A.shape) * _EPSILON)
        return np.intp(len([value for value in values if value > noise]))

    return matrix_rank
