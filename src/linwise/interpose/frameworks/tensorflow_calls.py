"""TensorFlow's CPU kernels in terms of our ops. Its ops' definitions fix their results' forms.

Flags come in the order of tensorflow_hooks.py. Eigen's vectors have signs that we cannot follow.
"""

import functools
import sys
from collections.abc import Callable

import numpy as np

from linwise.core.errors import Unplanned
from linwise.interpose.frameworks.plans import Convention, Plan
from linwise.interpose.frameworks.translations import Translations, require_usual, substituted
from linwise.interpose.frameworks.values import Unused, Value


def _adjoint_if(plan: Plan, x: Value, adjoint: int) -> Value:
    return plan.conjugate(x).mT if adjoint else x


def batch_matmul(plan: Plan, a: Value, b: Value, adjoint_a: int, adjoint_b: int) -> None:
    factors = _adjoint_if(plan, a, adjoint_a), _adjoint_if(plan, b, adjoint_b)
    plan.give(plan.compute("matmul", *factors), by_columns=False)


def matmul(plan: Plan, a: Value, b: Value, transpose_a: int, transpose_b: int) -> None:
    require_usual(not a.stack and not b.stack)
    factors = a.mT if transpose_a else a, b.mT if transpose_b else b
    plan.give(plan.compute("matmul", *factors), by_columns=False)


def cholesky(plan: Plan, a: Value) -> None:
    plan.give(plan.compute("cholesky", a, lower=True), by_columns=False)


def triangular_solve(plan: Plan, a: Value, b: Value, lower: int, adjoint: int) -> None:
    x = substituted(plan, a, b, lower=bool(lower), left=True, trans=2 * adjoint, unit=False)
    plan.give(x, by_columns=False)


def solve(plan: Plan, a: Value, b: Value, adjoint: int) -> None:
    require_usual(a.stack == b.stack)
    x = plan.compute("solve", _adjoint_if(plan, a, adjoint), b, assume_a="gen")
    plan.give(x, by_columns=False)


def inverse(plan: Plan, a: Value, adjoint: int) -> None:
    plan.give(plan.compute("inv", _adjoint_if(plan, a, adjoint), assume_a="gen"), by_columns=False)


def determinant(plan: Plan, a: Value) -> None:
    plan.give(plan.convert(plan.compute("det", a), a.dtype), by_columns=False)


def log_determinant(plan: Plan, a: Value) -> None:
    sign, logarithm = plan.compute("slogdet", a)
    plan.give(sign, plan.convert(logarithm, a.dtype), by_columns=False)


def _lu(plan: Plan, a: Value, index: type) -> None:
    require_usual(len(set(a.sides)) <= 1)
    if a.is_complex:
        raise Unplanned("Eigen picks a complex matrix's pivots by another measure")
    factors, pivots = plan.compute("lu_factor", a)
    plan.give(factors, plan.row_order(pivots, index), by_columns=False)


def qr(plan: Plan, a: Value, full: int) -> None:
    a = plan.convert(a, positive_zeros=1)  # Unlike LAPACK, Eigen ignores the sign of a zero pivot.
    plan.give(*plan.compute("qr", a, mode="full" if full else "economic"), by_columns=False)


def eigh(plan: Plan, a: Value, has_vectors: int) -> None:
    if has_vectors:
        values, vectors = plan.compute("eigh", a, lower=True, has_signs=True)
    else:
        values, vectors = plan.compute("eigvalsh", a, lower=True), Unused(a.dtype, ())
    plan.give(plan.convert(values, a.dtype), vectors, by_columns=False)


def svd(plan: Plan, a: Value, has_vectors: int, full: int) -> None:
    if has_vectors:
        u, values, vh = plan.compute("svd", a, full_matrices=bool(full), has_signs=True)
        v: Value | Unused = plan.conjugate(vh).mT
    else:
        values = plan.compute("svdvals", a)
        u = v = Unused(a.dtype, ())
    plan.give(plan.convert(values, a.dtype), u, v, by_columns=False)


def unreadable(plan: Plan) -> None:
    raise Unplanned("this TensorFlow keeps an op's attributes where linwise cannot read them")


@functools.cache
def _most_threads() -> int | None:
    """It cannot change once an op has run."""
    return sys.modules["tensorflow"].config.threading.get_intra_op_parallelism_threads() or None


_BY_NAME: dict[str, Callable[..., None]] = {
    "BatchMatMul": batch_matmul,
    "MatMul": matmul,
    "Cholesky": cholesky,
    "MatrixTriangularSolve": triangular_solve,
    "MatrixSolve": solve,
    "MatrixInverse": inverse,
    "Determinant": determinant,
    "LogDeterminant": log_determinant,
    "Lu32": lambda plan, a: _lu(plan, a, np.int32),
    "Lu64": lambda plan, a: _lu(plan, a, np.int64),
    "Qr": qr,
    "SelfAdjointEigV2": eigh,
    "Svd": svd,
    "unreadable": unreadable,
}
TRANSLATIONS = Translations(
    _BY_NAME.__getitem__,
    lambda name: [Convention()],
    most_threads=_most_threads,
)
