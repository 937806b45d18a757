"""`lu_factor` and `lu_solve`."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.namesakes import scipy_linalg
from linwise.core.problem import Array, DType, Operand
from linwise.ops.base import Call, Computed, Flags, Invalid, Op, Random, Unplanned, lapack_dtype
from linwise.ops.guard import doubting
from linwise.ops.linear_system import LinearSystem, through_triangles, trans_code, transformed
from linwise.ops.matrices import (
    diagonal,
    dominant,
    noise,
    norm,
    plainly_stored,
    probes,
    ratio,
    shuffled_dominant,
    triangle,
)
from linwise.ops.pivot_screen import lu_suspects
from linwise.tasks.base import Block, Runner, Task
from linwise.tasks.pivots import permuted_rows, row_order

_PIVOT = np.dtype(np.int32)


def _triangles(factors: Array) -> tuple[Array, Array]:
    rank = min(factors.shape[-2:])
    lower = np.tril(factors[..., :rank], -1)
    diagonal(lower[..., :rank, :])[...] = 1
    return lower, np.triu(factors[..., :rank, :])


class LuFactor(Op):
    name = "lu_factor"
    defaults: ClassVar = {"check_finite": True}

    @staticmethod
    def bind(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Call:
        """The pair `(lu, piv)` of a pivoted LU factorisation, like `scipy.linalg.lu_factor`.

        Row `i` was exchanged with row `piv[i]`. A zero pivot gives a `LinAlgWarning`.
        """
        return Call((a,), {"check_finite": bool(check_finite)})

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        if operands[0].ndim < 2:
            raise Invalid(f"expected a matrix or a stack of them, not {operands[0]}")

    def task(self, call: Call) -> Task:
        (a,) = call.operands
        rank = min(a.shape[-2:])
        pivots = Block(_PIVOT, (*a.shape[:-2], rank), has_cols=False)
        return Task(
            kernel="lu_factor",
            primitive="lu",
            stack=a.shape[:-2],
            inputs=(Block(a.dtype, a.shape),),
            results=(Block(a.dtype, a.shape, by_columns=True), pivots),
            flops=a.size * rank * 2 / 3,
            **call.flags,
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return tuple(scipy_linalg("lu_factor")(plainly_stored(operands[0]), **flags))

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        results = primitive(*matrices)
        if results is None or not results[0].diagonal(0, -2, -1).all():
            return None
        return doubting(results, lu_suspects(results[0]))

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        return [shuffled_dominant(call.operands[0], random)]

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        (a,), (lower, upper) = operands, _triangles(result[0])
        columns = probes(a.shape[-1], a.dtype)
        exchanged = permuted_rows(a @ columns, row_order(result[1], a.shape[-2]))
        return ratio(lower @ (upper @ columns) - exchanged, norm(a), a.shape[-1])


class LuSolve(LinearSystem):
    name = "lu_solve"
    defaults: ClassVar = {"trans": 0, "check_finite": True}

    @staticmethod
    def bind(
        lu_and_piv: Any,
        b: Any,
        trans: int = 0,
        overwrite_b: bool = False,
        check_finite: bool = True,
    ) -> Call:
        """Solve `a x = b` given `lu_factor(a)`, like `scipy.linalg.lu_solve`.

        `trans` is 0 for `a`, 1 for its transpose and 2 for its conjugate transpose. Raises
        `ValueError` for a pivot that is not a row of `a`.
        """
        factors, pivots = lu_and_piv
        flags = {"trans": trans_code(trans), "check_finite": bool(check_finite)}
        return Call((factors, pivots, b), flags)

    def arguments(self, operands: Sequence[Any], flags: Flags) -> tuple[Any, ...]:
        return (operands[0], operands[1]), operands[2]

    def dtypes(self, given: Sequence[DType]) -> Sequence[DType]:
        if given[1].kind not in "iu":
            raise Unplanned("the pivots are not integers")
        dtype = lapack_dtype(given[0], given[2])
        return dtype, _PIVOT, dtype

    def convert(self, arrays: Sequence[Array]) -> list[Array]:
        factors, pivots, b = arrays
        if pivots.dtype.kind in "iu" and not np.can_cast(pivots.dtype, _PIVOT):
            # Narrowing must not wrap a bad pivot round into a good one.
            pivots = pivots.clip(-1, np.iinfo(_PIVOT).max)
        return super().convert([factors, pivots, b])

    def blocks(self, operands: Sequence[Operand]) -> list[Block]:
        factors, _, b = super().blocks(operands)
        return [factors, Block(_PIVOT, operands[1].shape, has_cols=False), b]

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        factors, pivots, _ = operands
        if pivots.shape[-1:] != factors.shape[-1:]:
            raise Invalid(f"the pivots {pivots} do not belong to {factors}")
        super().validate(operands, flags)

    def system_task(self, call: Call, columns: int, count: int, **shapes: Any) -> Task:
        # SciPy checks only b, and a bad entry there always shows in x, so there is no flag for it.
        return Task(
            kernel="lu_solve",
            primitive="solve_triangular",
            flops=2 * count * columns * math.prod(call.operands[0].shape[-2:]),
            transpose=call.flags["trans"] > 0,
            conjugate=call.flags["trans"] == 2,
            **shapes,
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        factors, pivots, b = (plainly_stored(np.asarray(operand)) for operand in operands)
        if not _in_range(pivots, rows := factors.shape[-1]):
            raise ValueError(f"every pivot must be a row number from 0 to {rows - 1}")
        # SciPy's wrapper renumbers the pivots in place while it runs.
        return scipy_linalg("lu_solve")((factors, pivots.copy()), b, **flags)

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        factors, pivots, b = matrices
        if not (_in_range(pivots, factors.shape[-1]) and diagonal(factors).all()):
            return None
        order = row_order(pivots[..., 0], factors.shape[-1])
        lower = triangle(factors, lower=True, unit_diagonal=True)
        if not task.transpose:
            x = through_triangles(primitive, lower, factors, permuted_rows(b, order))
            return None if x is None else [x]
        lower, upper = (transformed(part, 1 + task.conjugate) for part in (factors, lower))
        x = through_triangles(primitive, lower, upper, b)
        return None if x is None else [permuted_rows(x, order.argsort())]

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        factors, pivots, b = call.operands
        n = pivots.shape[-1]
        exchanges = random.integers(np.arange(n), n, pivots.shape)
        return dominant(factors, random), exchanges, noise(b, random)

    def factors(self, *operands: Array, **flags: Any) -> Sequence[Array]:
        lower, upper = _triangles(operands[0])
        lower = permuted_rows(lower, row_order(operands[1], lower.shape[-1]).argsort())
        trans = flags["trans"]
        return (transformed(upper, trans), transformed(lower, trans)) if trans else (lower, upper)


def _in_range(pivots: Array, rows: int) -> bool:
    return bool(((pivots >= 0) & (pivots < rows)).all())
