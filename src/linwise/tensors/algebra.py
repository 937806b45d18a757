"""The ops that derivatives are written in, as calls of the planner's own."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from linwise.arrays.base import Kind
from linwise.tasks.algebra import Algebra
from linwise.tasks.library import Library


class PlannedAlgebra(Algebra):
    """`call` takes the kind's name and an op's, and then the op's arguments."""

    def __init__(self, library: Library, kind: Kind, call: Callable[..., Any]) -> None:
        super().__init__(library, kind.conventions)
        self._call = functools.partial(call, kind.name)

    def _nan_on_failure(self, name: str, *operands: Any, **flags: Any) -> Any:
        return self._call(name, *operands, **flags, check_finite=False, errors="nan")

    def matmul(self, a: Any, b: Any) -> Any:
        return self._call("matmul", a, b)

    def solve(self, a: Any, b: Any) -> Any:
        return self._nan_on_failure("solve", a, b, assume_a="gen")

    def inv(self, a: Any) -> Any:
        return self._nan_on_failure("inv", a, assume_a="gen")

    def substitute(
        self, a: Any, b: Any, lower: bool, adjoint: bool = False, unit_diagonal: bool = False
    ) -> Any:
        flags = {"trans": 2 * adjoint, "lower": lower, "unit_diagonal": unit_diagonal}
        try:
            # With errors="nan" the unused triangle is checked too, and it may hold anything.
            return self._call("solve_triangular", a, b, **flags, check_finite=False)
        except np.linalg.LinAlgError:
            return self._nan_on_failure("solve_triangular", a, b, **flags)

    def lu(self, a: Any) -> Any:
        return self._nan_on_failure("lu_factor", a)

    def qr(self, a: Any) -> Any:
        return self._nan_on_failure("qr", a, mode="economic")

    def eigh(self, a: Any, lower: bool) -> Any:
        return self._nan_on_failure("eigh", self.library.mirrored(a, lower))

    def svd(self, a: Any) -> Any:
        return self._nan_on_failure("svd", a, full_matrices=False)

    def pinv(self, a: Any, atol: float, rtol: float) -> Any:
        return self._nan_on_failure("pinv", a, atol=atol, rtol=rtol)
