"""Serves `eigh` with a subset from the whole decomposition, where that is quicker."""

from typing import Any

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Array
from linwise.ops.translation import Extra, Translation
from linwise.tasks.base import Partial, Runner

# SciPy finds each value by bisection and each vector by inverse iteration. That is quicker only
# for a few of a large matrix's.
_LARGEST_FOR_ANY = 48
_LEAST_SHARE = 1 / 16


def with_subset(whole: Translation, name: str, bounds: Any) -> Translation:
    if type(bounds) not in (list, tuple) or len(bounds) != 2:
        raise Unplanned("its subset is unusual")
    if max(map(np.ndim, whole.call.operands)) > 2:
        raise Unplanned("a subset of a stack goes to SciPy")
    if name == "subset_by_index":
        return whole._replace(extra=Extra(bounds, (0, 0), _by_index))
    if len(whole.call.operands[0]) > _LARGEST_FOR_ANY:
        raise Unplanned("SciPy is quicker for a few of a large matrix's values")
    return whole._replace(extra=Extra(bounds, (0, np.inf), _by_value))


def _part(result: Any, start: int, stop: int) -> Any:
    if type(result) is tuple:
        return result[0][start:stop], result[1][:, start:stop].copy("F")
    return result[start:stop]


def _by_index(run: Runner, *operands: Array) -> Any:
    n, (low, high) = len(operands[0]), operands[-1].tolist()
    # Asked for all of them, LAPACK takes other steps.
    if not (type(low) is int and 0 <= low <= high < n and high - low + 1 < max(n, 2)):
        return None
    if n > _LARGEST_FOR_ANY and high - low + 1 < _LEAST_SHARE * n:
        return None
    result = run(*operands[:-1])
    return None if result is None or type(result) is Partial else _part(result, low, high + 1)


def _by_value(run: Runner, *operands: Array) -> Any:
    bounds = operands[-1]
    if bounds.dtype.kind == "c" or not bounds[0] < bounds[1]:
        return None
    if (result := run(*operands[:-1])) is None:
        return None
    values = result[0] if type(result) is tuple else result
    noise = np.finfo(values.dtype).eps ** (2 / 3) * max(-values[0], values[-1])
    ends = values.searchsorted(bounds - noise).tolist()
    # Rounding would decide whether a value at a bound is inside.
    is_clear = ends == values.searchsorted(bounds + noise, "right").tolist()
    return _part(result, *ends) if is_clear else None
