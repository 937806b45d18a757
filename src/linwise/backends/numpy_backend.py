"""`numpy`: NumPy's own functions, which share their threads with the caller's `@`."""

import functools
from typing import Any, ClassVar

import numpy as np

from linwise.backends.base import (
    Backend,
    Candidate,
    Offering,
    Search,
    require_primitive,
    require_room_for_evd,
)
from linwise.core import namesakes
from linwise.core.effort import Effort
from linwise.core.namesakes import numpy_linalg
from linwise.core.native import call_with_room
from linwise.core.problem import Array
from linwise.tasks.base import Runner, Task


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


def _candidate(task: Task, run: Runner, is_primitive: bool, leads_if_large: bool) -> Candidate:
    # With threads at work, staying in the caller's pool is the safe guess for what cpp lacks.
    prior = 1 if leads_if_large and task.inputs[0].rows > 32 else 3
    return Candidate(f"numpy.{task.primitive}", lambda: run, is_primitive, "numpy", prior=prior)


def _primitive(function: Runner, leads_if_large: bool = True) -> Offering:
    def run(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except np.linalg.LinAlgError:
            return None

    def offer(task: Task, search: Search) -> list[Candidate]:
        require_primitive(task)
        require_room_for_evd(task)
        return [_candidate(task, run, True, leads_if_large)]

    return offer


def _namesake(function: Runner) -> Offering:
    """There is nothing to guard, unless input that is not finite must be noticed."""

    def offer(task: Task, search: Search) -> list[Candidate]:
        run = function if task.check_finite else functools.partial(call_with_room, function)
        return [_candidate(task, run, task.check_finite, leads_if_large=True)]

    return offer


class Numpy(Backend):
    name = "numpy"
    effort = Effort.MEASURE
    module = "numpy"
    table: ClassVar = {
        "matmul": _namesake(functools.partial(namesakes.matmul, order="C")),
        "solve_triangular": _primitive(_solve_triangular, leads_if_large=False),
        "cho_solve": _primitive(_solve_triangular, leads_if_large=False),
        "lu_solve": _primitive(_solve_triangular, leads_if_large=False),
        "cholesky": _primitive(numpy_linalg.cholesky),
        "solve": _primitive(numpy_linalg.solve),
        "inv": _primitive(numpy_linalg.inv),
        "det": _primitive(numpy_linalg.det, leads_if_large=False),
        "slogdet": _namesake(lambda a: numpy_linalg.slogdet(np.ascontiguousarray(a))),
        "eigh": _primitive(numpy_linalg.eigh),
        "eigvalsh": _primitive(numpy_linalg.eigvalsh),
    }

    def version(self) -> str:
        return np.__version__
