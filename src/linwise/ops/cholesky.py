"""`cholesky`, `cho_factor` and `cho_solve`."""

import math
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from linwise.core.namesakes import scipy_linalg
from linwise.core.problem import Array, Operand
from linwise.ops.base import Call, Computed, Flags, Op, Random
from linwise.ops.guard import doubting
from linwise.ops.linear_system import LinearSystem, through_triangles
from linwise.ops.matrices import (
    adjoint,
    diagonal,
    dominant,
    mirrored,
    noise,
    norm,
    plainly_stored,
    probes,
    ratio,
    require_square,
    triangle,
)
from linwise.ops.pivot_screen import cholesky_suspects
from linwise.ops.scipy_calls import naming_the_failure
from linwise.tasks.base import Block, Runner, Task


def _scipy_cholesky(a: Any, **flags: Any) -> Any:
    """With the memory order of SciPy 1.17. A later one's message follows that of 1.17."""
    try:
        return np.ascontiguousarray(scipy_linalg("cholesky")(a, **flags).mT).mT
    except np.linalg.LinAlgError as error:
        if info := re.match(r"Internal potrf return info = \[(\d+)\]", str(error)):
            cause = f"{info[1]}-th leading minor of the array is not positive definite"
            error.args = (f"{cause} ({info[0]})",)
        raise


class Cholesky(Op):
    name = "cholesky"
    defaults: ClassVar = {"lower": False, "check_finite": True}

    @staticmethod
    def bind(
        a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
    ) -> Call:
        """The Cholesky factor of a positive definite matrix, like `scipy.linalg.cholesky`.

        Reads the upper triangle and returns U with `a = U^H U`, or with `lower` the lower one and
        L with `a = L L^H`. Raises `LinAlgError` if `a` is not positive definite.
        """
        return Call((a,), {"lower": bool(lower), "check_finite": bool(check_finite)})

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        require_square(operands[0])

    def task(self, call: Call) -> Task:
        (a,) = call.operands
        return Task(
            kernel="cholesky",
            primitive="cholesky",
            stack=a.shape[:-2],
            inputs=(Block(a.dtype, a.shape),),
            results=(Block(a.dtype, a.shape, by_columns=True),),
            flops=a.size * a.shape[-1] / 3,
            **call.flags,
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return naming_the_failure(_scipy_cholesky, operands, **flags)

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        (a,) = matrices
        factor = primitive(a if task.lower else a.mT)
        if factor is None or not (diagonal(factor).real > 0).all():
            return None
        return doubting([factor if task.lower else factor.mT], cholesky_suspects(a, factor))

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        return [dominant(call.operands[0], random)]

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        a = mirrored(operands[0], flags["lower"])
        lower = result if flags["lower"] else adjoint(result)
        columns = probes(a.shape[-1], a.dtype)
        return ratio(lower @ (adjoint(lower) @ columns) - a @ columns, norm(a), a.shape[-1])


def _with_flag(factor: Array, lower: bool) -> tuple[Array, Any]:
    """For a stack SciPy repeats the flag for each matrix."""
    return factor, lower if factor.ndim == 2 else np.full(factor.shape[:-2], lower)


class ChoFactor(Cholesky):
    name = "cho_factor"

    @staticmethod
    def bind(
        a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
    ) -> Call:
        """The pair `(factor, lower)` for `cho_solve`, like `scipy.linalg.cho_factor`.

        The factor is that of `cholesky`. Raises `LinAlgError` if `a` is not positive definite.
        """
        return Cholesky.bind(a, lower, overwrite_a, check_finite)

    def task(self, call: Call) -> Task:
        lower = call.flags["lower"]
        return replace(super().task(call), pack=lambda factor: _with_flag(factor, lower))

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return _with_flag(super().reference(*operands, **flags), flags["lower"])

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        return super().error(result[0], *operands, **flags)


class ChoSolve(LinearSystem):
    name = "cho_solve"
    defaults: ClassVar = {"check_finite": True}

    @staticmethod
    def bind(
        c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
    ) -> Call:
        """Solve `a x = b` given `cho_factor(a)`, like `scipy.linalg.cho_solve`."""
        factor, lower = c_and_lower
        if isinstance(lower, np.ndarray | list | tuple):
            if np.any(lower) and not np.all(lower):
                raise ValueError("`lower` must be the same for every matrix of a stack")
            lower = np.all(lower)
        return Call((factor, b), {"lower": bool(lower), "check_finite": bool(check_finite)})

    def arguments(self, operands: Sequence[Any], flags: Flags) -> tuple[Any, ...]:
        return (operands[0], flags["lower"]), operands[1]

    def system_task(self, call: Call, columns: int, count: int, **shapes: Any) -> Task:
        flops = 2 * count * columns * math.prod(call.operands[0].shape[-2:])
        return Task(
            kernel="cho_solve", primitive="solve_triangular", flops=flops, **call.flags, **shapes
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        factor, b = map(plainly_stored, operands)
        pair = factor, flags["lower"]
        return scipy_linalg("cho_solve")(pair, b, check_finite=flags["check_finite"])

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        factor, b = matrices
        if not diagonal(factor).all():
            return None
        lower, upper = (factor, adjoint(factor)) if task.lower else (adjoint(factor), factor)
        x = through_triangles(primitive, lower, upper, b)
        return None if x is None else [x]

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        factor, b = call.operands
        return dominant(factor, random), noise(b, random)

    def factors(self, *operands: Array, **flags: Any) -> Sequence[Array]:
        factor = triangle(operands[0], flags["lower"])
        return (factor, adjoint(factor)) if flags["lower"] else (adjoint(factor), factor)
