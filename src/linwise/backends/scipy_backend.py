"""`scipy`: SciPy's BLAS and LAPACK, called from C++."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from linwise.backends import kernels, lapack
from linwise.backends.base import Backend, Candidate, Offering, Search, require_32_bit_offsets
from linwise.core import blas, floors, native
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.core.problem import Array, DType
from linwise.core.references import scipy_linalg
from linwise.tasks.base import Runner, Task
from linwise.tasks.blocks import Block
from linwise.tasks.eigh import LARGEST_FOR_EVD
from linwise.tasks.guard import not_finite, outcome
from linwise.tasks.matrices import without_unfit


def _by_function(task: Task, search: Search) -> Iterator[Candidate]:
    """For the eigenproblems that our drivers do not take to LAPACK."""

    def run(a: Array) -> Any:
        try:
            return scipy_linalg(task.name)(a, check_finite=False)
        except np.linalg.LinAlgError:
            return None

    yield Candidate(f"scipy.{task.name}", lambda: run, True, "scipy", prior=2)


def _exponential(task: Task, search: Search) -> Iterator[Candidate]:
    """Not as a primitive, which would be trusted only with small norms."""

    @np.errstate(all="ignore")
    def run(a: Array) -> Any:
        a, is_unfit = without_unfit(a)
        result = task.results[0].conform(native.call_with_stack(scipy_linalg("expm"), a))
        return outcome(task, result, is_unfit | not_finite(task.results, [result]))

    yield Candidate("scipy.expm", lambda: run, pool="scipy", prior=2)


def _offering(routines: Callable[[Block], list[str]]) -> Offering:
    """A candidate for each of the routines that suit the first result."""

    def offer(task: Task, search: Search) -> Iterator[Candidate]:
        require_32_bit_offsets(task)
        if native.load_failure:
            yield Candidate("scipy.linalg", None, pool="scipy", prior=2)
            return
        for routine in routines(task.results[0]):
            build = functools.partial(_build, task, routine)
            yield Candidate(f"scipy.{routine}", build, pool="scipy", prior=2, takes_any_size=True)

    return offer


def _eigensolvers(values: Block) -> list[str]:
    if values.rows > LARGEST_FOR_EVD:
        return ["evr"]  # A last resort: it loses a graded matrix's small values.
    return lapack.eigensolvers(values)


class Scipy(Backend):
    name = "scipy"
    effort = Effort.MEASURE
    module = "scipy.linalg"
    table: ClassVar = {
        **{name: _offering(routines) for name, routines in lapack.ROUTINES.items()},
        **dict.fromkeys(("eigh", "eigvalsh", "generalised_eigh"), _offering(_eigensolvers)),
        "solve_triangular": _offering(lambda x: [*lapack.substitutions(x), "trtrs"]),
        **dict.fromkeys(("eig", "eigvals", "schur"), _by_function),
        "expm": _exponential,
    }

    def version(self) -> str:
        import scipy

        if reason := floors.why_too_old("scipy"):
            raise Declined(reason)
        return str(scipy.__version__)

    def is_loaded(self) -> bool:
        return super().is_loaded() or bool(blas.bundled_scipy_routine("dgetrf"))

    def blas_identity(self) -> str:
        return blas.identity("scipy")


def _takes_32_bit_integers(getrf: object) -> bool:
    """SciPy reports its build from 1.18. A capsule is named after its C signature in any."""
    import scipy

    build = scipy.show_config("dicts")["Build Dependencies"]["blas"]
    return not build.get("cython blas ilp64") and "(int *" in repr(getrf)


@functools.cache
def _routines(dtype: DType) -> dict[str, object]:
    """Importing scipy.linalg for the pointers that it exports takes longer than many programs."""
    bundled = {ours: blas.bundled_scipy_routine(name) for ours, name in lapack.routine_names(dtype)}
    if all(bundled.values()):
        return {**bundled}
    from scipy.linalg import cython_blas, cython_lapack

    exported = vars(cython_blas)["__pyx_capi__"] | vars(cython_lapack)["__pyx_capi__"]
    if not _takes_32_bit_integers(exported["dgetrf"]):
        return {}
    return {name: exported[theirs] for name, theirs in lapack.routine_names(dtype)}


def _build(task: Task, routine: str) -> Runner | None:
    if not (native.kernel_libraries() and _routines(task.dtype)):
        return None
    return kernels.bind(task, task.kernel, lapack=(_routines(task.dtype), routine, False))
