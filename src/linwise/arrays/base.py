"""What an array kind provides."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.problem import Array, DType
from linwise.tasks.base import Task
from linwise.tasks.library import Library


class OutOfReach(Exception):  # noqa: N818
    """Only its framework may compute with a tensor: for its gradient, its device or a tracer."""


class Kind(Library):
    failure: ClassVar[type[Exception]]  # What the framework raises for a bad matrix.
    without_gradient: ClassVar[tuple[str, ...]] = ()  # Of its primitives.

    @abstractmethod
    def tensor(self, value: Any, beside: Any) -> Any:
        """The value as a tensor, on the device of another."""

    @abstractmethod
    def is_traced(self) -> bool:
        """Whether a tracer or a transform must see each op."""

    @abstractmethod
    def is_on_cpu(self, tensor: Any) -> bool: ...

    @abstractmethod
    def wrap(self, array: Array) -> Any:
        """A tensor with a fresh array's values."""

    @abstractmethod
    def detached(self, tensor: Any) -> Array:
        """Its values, to look at."""

    @abstractmethod
    def copy(self, tensor: Any) -> Any:
        """One that can be written to without consequence."""

    @abstractmethod
    def dtype_name(self, tensor: Any) -> str:
        """The framework's own, which NumPy may lack."""

    def view(self, value: Any) -> Any:
        """A tensor as a NumPy array in the same memory, and anything else as it is."""
        raise OutOfReach

    def write(self, out: Any, result: Any) -> Any:
        raise OutOfReach

    def dtype_of(self, a: Any) -> DType:
        return np.dtype(self.dtype_name(a).replace("bfloat16", "float32"))

    def node(self, task: Task, tensors: Sequence[Any], forgiving: bool = False) -> Any:
        """The task in the framework's own ops, so gradients and devices are its business.

        If `forgiving`, a matrix that fails gives NaN, and adds nothing to any gradient.
        """
        library, matrices = self.forgiving() if forgiving else self, task.as_matrices(tensors)
        if forgiving:
            matrices = [
                x if block.dtype.kind == "i" else library.forgive(x, ~self.is_finite(x))
                for block, x in zip(task.inputs, matrices, strict=True)
            ]
        results = []
        for block, value in zip(task.results, task.formula(library, *matrices), strict=True):
            value = block.from_matrices(value)
            if forgiving and block.dtype.kind != "i":
                is_sound = ~library.forgiven()[(..., *[None] * (block.has_rows + block.has_cols))]
                value = self.xp.where(is_sound, value, np.nan)
            results.append(value)
        return results[0] if len(results) == 1 else tuple(results)
