"""`eigh`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.namesakes import numpy_linalg, scipy_linalg
from linwise.core.problem import Array, Operand
from linwise.ops.base import Call, Computed, Flags, Op, Random, Unplanned
from linwise.ops.matrices import (
    adjoint,
    diagonal,
    mirrored,
    noise,
    norm,
    probes,
    ratio,
    real_dtype,
    require_square,
    triangle,
)
from linwise.ops.scipy_calls import naming_the_failure
from linwise.tasks.base import LARGEST_FOR_EVD, Block, Runner, Task

LEADING_SHARE = 0.37  # `kLeadingShare` in phase.hpp says why.


def with_fixed_phase(vectors: Array) -> Array:
    """Makes the first entry of each column above a share of its largest real and positive."""
    if vectors.size == 0:
        return vectors
    sizes = np.abs(vectors)
    rows = (sizes >= LEADING_SHARE * sizes.max(-2, keepdims=True)).argmax(-2, keepdims=True)
    leaders = np.take_along_axis(vectors, rows, -2)
    turned: Array = np.multiply(vectors, np.sign(leaders).conj(), out=np.empty_like(vectors))
    np.put_along_axis(turned, rows, np.abs(leaders), -2)
    return turned


class Eigh(Op):
    name = "eigh"
    defaults: ClassVar = {"lower": True, "eigvals_only": False, "check_finite": True}

    @staticmethod
    def bind(
        a: Any,
        b: Any = None,
        *,
        lower: bool = True,
        eigvals_only: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        type: int = 1,
        check_finite: bool = True,
        subset_by_index: Any = None,
        subset_by_value: Any = None,
        driver: str | None = None,
    ) -> Call:
        """Eigenvalues (ascending) and vectors of a Hermitian matrix, like `scipy.linalg.eigh`.

        In each eigenvector, the first entry that is at least 0.37 of the largest in magnitude is
        real and positive. Calls with `b`, a subset or a `driver` go to SciPy.
        """
        rare = {
            "b": b,
            "type": None if b is None else type,
            "subset_by_index": subset_by_index,
            "subset_by_value": subset_by_value,
            "driver": driver,
        }
        flags = {
            "lower": bool(lower),
            "eigvals_only": bool(eigvals_only),
            "check_finite": bool(check_finite),
        }
        return Call(
            (a,), flags | {name: value for name, value in rare.items() if value is not None}
        )

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        if rare := [name for name in flags if name not in self.defaults]:
            raise Unplanned(f"eigh with `{rare[0]}` goes to SciPy")
        require_square(operands[0])

    def task(self, call: Call) -> Task:
        (a,), values_only = call.operands, call.flags["eigvals_only"]
        values = Block(real_dtype(a.dtype), a.shape[:-1], has_cols=False)
        return Task(
            kernel="eigh",
            primitive="eigvalsh" if values_only else "eigh",
            stack=a.shape[:-2],
            inputs=(Block(a.dtype, a.shape),),
            results=(values,)
            if values_only
            else (values, Block(a.dtype, a.shape, by_columns=True)),
            flops=a.size * a.shape[-1] * (4 / 3 if values_only else 9),
            iteration_seconds=a.size * (2e-8 if values_only else 3.5e-8),
            lower=call.flags["lower"],
            check_finite=call.flags["check_finite"],
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        a = np.asarray(operands[0])
        if a.dtype.kind in "biufc" and a.ndim >= 2 and a.shape[-1] == a.shape[-2]:
            # LAPACK may never return from such a matrix.
            if not flags["check_finite"] and not np.isfinite(triangle(a, flags["lower"])).all():
                raise np.linalg.LinAlgError("the matrix has an entry that is not finite")
            # SciPy's default driver loses the small eigenvalues of a graded matrix.
            if flags.keys() == self.defaults.keys() and 1 < a.shape[-1] <= LARGEST_FOR_EVD:
                flags["driver"] = "evd"
        if "b" in flags:
            operands = (*operands, flags.pop("b"))
        result = naming_the_failure(scipy_linalg("eigh"), operands, **flags)
        return result if flags["eigvals_only"] else (result[0], with_fixed_phase(result[1]))

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        a = mirrored(matrices[0], task.lower)
        if not np.isfinite(a).all() or (result := primitive(a)) is None:
            return None
        return [result] if len(task.results) == 1 else [result[0], with_fixed_phase(result[1])]

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        a = noise(call.operands[0], random)
        diagonal(a)[...] = diagonal(a).real
        return [a]

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        a = mirrored(operands[0], flags["lower"])
        n = a.shape[-1]
        if flags["eigvals_only"]:
            return ratio((result - numpy_linalg.eigvalsh(a))[..., None], norm(a), n)
        values, vectors = result
        if (np.diff(values) < 0).any():
            return np.inf
        columns = probes(n, a.dtype)
        residual = a @ (vectors @ columns) - vectors @ (values[..., None] * columns)
        skew = adjoint(vectors) @ (vectors @ columns) - columns
        return max(ratio(residual, norm(a), n), ratio(skew, 1, n))
