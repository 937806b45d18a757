"""`solve_triangular`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from linwise.core.namesakes import scipy_linalg
from linwise.core.problem import Array
from linwise.ops.base import Call, Computed, Flags, Random
from linwise.ops.linear_system import LinearSystem, trans_code, transformed
from linwise.ops.matrices import diagonal, dominant, noise, triangle
from linwise.ops.scipy_calls import naming_the_failure
from linwise.tasks.base import Runner, Task


class SolveTriangular(LinearSystem):
    name = "solve_triangular"
    defaults: ClassVar = {"trans": 0, "lower": False, "unit_diagonal": False, "check_finite": True}

    @staticmethod
    def bind(
        a: Any,
        b: Any,
        trans: int | str = 0,
        lower: bool = False,
        unit_diagonal: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
    ) -> Call:
        """Solve `a x = b` for a triangular `a`, like `scipy.linalg.solve_triangular`.

        Only the upper triangle is used unless `lower` is true. `trans` is 0 or "N" for `a`, 1 or
        "T" for its transpose, and 2 or "C" for its conjugate transpose. Raises `LinAlgError` for a
        zero on the diagonal, unless `unit_diagonal` says to take it as all ones.
        """
        flags = {
            "trans": trans_code(trans),
            "lower": bool(lower),
            "unit_diagonal": bool(unit_diagonal),
            "check_finite": bool(check_finite),
        }
        return Call((a, b), flags)

    def needs_advice(self, args: Sequence[Any], kwargs: Flags) -> bool:
        return len(args) <= 3 and "lower" not in kwargs

    def advise(self, call: Call) -> str | None:
        a = call.operands[0]
        rows = range(a.shape[-1])
        nothing_above = not any(a[..., i, i + 1 :].any() for i in rows)
        if nothing_above and any(a[..., i, :i].any() for i in rows):
            return (
                "the matrix is lower-triangular, but `lower` defaults to False as in SciPy "
                "(TensorFlow's default is True), so only its diagonal is used; pass lower=True"
            )
        return None

    def system_task(self, call: Call, columns: int, count: int, **shapes: Any) -> Task:
        flags = call.flags
        return Task(
            kernel="solve_triangular",
            primitive="solve_triangular",
            flops=count * columns * call.operands[0].shape[-1] ** 2,
            lower=flags["lower"],
            transpose=flags["trans"] > 0,
            conjugate=flags["trans"] == 2,
            unit_diagonal=flags["unit_diagonal"],
            check_finite=flags["check_finite"],
            **shapes,
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return naming_the_failure(scipy_linalg("solve_triangular"), operands, **flags)

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        a, b = matrices
        if task.unit_diagonal:
            a = triangle(a, task.lower, unit_diagonal=True)
        elif not diagonal(a).all():
            return None
        a = transformed(a, task.transpose + task.conjugate)
        x = primitive(a, b, task.lower != task.transpose)
        return None if x is None else [x]

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        a, b = call.operands
        return dominant(a, random), noise(b, random)

    def factors(self, *operands: Array, **flags: Any) -> Sequence[Array]:
        a = triangle(operands[0], flags["lower"], flags["unit_diagonal"])
        return [transformed(a, flags["trans"])]
