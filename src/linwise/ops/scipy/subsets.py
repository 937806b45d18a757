"""Serves `eigh` with a subset from the whole decomposition, where that is quicker."""

import bisect
from typing import Any

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Array
from linwise.ops.translation import Extra, Translation
from linwise.tasks.base import Runner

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
    return None if result is None else _part(result, low, high + 1)


def _by_value(run: Runner, *operands: Array) -> Any:
    if operands[-1].dtype.kind == "c" or (result := run(*operands[:-1])) is None:
        return None
    # Python's own floats overflow and underflow in silence.
    values, (low, high) = result[0] if type(result) is tuple else result, operands[-1].tolist()
    listed = values.tolist()
    noise = float(np.finfo(values.dtype).eps) ** (2 / 3) * max(-listed[0], listed[-1])
    ends = [bisect.bisect_left(listed, bound - noise) for bound in (low, high)]
    # Rounding would decide whether a value at a bound is inside.
    is_clear = ends == [bisect.bisect_right(listed, bound + noise) for bound in (low, high)]
    return _part(result, *ends) if is_clear and high - low > noise else None
