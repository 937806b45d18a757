"""`numpy`: NumPy's own functions, which share their threads with the caller's `@`."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from linwise.backends.base import (
    Backend,
    Candidate,
    Search,
    require_primitive,
    require_room_for_evd,
)
from linwise.core import namesakes
from linwise.core.effort import Effort
from linwise.core.native import call_with_room
from linwise.core.problem import Array
from linwise.tasks.base import Runner, Task


def _solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    """NumPy has none, so this halves the triangle and leaves the bulk to `@`."""
    n = a.shape[-1]
    if n <= 32:
        # LU does not pivot an upper triangle, and a lower one read backwards is an upper one.
        flip = slice(None, None, -1 if lower else 1)
        x: Array = namesakes.numpy_linalg.solve(np.triu(a[..., flip, flip]), b[..., flip, :])
        return x[..., flip, :]
    first, second = (slice(n // 2), slice(n // 2, n))[:: 1 if lower else -1]
    head = _solve_triangular(a[..., first, first], b[..., first, :], lower)
    rest = b[..., second, :] - a[..., second, first] @ head
    tail = _solve_triangular(a[..., second, second], rest, lower)
    return np.concatenate((head, tail) if lower else (tail, head), axis=-2)


_PRIMITIVES: dict[str, Runner] = {
    "solve_triangular": _solve_triangular,
    **{
        name: getattr(namesakes.numpy_linalg, name)
        for name in ("cholesky", "solve", "inv", "det", "eigh", "eigvalsh")
    },
}

# Here NumPy is the namesake, so there is nothing to guard.
_BARE: dict[str, Runner] = {
    "matmul": functools.partial(namesakes.matmul, order="C"),
    "slogdet": lambda a: namesakes.numpy_linalg.slogdet(np.ascontiguousarray(a)),
}


class Numpy(Backend):
    name = "numpy"
    effort = Effort.MEASURE
    module = "numpy"

    def version(self) -> str:
        return np.__version__

    def candidates(self, task: Task, search: Search) -> Iterator[Candidate]:
        name = require_primitive(task, _PRIMITIVES | _BARE)
        require_room_for_evd(task)

        def primitive(*arguments: Any) -> Any:
            try:
                return _PRIMITIVES[name](*arguments)
            except np.linalg.LinAlgError:
                return None

        run = functools.partial(call_with_room, _BARE[name]) if name in _BARE else primitive
        # With threads at work, staying in the caller's pool is the safe guess for what cpp lacks.
        prior = 1 if task.inputs[0].rows > 32 and name not in ("solve_triangular", "det") else 3
        yield Candidate(f"numpy.{name}", lambda: run, name not in _BARE, "numpy", prior=prior)
