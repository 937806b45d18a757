"""Builds the plan for a framework's call, as src/native/frameworks/plan.hpp reads it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from linwise.backends import kernels
from linwise.backends.base import NativeKernel
from linwise.core.errors import Unplanned
from linwise.core.problem import DType, Operand, Problem, Shape, leaves, map_leaves
from linwise.ops import op_named
from linwise.ops.base import USUAL, CallOptions
from linwise.ops.signs import Steps
from linwise.ops.translation import FreeSigns
from linwise.tasks.base import Task
from linwise.tasks.blocks import Block, common_stack
from linwise.tasks.matrices import real_dtype

KernelFor = Callable[[Problem, CallOptions], tuple[Task, NativeKernel] | None]

_DTYPES = [*map(np.dtype, ("f4", "f8", "c8", "c16", "i4", "i8"))]  # As in array.hpp.
_MOST_ROWS_IN_ORDER = 75  # As in signs.hpp.


class Convention(NamedTuple):
    """What may differ between versions of a framework, or between the libraries under it."""

    signs: Steps | None = None  # None if they are not known.
    factors_transpose: bool = (
        False  # The LU factors of a real matrix in C order are its transpose's.
    )


class Value(Struct, frozen=True):
    """An operand, or a step's result: a stack of matrices, vectors or numbers."""

    number: int
    dtype: DType
    shape: Shape
    core: int = 2  # Its axes that are not the stack's.
    is_transposed: bool = False
    is_in_c_order: bool = False
    padded_rows: int = 0  # Unless it is 0, its strides are those of an array with this many.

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


class _Step(NamedTuple):
    inputs: Sequence[Value]
    results: Sequence[Value]
    problem: Problem | None  # None for a conversion.
    options: CallOptions
    kernel_options: dict[str, float]  # They overrule the task's.
    conversion: str = ""


class Plan:
    """A translation calls its methods in the order of the steps, and `give` last."""

    def __init__(
        self, kind: str, operands: Sequence[Operand], convention: Convention, any_signs: bool
    ) -> None:
        self._kind, self.convention, self._any_signs = kind, convention, any_signs
        self.operands = [
            Value(i, x.dtype, x.shape, is_in_c_order=x.layout == "C")
            for i, x in enumerate(operands)
        ]
        self._count, self._steps = len(operands), list[_Step]()
        self._results: Sequence[Value | Unused | None] = ()
        self._by_columns: dict[int, bool] = {}
        self.problem: Problem | None = None  # It decides whether the plan serves.
        self.has_signs = False

    def as_vectors(self, operand: Value) -> Value:
        self.operands[operand.number] = replace(operand, core=1)
        return self.operands[operand.number]

    def pose(self, name: str, *arguments: Any, **flags: Any) -> tuple[Problem, Task]:
        """Names the plan's problem, unless one has been. Raises `Unplanned`."""
        values = [x for x in leaves(arguments) if isinstance(x, Value)]
        if any(len(x.shape) < x.core for x in values):
            raise Unplanned("an operand is no matrix")
        if any(x.dtype != values[0].dtype for x in values if x.dtype.kind != "i"):
            raise Unplanned("its operands' dtypes differ")
        # The kernel meets a shared matrix once for each member of the stack, as the original does.
        stack = common_stack(*(x.stack for x in values))

        def described(x: Any) -> Any:
            if not isinstance(x, Value):
                return x
            column = (1,) * (x.core == 1 and x.dtype.kind != "i")
            return Operand(x.dtype, (*stack, *x.sides, *column), kind=self._kind)

        op = op_named(name)
        checks = {"check_finite": False} if "check_finite" in op.defaults else {}
        call = op.bound(map_leaves(described, arguments), flags | checks)
        problem = op.describe(call.operands, call.flags)
        self.problem = self.problem or problem
        return problem, op.task(call)

    def compute(self, name: str, *arguments: Any, has_signs: bool = False, **flags: Any) -> Any:
        """The op's result, or a list of them. With a vector on the right, the first is one too."""
        problem, task = self.pose(name, *arguments, **flags)
        self.has_signs |= has_signs
        signs = self.convention.signs if has_signs and not self._any_signs else None
        is_beyond_steps = task.kernel == "eig" and task.inputs[0].rows > _MOST_ROWS_IN_ORDER
        if has_signs and not self._any_signs and (is_beyond_steps or not signs):
            raise FreeSigns(problem)
        inputs = [x for x in leaves(arguments) if isinstance(x, Value)]
        results = [self._new(x.dtype, x.shape, x.has_rows + x.has_cols) for x in task.results]
        if inputs[-1].core == 1:
            results[0] = replace(results[0], shape=results[0].shape[:-1], core=1)
        options = CallOptions(tolerances=op_named(name).routed_tolerances, signs=signs)
        self._steps.append(_Step(inputs, results, problem, options, {}))
        return results if results[1:] else results[0]

    def convert(self, x: Value, dtype: Any = None, **options: int) -> Value:
        """See conversions.cpp for the options."""
        dtype = np.dtype(dtype or x.dtype)
        is_same = dtype == x.dtype and not options
        return x if is_same else self._conversion("convert", x, dtype, x.sides, **options)

    def overrule(self, **kernel_options: float) -> None:
        """Those of the last step."""
        self._steps[-1].kernel_options.update(kernel_options)

    def copy(self, x: Value, padded_rows: int = 0) -> Value:
        """For a result with strides that no kernel can write."""
        return replace(self._conversion("convert", x, x.dtype, x.sides), padded_rows=padded_rows)

    def conjugate(self, x: Value) -> Value:
        return self.convert(x, conjugate=1) if x.is_complex else x

    def zeros(self, like: Value, dtype: Any = np.int32) -> Value:
        """One for each member of the stack, as LAPACK's `info` is."""
        return self._conversion("zeros", like, np.dtype(dtype), ())

    def row_order(self, pivots: Value, dtype: Any) -> Value:
        return self._conversion("row_order", pivots, np.dtype(dtype), pivots.sides)

    def determinant(self, factors: Value, pivots: Value, as_logarithm: bool) -> list[Value]:
        dtypes = [factors.dtype, *[real_dtype(factors.dtype)] * as_logarithm]
        results = [self._new(dtype, factors.stack, 0) for dtype in dtypes]
        self._add_conversion("determinant", [factors, pivots], results)
        return results

    def _conversion(self, name: str, x: Value, dtype: DType, sides: Shape, **options: int) -> Value:
        result = self._new(dtype, (*x.stack, *sides), len(sides))
        self._add_conversion(name, [x], [result], to=_DTYPES.index(dtype), **options)
        return result

    def _add_conversion(
        self, name: str, inputs: Sequence[Value], results: Sequence[Value], **options: int
    ) -> None:
        self._steps.append(_Step(inputs, results, None, USUAL, dict(options), name))

    def _new(self, dtype: DType, shape: Shape, core: int) -> Value:
        self._count += 1
        return Value(self._count - 1, dtype, shape, core)

    def give(self, *results: Value | Unused | None, by_columns: bool | list[bool]) -> None:
        """In the original's order, with None for one that is not to be written.

        `by_columns` is for all the matrices, or else a list for every result.
        """
        self._results = results
        for place, x in enumerate(results):
            if isinstance(x, Value):
                order = (
                    by_columns[place]
                    if isinstance(by_columns, list)
                    else by_columns and x.core == 2
                )
                self._by_columns[x.number] = order != x.is_transposed

    @property
    def computed(self) -> list[int]:
        """The numbers of the results that have values."""
        return [i for i, x in enumerate(self._results) if isinstance(x, Value)]

    def text(self, kernel_for: KernelFor, threads: int | None = None) -> str:
        return "\n".join(self._lines(kernel_for, threads))

    def _lines(self, kernel_for: KernelFor, threads: int | None) -> Iterator[str]:
        yield from (f"operand {x.core}" for x in self.operands)
        given = {x.number: (i, x) for i, x in enumerate(self._results) if isinstance(x, Value)}
        for step in self._steps:
            description, orders = self._described(step, kernel_for, threads)
            for made, order in zip(step.results, orders, strict=True):
                place, x = given.get(made.number, (-1, made))
                by_columns = self._by_columns.get(x.number, order) != x.is_transposed
                dtype = _DTYPES.index(x.dtype)
                yield f"array {dtype} {by_columns:d} {x.padded_rows} {place} {x.is_transposed:d}"
            uses = (f"{x.number} {x.is_transposed:d}" for x in (*step.inputs, *step.results))
            yield f"step {' '.join(uses)} : {description}"
        for place, result in enumerate(self._results):
            if isinstance(result, Unused):
                sizes = " ".join(map(str, result.shape))
                yield f"unused {_DTYPES.index(result.dtype)} {place} {sizes}"

    def _described(
        self, step: _Step, kernel_for: KernelFor, threads: int | None
    ) -> tuple[str | None, list[bool]]:
        """With whether the kernel writes each result by columns."""
        orders = [self._by_columns.get(x.number, False) for x in step.results]
        if not step.problem:
            words: list[object] = [step.conversion, len(step.inputs), len(step.results)]
            for x in (*step.inputs, *step.results):
                by_columns = x in step.results and orders[step.results.index(x)]
                words += [*(*x.sides, -1, -1)[:2], int(by_columns)]
            words += [word for option in step.kernel_options.items() for word in option]
            return " ".join(map(str, words)), orders
        if not (found := kernel_for(step.problem, step.options)):
            raise Unplanned("linwise has no kernel for it")
        task, kernel = found
        task.inputs = tuple(map(_fitted, task.inputs, step.inputs))
        task.results = tuple(
            replace(
                _fitted(block, x), by_columns=order if task.takes_any_order else block.by_columns
            )
            for block, x, order in zip(task.results, step.results, orders, strict=True)
        )
        task.options = task.options | step.kernel_options
        tuning = dict(kernel.tuning)
        tuning["threads"] = min(tuning["threads"], threads or tuning["threads"])
        description = kernels.described(task, kernel._replace(tuning=tuple(tuning.items())))
        return description, [block.by_columns for block in task.results]


def _fitted(block: Block, x: Value) -> Block:
    """A task has a column where the framework has a stack of vectors."""
    is_vector = x.core < block.has_rows + block.has_cols
    return replace(block, shape=x.shape, has_cols=block.has_cols and not is_vector)
