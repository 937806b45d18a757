"""PyTorch's CPU operators in terms of our ops. trials.py checks each against the installed one.

Flags come in the order of an operator's schema. Like LAPACK, it gives matrices by columns and
numbers pivots from one.
"""

from collections.abc import Callable

import numpy as np

from linwise.core.errors import Unplanned
from linwise.interpose.frameworks.plans import Convention, Plan
from linwise.interpose.frameworks.translations import Translations, require_usual, substituted
from linwise.interpose.frameworks.values import Unused, Value
from linwise.tasks.matrices import real_dtype


def _text(flag: int) -> str:
    return flag.to_bytes(8, "little").rstrip(b"\0").decode("latin-1")


def bmm(plan: Plan, a: Value, b: Value) -> None:
    require_usual(len(a.stack) == 1 and a.stack == b.stack)
    plan.give(plan.compute("matmul", a, b), by_columns=False)


def cholesky(plan: Plan, a: Value, upper: int, check_errors: int) -> None:
    plan.give(plan.compute("cholesky", a, lower=not upper), plan.zeros(a), by_columns=True)


def cholesky_solve(plan: Plan, b: Value, factor: Value, upper: int) -> None:
    require_usual(b.stack == factor.stack)
    plan.give(plan.compute("cho_solve", (factor, not upper), b), by_columns=True)


def solve_triangular(plan: Plan, a: Value, b: Value, upper: int, left: int, unit: int) -> None:
    x = substituted(plan, a, b, lower=not upper, left=bool(left), trans=0, unit=bool(unit))
    plan.give(x, by_columns=True)


def lu_factor(plan: Plan, a: Value, pivot: int, check_errors: int) -> None:
    require_usual(pivot)
    factors, pivots = plan.compute("lu_factor", a)
    plan.give(factors, plan.convert(pivots, offset=1), plan.zeros(a), by_columns=True)


def _solved(plan: Plan, factors: Value, pivots: Value, b: Value, left: int, adjoint: int) -> Value:
    """X A = B is the transpose of a system in A's transpose."""
    if b.is_complex and not left:
        raise Unplanned("PyTorch gives its result a lazy conjugate")
    trans = 2 * adjoint if left else 1 - adjoint
    x: Value = plan.compute("lu_solve", (factors, pivots), b if left else b.mT, trans=trans)
    return x if left else x.mT


def lu_solve(plan: Plan, factors: Value, pivots: Value, b: Value, left: int, adjoint: int) -> None:
    require_usual(pivots.dtype == np.int32 and pivots.shape == factors.shape[:-1])
    from_zero = plan.convert(plan.as_vectors(pivots), offset=-1)
    plan.give(_solved(plan, factors, from_zero, b, left, adjoint), by_columns=bool(left))


def lu(plan: Plan, a: Value, pivot: int) -> None:
    require_usual(pivot)
    rows, lower, upper = plan.compute("lu", a)
    plan.give(plan.convert(rows, a.dtype), lower, upper, by_columns=False)


def _is_transposed(plan: Plan, a: Value) -> bool:
    """Its gradient reads the factors, so they must be of the same matrix."""
    return plan.convention.factors_transpose and a.is_in_c_order and not a.is_complex


def _is_vector(b: Value, a: Value) -> bool:
    return len(b.shape) == 1 or b.shape == a.shape[:-1]


def solve(plan: Plan, a: Value, b: Value, left: int, check_errors: int) -> None:
    is_vector = _is_vector(b, a)
    require_usual(left or not is_vector)
    b = plan.as_vectors(b) if is_vector else b
    plan.pose("solve", a, b if left else b.mT, assume_a="gen")
    is_transposed = _is_transposed(plan, a)
    factors, pivots = plan.compute("lu_factor", a.mT if is_transposed else a)
    x = _solved(plan, factors, pivots, b, left, is_transposed)
    if is_vector:
        x = plan.copy(x)  # PyTorch lays a stack of vectors out as it would a matrix.
    results = x, factors, plan.convert(pivots, offset=1), plan.zeros(a)
    plan.give(*results, by_columns=[bool(left), True, False, False])


def inv(plan: Plan, a: Value, check_errors: int) -> None:
    plan.give(plan.compute("inv", a, assume_a="gen"), plan.zeros(a), by_columns=True)


def _determinant(plan: Plan, a: Value, op: str) -> None:
    plan.pose(op, a)
    factors, pivots = plan.compute("lu_factor", a.mT if _is_transposed(plan, a) else a)
    results = plan.determinant(factors, pivots, as_logarithm=op == "slogdet")
    plan.give(*results, factors, plan.convert(pivots, offset=1), by_columns=True)


def det(plan: Plan, a: Value) -> None:
    _determinant(plan, a, "det")


def slogdet(plan: Plan, a: Value) -> None:
    _determinant(plan, a, "slogdet")


def qr(plan: Plan, a: Value, flag: int) -> None:
    require_usual(len(a.shape) > 1 and (mode := _text(flag)) in ("reduced", "complete", "r"))
    if mode != "r":
        factors = plan.compute("qr", a, mode="full" if mode == "complete" else "economic")
        return plan.give(*factors, by_columns=True)
    return plan.give(Unused(a.dtype, (0,)), plan.compute("qr", a, mode="raw")[2], by_columns=True)


def eigh(plan: Plan, a: Value, triangle: int, has_vectors: int) -> None:
    require_usual(_text(triangle) in ("L", "l", "U", "u"))
    lower = _text(triangle) in "Ll"
    if has_vectors:
        return plan.give(*plan.compute("eigh", a, lower=lower, has_signs=True), by_columns=True)
    return plan.give(
        plan.compute("eigvalsh", a, lower=lower), Unused(a.dtype, (0,)), by_columns=True
    )


def svd(plan: Plan, a: Value, full: int, has_vectors: int, driver: int) -> None:
    require_usual(not driver)
    if has_vectors:
        factors = plan.compute("svd", a, full_matrices=bool(full), has_signs=True)
        return plan.give(*factors, by_columns=True)
    nothing = Unused(a.dtype, (0,))
    return plan.give(nothing, plan.compute("svdvals", a), nothing, by_columns=True)


def lstsq(plan: Plan, a: Value, b: Value, cutoff_bits: int, driver: int) -> None:
    """By gelsy, which only estimates the condition. So a rank must be clearly full."""
    require_usual(_text(driver) in ("", "gelsy") and len(a.shape) > 1)
    require_usual(len(b.shape) == len(a.shape) - _is_vector(b, a))
    epsilon, longer = float(np.finfo(a.dtype).eps), max(a.sides)
    cutoff = float(np.uint64(cutoff_bits).view(np.float64)) if cutoff_bits else epsilon * longer
    require_usual(0 <= cutoff < 1 / 4)
    x, _, rank, _ = plan.compute("lstsq", a, plan.as_vectors(b) if _is_vector(b, a) else b)
    plan.overrule(rtol=0, noise=2 * cutoff + 100 * epsilon)
    nothing = Unused(real_dtype(a.dtype), (0,))
    plan.give(plan.copy(x, padded_rows=longer), nothing, rank, nothing, by_columns=True)


def eig(plan: Plan, a: Value) -> None:
    plan.give(*plan.compute("eig", a, has_signs=True), by_columns=True)


def eigvals(plan: Plan, a: Value) -> None:
    plan.give(plan.compute("eigvals", a, has_signs=True), by_columns=False)


def matrix_exp(plan: Plan, a: Value) -> None:
    plan.give(plan.compute("expm", a), by_columns=False)


def _conventions(name: str) -> list[Convention]:
    if name in ("_linalg_solve_ex", "_linalg_det", "_linalg_slogdet"):
        return [Convention(), Convention(factors_transpose=True)]
    if name == "_linalg_eigh":
        return [Convention("earlier"), Convention("divide")]
    if name == "_linalg_svd":
        return [Convention("divide"), Convention("deflate")]
    # MKL balances a sparse matrix in its own way, so the order of `eig` is not known.
    return [Convention()]


_BY_NAME: dict[str, Callable[..., None]] = {
    "bmm": bmm,
    "bmm.out": bmm,
    "linalg_cholesky_ex": cholesky,
    "_cholesky_solve_helper": cholesky_solve,
    "linalg_solve_triangular": solve_triangular,
    "linalg_lu_factor_ex": lu_factor,
    "linalg_lu_solve": lu_solve,
    "linalg_lu": lu,
    "_linalg_solve_ex": solve,
    "linalg_inv_ex": inv,
    "_linalg_det": det,
    "_linalg_slogdet": slogdet,
    "linalg_qr": qr,
    "_linalg_eigh": eigh,
    "_linalg_svd": svd,
    "linalg_lstsq": lstsq,
    "linalg_eig": eig,
    "_linalg_eigvals": eigvals,
    "linalg_matrix_exp": matrix_exp,
}
TRANSLATIONS = Translations(
    _BY_NAME.__getitem__,
    _conventions,
    # A product leaves nothing to convention.
    needs_trial=lambda name: not name.startswith("bmm"),
)
