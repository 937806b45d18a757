"""Gives a result the form of another: its containers, types, dtypes and memory order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Array
from linwise.ops.base import ResultAdapter


def flattened(result: Any) -> list[Any]:
    if isinstance(result, tuple | list):
        return [part for item in result for part in flattened(item)]
    return [result]


def axis_order(array: Any) -> list[int]:
    """From the slowest in memory to the fastest. An axis of one entry keeps its place."""
    array = np.asarray(array)
    long = [axis for axis, size in enumerate(array.shape) if size > 1 and array.size]
    by_stride = iter(sorted(long, key=lambda axis: -abs(array.strides[axis])))
    return [next(by_stride) if axis in long else axis for axis in range(array.ndim)]


def conversion(ours: Any, theirs: Any) -> ResultAdapter | None:
    """What turns any result like the first into one like the second. Raises `Unplanned`."""
    parts, wanted = flattened(ours), flattened(theirs)
    if [*map(np.shape, parts)] != [*map(np.shape, wanted)]:
        raise Unplanned("the installed library's results have other shapes")
    steps = [*map(_step, parts, wanted)]
    if _containers(ours) == _containers(theirs) and (parts[0] is ours or not any(steps)):
        return steps[0]
    build = _builder(theirs, iter(steps))
    return lambda result: build(iter(flattened(result)))


def _containers(result: Any) -> object:
    return (type(result), *map(_containers, result)) if isinstance(result, tuple | list) else None


def _builder(model: Any, steps: Iterator[ResultAdapter | None]) -> Callable[[Iterator[Any]], Any]:
    if not isinstance(model, tuple | list):
        step = next(steps)
        return (lambda parts: step(next(parts))) if step else next
    make = getattr(type(model), "_make", type(model))
    items = [_builder(item, steps) for item in model]
    return lambda parts: make([build(parts) for build in items])


def _step(ours: Any, theirs: Any) -> ResultAdapter | None:
    if isinstance(theirs, np.generic | int | float | complex | None):
        return None if type(ours) is type(theirs) else type(theirs)
    if type(theirs) is not np.ndarray:
        raise Unplanned(f"the installed library returns a {type(theirs).__name__}")
    dtype, order = theirs.dtype, axis_order(theirs)
    if type(ours) is np.ndarray and (ours.dtype, axis_order(ours)) == (dtype, order):
        return None
    # A step that is only to reorder must keep the dtype, which for `eig` depends on the values.
    target = None if dtype == np.asarray(ours).dtype else dtype
    if order == sorted(order):
        return lambda part: np.asarray(part, target, order="C")
    restored = np.argsort(order).tolist()

    def reordered(part: Array) -> Array:
        return np.asarray(part.transpose(order), target, order="C").transpose(restored)

    return reordered
