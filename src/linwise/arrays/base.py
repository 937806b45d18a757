"""What an array kind provides."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import numpy as np

from linwise.arrays import is_wrapped, kind_of_type
from linwise.arrays.node import Node
from linwise.core.errors import UsageError
from linwise.core.problem import Array, DType
from linwise.tasks.algebra import Conventions
from linwise.tasks.base import Runner, Task
from linwise.tasks.blocks import Block
from linwise.tasks.library import Library

PLAIN_TYPES = frozenset({bool, int, float, str, type(None)})


class OutOfReach(Exception):  # noqa: N818
    """Its framework must be told what becomes of a tensor: for a gradient, a device or a tracer."""


class Kind(Library):
    name: ClassVar[str]  # Its mark in the notation.
    types: ClassVar[Any]  # Of its tensors, for `isinstance`.
    singular: ClassVar[tuple[type[Exception], ...]] = ()  # Errors that become `LinAlgError`.
    is_mutable: ClassVar[bool] = False
    conventions: ClassVar = Conventions()
    # What tells calls with gradients apart: tests of the thread, the first of which is false if no
    # gradient can be wanted, and attributes of each tensor. With no tests, its tracers are types.
    states: ClassVar[tuple[Callable[[], bool], ...]] = ()
    attributes: ClassVar[tuple[str, ...]] = ()
    # Whether results of plain tensors may have shapes that depend on their values, as SciPy's do.
    has_scipys_results: ClassVar[bool] = False

    @abstractmethod
    def tensor(self, value: Any, beside: Any) -> Any:
        """The value as a tensor, on the device of another."""

    @abstractmethod
    def is_traced(self) -> bool:
        """Whether a tracer or a transform must see each op."""

    @abstractmethod
    def memory(self, tensor: Any) -> Array:
        """As a NumPy array, without a copy. Raises `OutOfReach`."""

    @abstractmethod
    def unwatched(self, tensor: Any) -> Array:
        """Its `memory`, unless a derivative is being taken through it."""

    @abstractmethod
    def wrap(self, array: Array) -> Any:
        """A tensor on the CPU, which may take over a fresh array's memory."""

    @abstractmethod
    def traits(self, tensor: Any) -> Hashable:
        """All of a tensor that `embedding` goes by."""

    @abstractmethod
    def embedding(self, node: Node, task: Task, like: Sequence[Any]) -> Runner:
        """Computes a node on tensors like these, so that their framework can follow.

        If it has a `shortcut`, that may serve while `states` and `attributes` are as they are now.
        """

    @abstractmethod
    def detached(self, tensor: Any) -> Array:
        """Its values, to look at, from any device."""

    @abstractmethod
    def copy(self, tensor: Any) -> Any:
        """One that can be written to without consequence."""

    @abstractmethod
    def wait_for(self, tensor: Any) -> None:
        """Until it has been computed. A call may only have put that in a queue."""

    @abstractmethod
    def accelerator_of(self, tensor: Any) -> str | None:
        """The kind of device that it is on, unless that is the CPU."""

    @abstractmethod
    def dtype_name(self, tensor: Any) -> str:
        """The framework's own, which NumPy may lack."""

    def view(self, value: Any) -> Any:
        """A tensor as a NumPy array in the same memory, and anything else as it is."""
        if isinstance(value, self.types):
            return self.unwatched(value)
        if type(value) is tuple:
            return tuple(map(self.view, value))
        is_plain = type(value) is np.ndarray or type(value) in PLAIN_TYPES
        if is_plain or (kind_of_type(value.__class__) == "numpy" and not is_wrapped(value)):
            return value
        raise OutOfReach

    def shows_in_attributes(self, tensors: Sequence[Any]) -> bool:
        """Whether any others with these `attributes` could be embedded just as they are."""
        return not self.is_traced()

    def write(self, out: Any, result: Any) -> Any:
        raise UsageError("`out` is for NumPy arrays and PyTorch tensors")

    def dtype_of(self, a: Any) -> DType:
        return np.dtype(self.dtype_name(a).replace("bfloat16", "float32"))

    def widened(self, tensor: Any) -> Any:
        """In a dtype that NumPy has."""
        return self.cast(tensor, self.dtype_of(tensor))

    def usable(self, dtype: DType) -> DType:
        """The nearest that the framework computes in."""
        return dtype

    def primitive(self, name: str, a: Any, *others: Any) -> Any:
        result = super().primitive(name, a, *others)
        if name != "solve_triangular" or self.replaces_failures:
            return result
        # A substitution may skip the division of a zero, and so never meet a zero pivot.
        return self.xp.where(~self.has_zero_on_diagonal(a)[..., None, None], result, np.nan)

    def evaluating(self, task: Task, like: Any) -> AbstractContextManager[object]:
        """Keeps from a formula the settings that a program made for its own arithmetic."""
        return nullcontext()

    def node(self, task: Task, tensors: Sequence[Any]) -> Any:
        """The task in the framework's own ops, so gradients and devices are its business."""
        results = task.formula(self, *task.as_matrices(tensors))
        return packed([x.from_matrices(y) for x, y in zip(task.results, results, strict=True)])

    def node_or_nan(self, task: Task, tensors: Sequence[Any], may_be_infinite: bool) -> Any:
        """A matrix that fails is replaced before it can, so it adds nothing to any gradient."""
        library = self.replacing_failures()
        matrices = [
            x if block.dtype.kind == "i" else library.with_identity_at(x, ~self.is_finite(x))
            for block, x in zip(task.inputs, task.as_matrices(tensors), strict=True)
        ]
        pairs = zip(task.results, task.formula(library, *matrices), strict=True)
        results = [(block, block.from_matrices(value)) for block, value in pairs]
        is_sound = ~library.replaced()
        for block, value in () if may_be_infinite else results:
            if block.dtype.kind != "i" and not block.may_be_nan:
                is_sound = is_sound & self.is_finite(block.as_matrices(value))

        def blanked(block: Block, value: Any) -> Any:
            is_kept = is_sound[(..., *[None] * (block.has_rows + block.has_cols))]
            if block.dtype.kind == "i":
                return value if block.has_rows else self.xp.where(is_kept, value, -1)
            return self.xp.where(is_kept, value, np.nan)

        return packed([blanked(*pair) for pair in results])


def packed(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
