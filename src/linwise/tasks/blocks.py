"""The inputs and results of a task, as stacks of matrices."""

import math
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from linwise.core.errors import Invalid
from linwise.core.problem import Array, DType, Shape


class Shaped(Protocol):
    """An operand's description, or a block."""

    @property
    def dtype(self) -> DType: ...

    @property
    def shape(self) -> Shape: ...


class Block(Struct, frozen=True):
    """An input or result as a stack of matrices. A vector lacks one axis and a scalar both."""

    dtype: DType
    shape: Shape
    has_rows: bool = True
    has_cols: bool = True
    by_columns: bool = False  # The order of each matrix of a result.
    may_be_nan: bool = False  # Even where the matrix has not failed.

    @property
    def stack(self) -> Shape:
        return self.shape[: len(self.shape) - self.has_rows - self.has_cols]

    @property
    def rows(self) -> int:
        return self.shape[len(self.stack)] if self.has_rows else 1

    @property
    def cols(self) -> int:
        return self.shape[-1] if self.has_cols else 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strides(self) -> Shape:
        """A result's strides, in bytes."""
        size = self.dtype.itemsize
        strides = [size * math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        if self._is_transposed:
            strides[-2:] = size, size * self.rows
        return tuple(strides)

    @property
    def _is_transposed(self) -> bool:
        return self.by_columns and self.has_rows and self.has_cols

    def as_matrices(self, array: Any) -> Any:
        """A view with the missing axes put in, of any kind of array."""
        array = array if self.has_cols else array[..., None]
        return array if self.has_rows else array[..., None, :]

    def from_matrices(self, array: Any) -> Any:
        """Takes the missing axes out, unless that has been done."""
        if len(array.shape) == len(self.shape):
            return array
        return self.without_missing_axes(array)

    def without_missing_axes(self, array: Any) -> Any:
        """Of matrices in a stack of any depth."""
        array = array if self.has_rows else array[..., 0, :]
        return array if self.has_cols else array[..., 0]

    def conform(self, values: Array) -> Any:
        """Fresh values as this result: its shape, dtype and order, writable; a scalar if 0-d."""
        values = np.asarray(values).reshape(self.shape)
        if not self.shape:
            return self.dtype.type(values)
        lines = values.mT if self._is_transposed else values
        lines = lines.astype(self.dtype, "C", copy=not lines.flags.writeable)
        return lines.mT if self._is_transposed else lines


def matrix(a: Shaped) -> Block:
    if len(a.shape) < 2:
        raise Invalid(f"expected a matrix or a stack of them, not {a}")
    return Block(a.dtype, a.shape)


def square(a: Shaped) -> Block:
    if len(a.shape) < 2 or a.shape[-1] != a.shape[-2]:
        raise Invalid(f"expected a square matrix or a stack of them, not {a}")
    return Block(a.dtype, a.shape)


def common_stack(*stacks: Shape) -> Shape:
    if len(distinct := set(stacks)) == 1:
        return distinct.pop()
    # np.broadcast_shapes would refuse sizes that can be described but not allocated.
    depth = max(map(len, stacks))
    axes = zip(*((1,) * (depth - len(stack)) + stack for stack in stacks), strict=True)
    lengths = [set(axis) - {1} or {1} for axis in axes]
    if any(len(length) > 1 for length in lengths):
        raise Invalid(f"stacks of shapes {' and '.join(map(str, stacks))} do not broadcast")
    return tuple(length.pop() for length in lengths)
