"""Picks matrices out of a call's broadcast stack, and writes their results back."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.base import parts
from linwise.tasks.blocks import common_stack

Where: TypeAlias = tuple[Any, ...]


class Members:
    def __init__(self, arrays: Sequence[Array], core_axes: Sequence[int]) -> None:
        self.arrays = arrays
        self._stacks = [x.shape[: x.ndim - n] for x, n in zip(arrays, core_axes, strict=True)]
        self._core_axes = core_axes
        self.stack = common_stack(*self._stacks)
        self.count = math.prod(self.stack)

    def index(self, numbers: Any) -> Where:
        """One number selects a lone matrix, and several a stack of them."""
        if len(numbers) > 1:
            return np.unravel_index(numbers, self.stack)
        return (numbers[0],) if len(self.stack) == 1 else np.unravel_index(numbers[0], self.stack)

    def at(self, where: Where) -> list[Array]:
        def picked(x: Array, own: tuple[int, ...]) -> Array:
            if own and own != self.stack:
                x = np.broadcast_to(x, self.stack + x.shape[len(own) :])
            return x[where] if own else x

        return list(map(picked, self.arrays, self._stacks))

    def are_finite(self, where: Where) -> Any:
        found: Any = np.True_
        for x, axes in zip(self.at(where), self._core_axes, strict=True):
            found = found & np.isfinite(x).all(axis=tuple(range(-axes, 0)))
        return found

    def benign(self) -> list[Array]:
        """Operands for one matrix, on which nothing fails: identities, and zeros for vectors."""
        cores = [x.shape[len(own) :] for x, own in zip(self.arrays, self._stacks, strict=True)]
        return [
            np.eye(*core, dtype=x.dtype) if len(core) == 2 else np.full(core, not core, x.dtype)
            for x, core in zip(self.arrays, cores, strict=True)
        ]

    def blank(self, example: Any) -> Any:
        """A result in which every matrix has failed, given that of one that has not."""

        def stacked(part: Array | None) -> Any:
            if part is None:
                return None
            by_columns = part.ndim == 2 and not part.flags.c_contiguous
            empty = np.empty(self.stack + part.shape[:: -1 if by_columns else 1], part.dtype)
            self.write_nan(whole := empty.mT if by_columns else empty, (...,))
            return whole[()]

        return tuple(map(stacked, example)) if isinstance(example, tuple) else stacked(example)

    @staticmethod
    def write(result: Any, where: Where, values: Any) -> None:
        for part, value in zip(parts(result), parts(values), strict=True):
            if part is not None:
                part[where] = value

    def write_nan(self, result: Any, where: Where) -> None:
        """Pivots and orders are left as if nothing had been exchanged, and a rank is -1."""
        for part in (part for part in parts(result) if part is not None):
            if part.dtype.kind == "i":
                part[where] = np.arange(part.shape[-1]) if part.ndim > len(self.stack) else -1
            else:
                part[where] = complex(np.nan, np.nan) if part.dtype.kind == "c" else np.nan
