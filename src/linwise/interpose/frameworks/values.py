"""What a plan is made of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from linwise.core.problem import DType, Problem, Shape
from linwise.ops.base import CallOptions

DTYPES = [*map(np.dtype, ("f4", "f8", "c8", "c16", "i4", "i8"))]  # As in array.hpp.


class Value(Struct, frozen=True):
    """An operand, or a step's result: a stack of matrices, vectors or numbers."""

    number: int
    dtype: DType
    shape: Shape
    core: int = 2  # Its axes that are not the stack's.
    is_transposed: bool = False
    is_in_c_order: bool = False
    padded_rows: int = 0  # Unless it is 0, its strides are those of an array with this many.
    by_columns: bool = False  # Of one that the framework is given.

    @property
    def stack(self) -> Shape:
        return self.shape[: len(self.shape) - self.core]

    @property
    def sides(self) -> Shape:
        return self.shape[len(self.stack) :]

    @property
    def mT(self) -> "Value":  # noqa: N802
        shape = (*self.stack, *self.sides[::-1])
        return replace(self, shape=shape, is_transposed=not self.is_transposed)

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"


class Unused(NamedTuple):
    """A result that the original gives, and leaves empty."""

    dtype: DType
    shape: Shape


class Step(NamedTuple):
    inputs: Sequence[Value]
    results: Sequence[Value]
    problem: Problem | None  # None for a conversion.
    options: CallOptions
    kernel_options: dict[str, float]  # They overrule the task's.
    conversion: str = ""
