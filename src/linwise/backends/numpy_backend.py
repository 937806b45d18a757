"""`numpy`: NumPy's BLAS and LAPACK, which share their threads with the caller's `@`.

Our drivers call them from C++. Where their symbols are out of reach, or an operand is too large for
the drivers, numpy.linalg serves.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from linwise.backends import kernels, lapack
from linwise.backends.base import (
    Backend,
    Candidate,
    Offering,
    Search,
    has_32_bit_offsets,
    require_primitive,
    require_room_for_evd,
)
from linwise.core import blas, native, references
from linwise.core.effort import Effort
from linwise.core.problem import Array, DType
from linwise.core.references import numpy_linalg
from linwise.tasks.base import Runner, Task
from linwise.tasks.blocks import Block


def _solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    """NumPy has none, so this halves the triangle and leaves the bulk to `@`."""
    n = a.shape[-1]
    if n <= 32:
        # LU does not pivot an upper triangle, and a lower one read backwards is an upper one.
        flip = slice(None, None, -1 if lower else 1)
        x: Array = numpy_linalg.solve(np.triu(a[..., flip, flip]), b[..., flip, :])
        return x[..., flip, :]
    first, second = (slice(n // 2), slice(n // 2, n))[:: 1 if lower else -1]
    head = _solve_triangular(a[..., first, first], b[..., first, :], lower)
    rest = b[..., second, :] - a[..., second, first] @ head
    tail = _solve_triangular(a[..., second, second], rest, lower)
    return np.concatenate((head, tail) if lower else (tail, head), axis=-2)


_SPECIAL: dict[str, Runner] = {
    "solve_triangular": _solve_triangular,
    "qr": lambda a, full: numpy_linalg.qr(a, "complete" if full else "reduced"),
}


def _primitive(name: str, *arguments: Any) -> Any:
    function = _SPECIAL.get(name) or getattr(numpy_linalg, name)
    try:
        return function(*arguments)
    except np.linalg.LinAlgError:
        return None


_PRIMITIVES = (
    *_SPECIAL,
    "cholesky",
    "solve",
    "inv",
    "det",
    "slogdet",
    "eigh",
    "eigvalsh",
    "svd",
    "svdvals",
    "eig",
    "eigvals",
)


@functools.cache
def _addresses(dtype: DType) -> dict[str, object]:
    if not native.kernel_libraries():
        return {}
    return {name: blas.numpy_routine(theirs) or 0 for name, theirs in lapack.routine_names(dtype)}


def _driven(task: Task, name: str, routine: str) -> Candidate:
    library = _addresses(task.dtype), routine, blas.numpy_takes_wide_integers()
    build = functools.partial(kernels.bind, task, task.kernel, lapack=library)
    return Candidate(f"numpy.{name}", build, pool="numpy", prior=2, takes_any_size=True)


def _by_primitive(task: Task, search: Search) -> Iterator[Candidate]:
    run: Runner = functools.partial(_primitive, require_primitive(task, _PRIMITIVES))
    yield Candidate(f"numpy.{task.primitive}", lambda: run, True, "numpy", prior=3)


def _offering(routines: Callable[[Block], list[str]], name: str | None = None) -> Offering:
    """The first routine's candidate is named after the primitive, unless it is given a name."""

    def offer(task: Task, search: Search) -> Iterator[Candidate]:
        require_room_for_evd(task)
        if lapack.suffices(_addresses(task.dtype), task.name) and has_32_bit_offsets(task):
            usual, *others = routines(task.results[0])
            yield _driven(task, name or task.primitive or task.name, usual)
            yield from (_driven(task, routine, routine) for routine in others)
        else:
            yield from _by_primitive(task, search)

    return offer


def _substitutions(task: Task, search: Search) -> Iterable[Candidate]:
    """With a few columns, stored timings of `numpy.solve_triangular` may be of either routine."""
    routines = lapack.substitutions(x := task.results[0])
    name = routines[0] if x.cols > 1 and routines[1:] else None
    return _offering(lapack.substitutions, name)(task, search)


def _products(task: Task, search: Search) -> Iterator[Candidate]:
    """The ufunc needs no guard, unless input that is not finite must be noticed."""
    ufunc, is_guarded = functools.partial(references.matmul, order="C"), task.check_finite
    run = ufunc if is_guarded else functools.partial(native.call_with_stack, ufunc)
    yield Candidate(
        "numpy.matmul", lambda: run, is_guarded, "numpy", prior=1, takes_any_size=not is_guarded
    )
    # The ufunc's own overhead can be most of a small product's time.
    if task.nbytes < 2**20 and lapack.suffices(_addresses(task.dtype), task.name):
        routine = lapack.products(task.results[0])[0]
        yield _driven(task, routine, routine)


def _contractions(task: Task, search: Search) -> Iterator[Candidate]:
    from linwise.backends.contraction.candidates import loop, pairwise
    from linwise.backends.contraction.steps import Arithmetic

    @np.errstate(all="ignore")
    def multiply(a: Array, b: Array) -> Array | None:
        product: Array = native.call_with_stack(references.matmul, a, b)
        return np.asarray(product, order="C") if np.isfinite(product).all() else None

    yield loop(task, "numpy.einsum")
    arithmetic = Arithmetic(lambda product: multiply, np.copyto)
    for candidate in pairwise(task, "numpy.pairwise", arithmetic, is_blas=True):
        yield candidate._replace(pool="numpy")


class Numpy(Backend):
    name = "numpy"
    effort = Effort.MEASURE
    module = "numpy"
    table: ClassVar = {
        **{name: _offering(routines) for name, routines in lapack.ROUTINES.items()},
        **{name: _offering(lapack.ROUTINES[name], name) for name in ("lstsq", "pinv")},
        **dict.fromkeys(("solve_triangular", "cho_solve", "lu_solve"), _substitutions),
        "matmul": _products,
        **dict.fromkeys(("eig", "eigvals"), _by_primitive),
        "einsum": _contractions,
    }

    def version(self) -> str:
        return np.__version__

    def blas_identity(self) -> str:
        return blas.identity("numpy")
