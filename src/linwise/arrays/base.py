"""What an array kind provides."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.problem import Array, DType
from linwise.tasks.base import Task
from linwise.tasks.blocks import Block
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

    def node(self, task: Task, tensors: Sequence[Any]) -> Any:
        """The task in the framework's own ops, so gradients and devices are its business."""
        results = task.formula(self, *task.as_matrices(tensors))
        return _packed([x.from_matrices(y) for x, y in zip(task.results, results, strict=True)])

    def node_or_nan(self, task: Task, tensors: Sequence[Any], may_be_infinite: bool) -> Any:
        """A matrix that fails is replaced before it can, so it adds nothing to any gradient."""
        library = self.forgiving()
        matrices = [
            x if block.dtype.kind == "i" else library.forgive(x, ~self.is_finite(x))
            for block, x in zip(task.inputs, task.as_matrices(tensors), strict=True)
        ]
        pairs = zip(task.results, task.formula(library, *matrices), strict=True)
        results = [(block, block.from_matrices(value)) for block, value in pairs]
        is_sound = ~library.forgiven()
        for block, value in () if may_be_infinite else results:
            if block.dtype.kind != "i" and not block.may_be_nan:
                is_sound = is_sound & self.is_finite(block.as_matrices(value))

        def blanked(block: Block, value: Any) -> Any:
            is_kept = is_sound[(..., *[None] * (block.has_rows + block.has_cols))]
            if block.dtype.kind == "i":
                return value if block.has_rows else self.xp.where(is_kept, value, -1)
            return self.xp.where(is_kept, value, np.nan)

        return _packed([blanked(*pair) for pair in results])


def _packed(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
