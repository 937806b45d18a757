"""The contents of `linwise.linalg`."""

import functools
from typing import Any

import numpy as np

from linwise.api.default import default_decider
from linwise.core.problem import Problem
from linwise.core.references import numpy_linalg
from linwise.executor.route import Route
from linwise.interpose.routes import routed
from linwise.interpose.stand_in import stand_in
from linwise.ops.numpy.derived import Function, derived_from
from linwise.ops.numpy.translations import TRANSLATIONS, matmul, with_our_signs


def _route_for(problem: Problem) -> Route:
    return routed(default_decider(), problem)


def _unless_overridden(ours: Function, theirs: Function) -> Function:
    """Handlers of `__array_function__` know only NumPy's function."""

    def function(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()) if kwargs else args:
            if type(value) is not np.ndarray and hasattr(value, "__array_function__"):
                return theirs(*args, **kwargs)
        return ours(*args, **kwargs)

    return function


def _named_like(theirs: Function, function: Function) -> Function:
    functools.update_wrapper(function, theirs, updated=())
    function.__module__ = "linwise.linalg"
    vars(function)["__reduce_ex__"] = lambda protocol: theirs.__name__
    return function


def _functions() -> dict[str, Any]:
    theirs = {name: getattr(numpy_linalg, name) for name in np.linalg.__all__}
    signed = {
        name: functools.partial(with_our_signs, theirs[name]) for name in ("eig", "eigh", "svd")
    }
    ours = {
        name: stand_in(signed.get(name, theirs[name]), translate, _route_for, any_signs=True)
        for name, translate in (TRANSLATIONS | {"matmul": matmul}).items()
    }
    for name, function in derived_from(ours).items():
        ours[name] = _unless_overridden(function, theirs[name])
    return theirs | {name: _named_like(theirs[name], function) for name, function in ours.items()}


FUNCTIONS = _functions()
