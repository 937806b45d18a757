"""A task: a problem in the canonical form that backends see."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from linwise.core.problem import Array, DType, Shape

# Takes the operands. Returns the result, a `Partial`, or None to have the op's reference decide.
Runner: TypeAlias = Callable[..., Any]

# Above this order the size of LAPACK's workspace for `syevd` overflows 32 bits.
LARGEST_FOR_EVD = 32_766


class Partial(Struct):
    """The result for one stack, in which the reference must redo some matrices."""

    result: Any
    doubtful: Array  # Their numbers, counted in C order.

    def completed(self, reference: Runner, stack: Array) -> Any:
        where = np.unravel_index(self.doubtful, stack.shape[:-2])
        try:
            redone = reference(stack[where])
        except np.linalg.LinAlgError:
            redone = None
        if redone is None:
            return reference(stack)  # The error then names the matrix's place in the whole.
        if redone is NotImplemented:
            return redone
        for ours, theirs in zip(_parts(self.result), _parts(redone), strict=True):
            ours[where] = theirs
        return self.result


def _parts(result: Any) -> tuple[Array, ...]:
    return result if isinstance(result, tuple) else (result,)


class Assume(IntEnum):
    """What `assume_a` says of a matrix. The order is that of `Assume` in job.hpp."""

    NOTHING = 0
    GENERAL = 1
    POSITIVE = 2
    SYMMETRIC = 3
    HERMITIAN = 4


class Block(Struct, frozen=True):
    """An input or result as a stack of matrices. A vector lacks one axis and a scalar both."""

    dtype: DType
    shape: Shape
    has_rows: bool = True
    has_cols: bool = True
    by_columns: bool = False  # The order of each matrix of a result.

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

    def as_matrices(self, array: Array) -> Array:
        return array.reshape(*self.stack, self.rows, self.cols)

    def conform(self, values: Array) -> Any:
        """Fresh values as this result: its shape, dtype and order, writable; a scalar if 0-d."""
        values = np.reshape(values, self.shape)
        if self._is_transposed:
            return np.require(values.mT, self.dtype, ["C", "W"]).mT
        return (
            np.require(values, self.dtype, ["C", "W"])[()]
            if self.shape
            else self.dtype.type(values)
        )


class Task(Struct, frozen=True, kw_only=True):
    """What is to be computed, whatever the op was called and however its flags were spelt."""

    kernel: str  # The name of the native kernel.
    primitive: str | None  # What an array library must supply, if one can keep the contract.
    stack: Shape
    inputs: tuple[Block, ...]
    results: tuple[Block, ...]
    flops: float
    iteration_seconds: float = 0  # A guess for the steps that run far below a product's speed.
    lower: bool = False
    transpose: bool = False
    conjugate: bool = False
    unit_diagonal: bool = False
    check_finite: bool = False
    assume: Assume = Assume.NOTHING
    pack: Callable[[Any], Any] | None = None  # Dresses the one result, or the pair of them.

    @property
    def dtype(self) -> DType:
        return self.inputs[0].dtype

    @property
    def count(self) -> int:
        return math.prod(self.stack)

    @property
    def nbytes(self) -> int:
        return sum(block.size * block.dtype.itemsize for block in (*self.inputs, *self.results))

    @property
    def rough_seconds(self) -> float:
        """A good implementation's time, to within a few times. Never reported as measured."""
        flops = self.flops * (4 if self.dtype.kind == "c" else 1)
        return 5e-7 + flops / 3e10 + self.nbytes / 1e10 + self.iteration_seconds
