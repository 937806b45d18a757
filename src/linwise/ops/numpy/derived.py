"""The functions of `numpy.linalg` that NumPy builds on others, rebuilt on stand-ins for those."""

import sys
from collections.abc import Callable, Mapping
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from linwise.core import rewiring
from linwise.core.namesakes import numpy_linalg
from linwise.core.problem import Array

Function = Callable[..., Any]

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


def implementation_of(name: str, module: Any = numpy_linalg) -> FunctionType:
    """What runs once `__array_function__` has had its say."""
    function = getattr(module, name)
    implementation: FunctionType = getattr(function, "_implementation", function)
    return implementation


def derived_from(stand_ins: Mapping[str, Function]) -> dict[str, Function]:
    scope = vars(numpy_linalg) | dict(stand_ins)

    def inverse_or_nan(a: Array, signature: str) -> Any:
        """`cond` goes straight to the ufunc, which gives NaN for a singular matrix."""
        try:
            return scope["inv"](a.astype(signature[0], casting="same_kind", copy=False))
        except (np.linalg.LinAlgError, TypeError):
            return numpy_linalg._umath_linalg.inv(a, signature=signature)

    ufuncs = vars(numpy_linalg._umath_linalg) | {"inv": inverse_or_nan}
    scope["_umath_linalg"] = SimpleNamespace(**ufuncs)
    for name in filter(scope.__contains__, (*DERIVED, "_multi_svd_norm")):
        scope[name] = rewiring.copy_of(rewiring.original_of(implementation_of(name)), scope)
    rank = _with_quick_count(scope["matrix_rank"], scope["svd"])
    return {name: scope[name] for name in DERIVED} | {"matrix_rank": rank}


def _with_quick_count(general: Function, svd: Function) -> Function:
    """For one small matrix, NumPy's counting takes several times as long as our values."""

    def matrix_rank(A: Any, *args: Any, **kwargs: Any) -> Any:  # noqa: N803
        is_usual = not (args or kwargs) and type(A) is np.ndarray and A.dtype.char in "dD"
        if not (is_usual and A.ndim == 2 and A.size):
            return general(A, *args, **kwargs)
        values = svd(A, compute_uv=False).tolist()
        noise = values[0] * (max(A.shape) * sys.float_info.epsilon)
        return np.intp(len([value for value in values if value > noise]))

    return matrix_rank
