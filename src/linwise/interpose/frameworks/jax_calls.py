"""JAX's handlers for LAPACK in terms of our ops. Exported programs call them, so their forms stay.

Flags are LAPACK's letters, in the order of their attributes' names. The LAPACK is SciPy's.
"""

from collections.abc import Callable

from linwise.core.errors import Unplanned
from linwise.interpose.frameworks.plans import Convention, Plan
from linwise.interpose.frameworks.translations import Translations, require_usual, substituted
from linwise.interpose.frameworks.values import Value
from linwise.ops.signs import known_steps


def potrf(plan: Plan, a: Value, uplo: int) -> None:
    """JAX drops the other triangle."""
    plan.give(plan.compute("cholesky", a, lower=chr(uplo) == "L"), plan.zeros(a), by_columns=True)


def trsm(plan: Plan, a: Value, b: Value, diag: int, side: int, trans: int, uplo: int) -> None:
    flags = {"lower": chr(uplo) == "L", "left": chr(side) == "L", "unit": chr(diag) == "U"}
    plan.give(substituted(plan, a, b, trans="NTC".index(chr(trans)), **flags), by_columns=True)


def getrf(plan: Plan, a: Value) -> None:
    factors, pivots = plan.compute("lu_factor", a)
    plan.give(factors, plan.convert(pivots, offset=1), plan.zeros(a), by_columns=True)


def geqrf(plan: Plan, a: Value) -> None:
    plan.give(*plan.compute("qr", a, mode="raw")[:2], by_columns=True)


def syevd(plan: Plan, a: Value, mode: int, uplo: int) -> None:
    require_usual(chr(mode) == "V")
    values, vectors = plan.compute("eigh", a, lower=chr(uplo) == "L", has_signs=True)
    plan.give(vectors, values, plan.zeros(a), by_columns=True)


def gesdd(plan: Plan, a: Value, mode: int) -> None:
    """The first result is only room to work in."""
    require_usual(chr(mode) in "NAS")
    if chr(mode) == "N":
        u, values, vh = None, plan.compute("svdvals", a), None
    else:
        u, values, vh = plan.compute("svd", a, full_matrices=chr(mode) == "A", has_signs=True)
    plan.give(None, values, u, vh, plan.zeros(a), by_columns=True)


def geev(plan: Plan, a: Value, left: int, right: int) -> None:
    if chr(left) != "N":
        raise Unplanned("linwise has no left eigenvectors")
    if chr(right) == "N":
        values, vectors = plan.compute("eigvals", a, has_signs=True), None
    else:
        values, vectors = plan.compute("eig", a, has_signs=True)
    parts = (
        [values] if a.is_complex else [plan.convert(values, a.dtype, imaginary=i) for i in (0, 1)]
    )
    plan.give(*parts, None, vectors, plan.zeros(a), by_columns=True)


def gees(plan: Plan, a: Value, mode: int, sort: int) -> None:
    """JAX reads neither the eigenvalues nor the count of those that were sorted."""
    require_usual(chr(sort) == "N")
    form, vectors = plan.compute("schur", a, has_signs=True)
    unread = [None] * (2 if a.is_complex else 3)
    plan.give(form, vectors, *unread, plan.zeros(a), by_columns=True)


_ROUTINES: dict[str, Callable[..., None]] = {
    **{
        routine.__name__: routine
        for routine in (potrf, trsm, getrf, geqrf, syevd, gesdd, geev, gees)
    },
    "heevd": syevd,
    "gesvd": gesdd,
}


def _routine(name: str) -> str:
    """From a name such as lapack_dpotrf_ffi."""
    return name.split("_")[1][1:]


def _conventions(name: str) -> list[Convention]:
    ops = {
        "syevd": "eigh",
        "heevd": "eigh",
        "gesdd": "svd",
        "gesvd": "svd",
        "geev": "eig",
        "gees": "eig",
    }
    steps = known_steps("scipy", ops[routine]) if (routine := _routine(name)) in ops else None
    return [Convention("iterate" if steps and routine == "gesvd" else steps)]


TRANSLATIONS = Translations(lambda name: _ROUTINES[_routine(name)], _conventions)
