"""One op with its flags, as a step that a framework records, transforms or compiles."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from linwise.tasks.base import Task
from linwise.tasks.gradients import Record

USUAL_LENGTH = 1024  # Of a stack whose length a tracer does not know.

_LARGEST_SMALL_SIDE = 32
_SHORTEST_LONG_STACK = 8
_SECONDS_WORTH_A_DETOUR = 1.5e-5


class GraphKernel(NamedTuple):
    """A native kernel that runs without Python; see src/native/frameworks/call.hpp."""

    description: str
    task: Task  # What it computes, perhaps in a wider dtype than the node's.


class Node(ABC):
    """It holds for any shapes. Tensors come in the dtypes that the op computes in."""

    spares_failed: bool  # A matrix that fails gives NaN, and adds nothing to a gradient.
    insists: bool  # The user has named backends, so the framework's own op is no shortcut.
    enters_graphs: bool  # Our kernels go into graphs that may be saved.

    @abstractmethod
    def task(self, tensors: Sequence[Any]) -> Task:
        """With 1 for each axis of a stack whose length is not known."""

    @abstractmethod
    def on_arrays(self, *arrays: Any) -> Any:
        """The planner's answer, error or warning."""

    @abstractmethod
    def by_framework(self, task: Task, *tensors: Any) -> Any:
        """In the framework's own ops."""

    @abstractmethod
    def gradients(self, task: Task, record: Record, given: Sequence[Any]) -> list[Any]:
        """Those of the inputs, given those of the results."""

    @abstractmethod
    def is_served(self, task: Task) -> bool:
        """False if the planner would refuse it, as for want of wisdom."""

    @abstractmethod
    def graph_scope(self) -> str:
        """A name for TensorFlow's own ops, by which our kernels know to serve them as they run."""

    @abstractmethod
    def graph_kernel(self, tensors: Sequence[Any]) -> GraphKernel | None:
        """None where the framework's own op is the better choice."""


def is_small(task: Task) -> bool:
    return all(max(x.rows, x.cols) <= _LARGEST_SMALL_SIDE for x in task.inputs)


def is_long_stack(task: Task, times: float = 1) -> bool:
    """Of small matrices, which frameworks give to LAPACK one by one, so that we surely gain."""
    is_long = task.count * times >= _SHORTEST_LONG_STACK
    seconds = (task.rough_seconds - task.SECONDS_A_CALL) * times
    return is_long and is_small(task) and seconds > _SECONDS_WORTH_A_DETOUR


def result_shapes(task: Task, stack: Sequence[Any]) -> list[tuple[Any, ...]]:
    """For another stack of the same depth."""
    return [(*stack, *block.shape[len(task.stack) :]) for block in task.results]


def stacked(task: Task, tensors: Sequence[Any], is_batched: Sequence[bool]) -> list[Any]:
    """For a vectorising map: each batch, along the first axis, becomes the outermost stack.

    The op's results must then be reshaped to `result_shapes`, since vectors have become matrices.
    """
    operands = []
    for block, tensor, has_batch in zip(task.inputs, tensors, is_batched, strict=True):
        tensor = tensor if block.dtype.kind == "i" else block.as_matrices(tensor)
        missing = len(task.stack) - len(block.stack)
        operands.append(tensor[(slice(None), *[None] * missing)] if has_batch else tensor)
    return operands
