"""A sum of products over labelled axes, as `numpy.einsum` writes it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from linwise.core import references
from linwise.core.errors import Invalid
from linwise.core.problem import Array, DType, Shape
from linwise.tasks.base import Random, Task
from linwise.tasks.blocks import Block, Shaped
from linwise.tasks.library import Library
from linwise.tasks.samples import noise


class Whole(Block, frozen=True):
    """An array of any shape, which is no stack and has no axis to put in."""

    @property
    def stack(self) -> Shape:
        return ()

    @property
    def rows(self) -> int:
        return self.size

    @property
    def cols(self) -> int:
        return 1


class Labels(NamedTuple):
    """A letter for each axis, with any ellipsis written out."""

    operands: tuple[str, ...]
    result: str

    @classmethod
    def read(cls, subscripts: str, ranks: Sequence[int]) -> "Labels":
        """Both of NumPy's parsers must accept it, since the one in Python lets more pass."""
        units = [np.ones((1,) * rank) for rank in ranks]
        try:
            references.einsum(subscripts, *units)
            inputs, result, _ = references.parse_einsum([subscripts, *units])
        except (ValueError, IndexError) as error:
            raise Invalid(str(error)) from None
        return cls(tuple(inputs.split(",")), result)

    def lengths(self, shapes: Sequence[Shape]) -> dict[str, int]:
        """An axis of length 1 broadcasts, unless its label repeats in the same operand."""
        lengths: dict[str, int] = {}
        for labels, shape in zip(self.operands, shapes, strict=True):
            own = dict(zip(labels, shape, strict=True))
            for label, length in zip(labels, shape, strict=True):
                known = lengths.get(label, 1)
                if own[label] != length or 1 != known != length != 1:
                    raise Invalid(f"the shapes {', '.join(map(str, shapes))} do not fit the labels")
                lengths[label] = length if known == 1 else known
        return lengths


class Einsum(Task):
    """The operands keep their own dtypes. The result lies in memory as NumPy's would."""

    name = kernel = primitive = "einsum"
    tolerance, is_fused, has_c_plan = 16, True, False

    def __init__(self, subscripts: str, operands: Sequence[Shaped], dtype: DType) -> None:
        self.subscripts = subscripts
        self.labels = Labels.read(subscripts, [len(x.shape) for x in operands])
        self.lengths = self.labels.lengths([x.shape for x in operands])
        self.are_by_columns = [getattr(x, "layout", "C") == "F" for x in operands]
        result = Whole(dtype, tuple(self.lengths[label] for label in self.labels.result))
        flops = len(operands) * math.prod(self.lengths.values())
        super().__init__([Whole(x.dtype, x.shape) for x in operands], [result], flops)

    @property
    def dtype(self) -> DType:
        return self.results[0].dtype

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        tensors = (library.cast(x, self.dtype) for x in matrices)
        return [library.primitive("einsum", *tensors, self.subscripts)]

    def sample(self, random: Random) -> Sequence[Array]:
        def values(block: Block) -> Array:
            if block.dtype.char in "fdFD":
                return noise(block, random)
            return random.integers(0, 3, block.shape).astype(block.dtype)

        return [*map(values, self.inputs)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        """Against the plain sum's bound, which has a rounding for each factor and each term."""
        wide = [x.astype(np.result_type(x, float)) for x in matrices]
        exact, bound = (
            np.einsum(self.subscripts, *operands, optimize=True)
            for operands in (wide, map(np.abs, wide))
        )
        terms = math.prod(self.lengths.values()) / self.results[0].size
        allowed = (len(wide) + terms) * np.finfo(self.dtype).eps * bound
        return float(np.max(abs(results[0] - exact) / (allowed + np.finfo(float).tiny)))
