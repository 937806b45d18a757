"""`scipy`: SciPy's BLAS and LAPACK, called from C++ through the pointers that SciPy exports."""

import functools
from collections.abc import Iterator

from linwise.backends.base import Backend, Candidate, Search, require_32_bit_offsets
from linwise.core import native
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.tasks.base import LARGEST_FOR_EVD, Runner, Task

# In the order of `Routine` in job.hpp.
_ROUTINES = ("gemm", "gemv", "trsm", "trsv", "trtrs", "potrf", "potri", "getrf", "ev", "evd", "evr")


class Scipy(Backend):
    name = "scipy"
    effort = Effort.MEASURE
    module = "scipy.linalg"

    def version(self) -> str:
        import scipy

        return str(scipy.__version__)

    def candidates(self, task: Task, search: Search) -> Iterator[Candidate]:
        require_32_bit_offsets(task)
        if native.load_failure:
            yield Candidate("scipy.linalg", None, pool="scipy", prior=2)
            return
        for routine in _routines(task):
            build = functools.partial(_build, task, routine)
            yield Candidate(f"scipy.{routine}", build, pool="scipy", prior=2)


def _routines(task: Task) -> list[str]:
    result = task.results[0]
    match task.kernel:
        case "matmul":
            return ["gemv", "gemm"] if 1 in (result.rows, result.cols) else ["gemm"]
        case "solve_triangular":
            return ["trsv", "trsm", "trtrs"] if result.cols <= 4 else ["trsm", "trtrs"]
        case "cho_solve" | "lu_solve":
            return ["trsv", "trsm"] if result.cols <= 4 else ["trsm"]
        case "cholesky":
            return ["potrf"]
        case "lu_factor" | "solve" | "inv" | "det":
            return ["getrf"]
        case "eigh" if result.rows > LARGEST_FOR_EVD:
            return ["evr"]  # Only for want of another: it loses a graded matrix's small values.
        case "eigh":
            return ["evd", "ev"] if result.rows <= 64 else ["evd"]
    raise Declined(f"it has no {task.kernel}")


def _takes_32_bit_integers(getrf: object) -> bool:
    """SciPy reports its build from 1.18. A capsule is named after its C signature in any."""
    import scipy

    blas = scipy.show_config("dicts")["Build Dependencies"]["blas"]
    return not blas.get("cython blas ilp64") and "(int *" in repr(getrf)


@functools.cache
def _capsules(code: str) -> tuple[object, ...]:
    from scipy.linalg import cython_blas, cython_lapack

    exported = vars(cython_blas)["__pyx_capi__"] | vars(cython_lapack)["__pyx_capi__"]
    if not _takes_32_bit_integers(exported["dgetrf"]):
        return ()
    prefix = "sdcz"["fdFD".index(code)]
    family = "sy" if code in "fd" else "he"
    return tuple(exported[prefix + family * name.startswith("ev") + name] for name in _ROUTINES)


def _build(task: Task, routine: str) -> Runner | None:
    if not (native.kernel_libraries() and _capsules(task.dtype.char)):
        return None
    return native.bind(
        task,
        task.kernel,
        native.instruction_sets()[0],
        native.Tuning(),
        _capsules(task.dtype.char),
        _ROUTINES.index(routine),
    )
