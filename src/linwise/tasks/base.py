"""What every task provides, and what its runners return."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from linwise.core.problem import Array, DType
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.blocks import Block, common_stack
from linwise.tasks.library import Library

__all__ = ["Assume", "Block", "Partial", "Random", "Runner", "Screened", "Task", "parts"]

# Takes the inputs. Returns the one result or a tuple of them, a `Partial`, or None to doubt all.
Runner: TypeAlias = Callable[..., Any]
Random: TypeAlias = "np.random.Generator"
# The results, and for each matrix whether they may be wrong.
Screened: TypeAlias = tuple[Sequence[Array], Any]


class Partial(Struct):
    """The result for a stack, in which the reference must redo some matrices."""

    result: Any
    doubtful: Array  # Their numbers, counted in C order and ascending.


def parts(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


class Assume(IntEnum):
    """What is known of a square matrix. From `POSITIVE` on, one triangle stands for it."""

    NOTHING = 0
    GENERAL = 1
    POSITIVE = 2
    SYMMETRIC = 3
    HERMITIAN = 4


class Task(ABC):
    """A piece of mathematics at given shapes, whatever it was called and whoever computes it.

    A subclass checks the shapes in `__init__`, raising `Invalid`, and passes on options of its own.
    Each becomes an attribute, and reaches the native kernel under the same name.
    """

    SECONDS_A_CALL: ClassVar[float] = 5e-7

    name: ClassVar[str]  # Its key in the backends' tables.
    kernel: str  # Its native kernel, which related tasks may share.
    primitive: str | None  # What an array library must supply, if one can keep the contract.
    beyond_formula: str | None = None  # The call, in words, if `formula` cannot express it.
    tolerance: ClassVar[float] = 30  # The largest `error` accepted, as in LAPACK's tests.
    iteration_seconds: float = 0  # A guess for the steps that run far below a product's speed.
    # The candidate that is a routed call's own routine, if that is likely to be as fast as any.
    incumbent: str | None = None
    takes_any_order: ClassVar[bool] = False  # Its kernels can write results by rows too.
    pulls_back_in_pieces: ClassVar[bool] = True  # A piece at a time needs less memory.
    is_fused: ClassVar[bool] = False  # Frameworks' compilers fuse it with its neighbours.
    has_c_plan: ClassVar[bool] = True  # careful/ has a kernel for it.
    is_for_tensors = False
    signs: str | None = None  # Those of src/native/signs.hpp, in place of tasks/phase.py's rule.

    # What `pullback` reads: how many of the first inputs, and whether the results.
    recalled_inputs = 0
    recalls_results: ClassVar[bool] = True
    inverted_result: int | None = None  # One that `pullback` substitutes with, or None.
    # What a framework would derive from `formula` is wrong at some inputs, or far less accurate.
    needs_own_pullback: ClassVar[bool] = False
    has_spare_columns = False  # As a full Q has. PyTorch's derivative ignores or refuses them.
    factors_again: ClassVar[bool] = False  # `pullback` does; a framework keeps its factors.

    # Plug-ins may read these from any task.
    lower = transpose = conjugate = unit_diagonal = check_finite = False
    assume = Assume.NOTHING

    def __init__(
        self, inputs: Sequence[Block], results: Sequence[Block], flops: float, **options: Any
    ) -> None:
        self.inputs, self.results, self.flops = tuple(inputs), tuple(results), flops
        self.stack = common_stack(*(block.stack for block in inputs))
        self.count = math.prod(self.stack)
        self.nbytes = sum(block.size * block.dtype.itemsize for block in (*inputs, *results))
        self.options = options
        vars(self).update(options)

    @property
    def dtype(self) -> DType:
        return self.inputs[0].dtype

    @property
    def rough_seconds(self) -> float:
        """A good implementation's time, to within a few times. Never reported as measured."""
        flops = self.flops * (4 if self.dtype.kind == "c" else 1)
        return self.SECONDS_A_CALL + flops / 3e10 + self.nbytes / 1e10 + self.iteration_seconds

    def checking_finite(self) -> Self:
        task = copy.copy(self)
        task.check_finite, task.options = True, self.options | {"check_finite": True}
        return task

    def with_signs(self, signs: str) -> Self:
        """Only our own kernels heed them."""
        task = copy.copy(self)
        task.signs, task.options = signs, self.options | {"signs": signs}
        return task

    def by_rows(self) -> Self:
        """With results in C order, if its kernels can write them so."""
        task = copy.copy(self)
        if self.takes_any_order:
            task.results = tuple(replace(block, by_columns=False) for block in self.results)
        return task

    def for_tensors(self) -> Self:
        """With results that a framework can take over, where otherwise it would copy them."""
        task = self.by_rows()
        task.is_for_tensors = True
        return task

    @property
    def is_resizable(self) -> bool:
        """Whether a kernel can tell its results' sizes from those of any inputs of the class."""
        return True

    def simplified(self) -> "Task":
        """The form in which backends are given it."""
        return self

    def adapt(self, run: Runner) -> Runner:
        """Makes a runner of `simplified()` into one of this task."""
        return run

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        """The results from a library's primitives, unchecked. Without one, set `beyond_formula`."""
        raise NotImplementedError

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        """The inputs' gradients, or None, over the results' stack or already summed over it.

        Without one, a framework that follows a call runs and differentiates `formula`.
        """
        raise NotImplementedError

    @property
    def has_pullback(self) -> bool:
        return type(self).pullback is not Task.pullback

    def recalls(self, wanted: Sequence[bool]) -> Sequence[bool]:
        """Which inputs, and then results, `pullback` reads. A program may overwrite the others."""
        inputs = [position < self.recalled_inputs for position in range(len(self.inputs))]
        return [*inputs, *[self.recalls_results] * len(self.results)]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        """`formula` on NumPy arrays. The caller sees to inputs and results that are not finite."""
        return self.formula(library, *matrices), False

    @abstractmethod
    def sample(self, random: Random) -> Sequence[Array]:
        """Well-conditioned inputs, with noise in any part that must be ignored."""

    @abstractmethod
    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        """LAPACK's test ratio: the residual over the norms, the size and epsilon."""

    def error_of(self, result: Any, *operands: Array) -> float:
        """`error`, for what a runner takes and returns."""
        results = [np.asarray(part) for part in parts(result)[: len(self.results)]]
        return self.error(results, *self.as_matrices(operands))

    def as_matrices(self, operands: Sequence[Any]) -> list[Any]:
        return [block.as_matrices(x) for block, x in zip(self.inputs, operands, strict=True)]
