"""The problem that a call of a user's own function poses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from linwise.arrays import kind_named, kind_of_type
from linwise.arrays.base import Kind
from linwise.core.problem import Operand, Problem

_LONGEST_DESCRIBED = 16


def described(value: Any) -> Any:
    """An argument as it appears in a problem: what may change the speed, and no data."""
    kind = kind_of_type(value.__class__)
    if isinstance(value, np.ndarray):
        return Operand.of(value)
    if kind != "numpy":
        name = kind_named(kind).dtype_name(value)
        # NumPy has no bfloat16, so a type of the same width is used.
        dtype = np.dtype({"bfloat16": "V2"}.get(name, name if name in np.sctypeDict else "O"))
        return Operand(dtype, tuple(value.shape), kind=kind)
    if isinstance(value, float | complex | np.inexact):
        return Operand(np.asarray(value).dtype, ())
    if value is None or isinstance(value, int | str | np.integer | np.bool_):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Mapping):
        return tuple((str(key), described(item)) for key, item in value.items())
    if isinstance(value, tuple | list) and len(value) <= _LONGEST_DESCRIBED:
        return tuple(map(described, value))
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return type(value).__name__ + size


def tensors_in(values: Iterable[Any]) -> Iterator[tuple[Kind, Any]]:
    """The frameworks' tensors, at any depth. A long list is taken to be like its first items."""
    for value in values:
        if (kind := kind_of_type(value.__class__)) != "numpy":
            yield kind_named(kind), value
        elif isinstance(value, tuple | list | dict):
            items = value.values() if isinstance(value, dict) else value
            yield from tensors_in(islice(items, _LONGEST_DESCRIBED))


def problem_for(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Problem:
    return Problem.of(name, tuple(map(described, args)), {k: described(kwargs[k]) for k in kwargs})
