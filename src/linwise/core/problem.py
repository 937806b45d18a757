"""A problem: an op, a description of each operand, and the flags. It holds no data."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
Layout: TypeAlias = Literal["C", "F", "strided"]


def dtype_name(dtype: DType) -> str:
    """The notation's short name: f64, c128, i32, u8, bool."""
    return f"{dtype.kind}{8 * dtype.itemsize}" if dtype.kind in "fciu" else dtype.name


class Operand(Struct, frozen=True):
    dtype: DType
    shape: Shape
    layout: Layout = "C"
    kind: str = "numpy"

    @classmethod
    def of(cls, array: Array, kind: str = "numpy") -> "Operand":
        flags = array.flags
        layout: Layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "strided"
        return cls(array.dtype, array.shape, layout, kind)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def converted(self, dtype: DType) -> "Operand":
        """As `astype` leaves it: a copy is never strided."""
        is_packed = dtype != self.dtype and self.layout == "strided"
        return Operand(dtype, self.shape, "C" if is_packed else self.layout, self.kind)

    def arrange(self, values: Array) -> Array:
        """The values in this operand's dtype and layout."""
        if self.layout != "strided":
            return np.asarray(values, self.dtype, order=self.layout)
        # A block of a larger array is the usual way to come by a strided one.
        lines = math.prod(self.shape[:-1])
        width = self.shape[-1]
        padded = np.zeros((*self.shape[:-1], width + 1 if lines > 1 else 2 * width), self.dtype)
        view = padded[..., :width] if lines > 1 else padded[..., ::2]
        view[...] = values
        return view

    def __repr__(self) -> str:
        marks = f".{self.layout}" * (self.layout != "C") + f".{self.kind}" * (self.kind != "numpy")
        return f"{dtype_name(self.dtype)}[{','.join(map(str, self.shape)) or '()'}]{marks}"


def leaves(values: tuple[Any, ...]) -> list[Any]:
    """The items of nested tuples, in order."""
    found = []
    for value in values:
        found += leaves(value) if type(value) is tuple else [value]
    return found


def map_leaves(function: Callable[[Any], Any], values: Any) -> Any:
    if type(values) is tuple:
        return tuple(map_leaves(function, value) for value in values)
    return function(values)


class Verbatim(str):
    """Arguments in the notation, taken as text. A user's function may have any."""

    __repr__ = str.__str__


class Problem(Struct, frozen=True, cache_hash=True):
    """Shaped like the call it stands for; `str` gives its notation, which is its wisdom key."""

    op: str
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, op: str, args: tuple[Any, ...], keywords: Mapping[str, Any]) -> "Problem":
        return cls(op, args, tuple(sorted(keywords.items())))

    @property
    def operands(self) -> tuple[Operand, ...]:
        return tuple([leaf for leaf in leaves(self.args) if isinstance(leaf, Operand)])

    @property
    def is_users(self) -> bool:
        """Whether it is a call of a user's own function, rather than of an op."""
        return "." in self.op

    @property
    def kind(self) -> str:
        """An op's operands all have the same."""
        return self.operands[0].kind

    def __str__(self) -> str:
        parts = [*map(repr, self.args), *(f"{name}={value!r}" for name, value in self.keywords)]
        return f"{self.op}({', '.join(parts)})"
