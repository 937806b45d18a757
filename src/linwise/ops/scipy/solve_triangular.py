"""`solve_triangular`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from linwise.ops.base import Call, Flags
from linwise.ops.scipy.base import ScipyOp, trans_code, trans_options
from linwise.tasks import solve_triangular
from linwise.tasks.base import Task


class SolveTriangular(ScipyOp):
    name = "solve_triangular"
    is_routed = True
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

    def task(self, call: Call) -> Task:
        (a, b), flags = call.operands, dict(call.flags)
        turns = trans_options(flags.pop("trans"))
        return solve_triangular.SolveTriangular(a, b, **turns, **flags)
