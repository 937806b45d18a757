"""The steps that compute a framework's call: our ops, and conversions to its own forms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from linwise.core.errors import Unplanned
from linwise.core.problem import DType, Operand, Problem, Shape, leaves, map_leaves
from linwise.interpose.frameworks.values import DTYPES, Step, Unused, Value
from linwise.ops import op_named
from linwise.ops.base import USUAL, CallOptions
from linwise.ops.signs import Steps
from linwise.ops.translation import FreeSigns
from linwise.tasks.base import Task
from linwise.tasks.blocks import common_stack
from linwise.tasks.matrices import real_dtype

_MOST_ROWS_IN_ORDER = 75  # As in signs.hpp.


class Convention(NamedTuple):
    """What may differ between versions of a framework, or between the libraries under it."""

    signs: Steps | None = None  # None if they are not known.
    # Whether the LU factors of a real matrix in C order are those of its transpose.
    factors_transpose: bool = False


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
        self._count, self.steps = len(operands), list[Step]()
        self.results: Sequence[Value | Unused | None] = ()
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
        self.steps.append(Step(inputs, results, problem, options, {}))
        return results if results[1:] else results[0]

    def convert(self, x: Value, dtype: Any = None, **options: int) -> Value:
        """See conversions.cpp for the options."""
        dtype = np.dtype(dtype or x.dtype)
        is_same = dtype == x.dtype and not options
        return x if is_same else self._conversion("convert", x, dtype, x.sides, **options)

    def overrule(self, **kernel_options: float) -> None:
        """Those of the last step."""
        self.steps[-1].kernel_options.update(kernel_options)

    def copy(self, x: Value, padded_rows: int = 0) -> Value:
        """For a result with strides that no kernel can write."""
        return replace(self._conversion("convert", x, x.dtype, x.sides), padded_rows=padded_rows)

    def conjugate(self, x: Value) -> Value:
        return self.convert(x, conjugate=1) if x.is_complex else x

    def zeros(self, like: Value) -> Value:
        """One for each member of the stack, as LAPACK's `info` is."""
        return self._conversion("zeros", like, np.dtype(np.int32), ())

    def row_order(self, pivots: Value, dtype: Any) -> Value:
        return self._conversion("row_order", pivots, np.dtype(dtype), pivots.sides)

    def determinant(self, factors: Value, pivots: Value, as_logarithm: bool) -> list[Value]:
        dtypes = [factors.dtype, *[real_dtype(factors.dtype)] * as_logarithm]
        results = [self._new(dtype, factors.stack, 0) for dtype in dtypes]
        self._add_conversion("determinant", [factors, pivots], results)
        return results

    def _conversion(self, name: str, x: Value, dtype: DType, sides: Shape, **options: int) -> Value:
        result = self._new(dtype, (*x.stack, *sides), len(sides))
        self._add_conversion(name, [x], [result], to=DTYPES.index(dtype), **options)
        return result

    def _add_conversion(
        self, name: str, inputs: Sequence[Value], results: Sequence[Value], **options: int
    ) -> None:
        self.steps.append(Step(inputs, results, None, USUAL, dict(options), name))

    def _new(self, dtype: DType, shape: Shape, core: int) -> Value:
        self._count += 1
        return Value(self._count - 1, dtype, shape, core)

    def give(self, *results: Value | Unused | None, by_columns: bool | list[bool]) -> None:
        """In the original's order, with None for one that is not to be written.

        `by_columns` is for all the matrices, or else a list for every result.
        """
        if isinstance(by_columns, bool):
            by_columns = [by_columns and isinstance(x, Value) and x.core == 2 for x in results]
        self.results = [
            replace(x, by_columns=order) if isinstance(x, Value) else x
            for x, order in zip(results, by_columns, strict=True)
        ]

    @property
    def computed(self) -> list[int]:
        """The numbers of the results that have values."""
        return [i for i, x in enumerate(self.results) if isinstance(x, Value)]
