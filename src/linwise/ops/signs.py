"""Whether an installed LAPACK takes the steps that give our kernels' vectors their signs."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from linwise.backends import kernels
from linwise.core import blas, native
from linwise.core.problem import Array
from linwise.core.references import numpy_linalg, scipy_linalg
from linwise.tasks.base import Runner, Task, parts

Steps = Literal["divide", "iterate", "largest"]  # See src/native/signs.hpp.

# One size that LAPACK only iterates on, and one that it divides first.
_TRIAL_ROWS = (7, 27)


class Signs(NamedTuple):
    """Those of a routed call's original."""

    package: Literal["numpy", "scipy"]
    steps: Steps
    reference: Runner  # The original, on some of the matrices.
    # Given the task's results, whether the original would go on to a step that they cannot tell.
    is_tied: Callable[[Any], Any] | None = None

    def unless_tied(self, run: Runner) -> Runner:
        if not (is_tied := self.is_tied):
            return run

        def checked(*operands: Array) -> Any:
            outcome = run(*operands)
            return outcome if type(outcome) is tuple and not is_tied(outcome) else None

        return checked


@functools.cache
def can_follow(package: str, kernel: str) -> bool:
    """OpenBLAS carries the reference LAPACK, whose steps seldom change, so two matrices tell.

    No trial would tell for another library, which may have its own methods for some shapes.
    """
    return blas.is_openblas(package) and all(_agrees(package, kernel, n) for n in _TRIAL_ROWS)


def _agrees(package: str, kernel: str, n: int) -> bool:
    a = np.sin(np.arange(1.0, n * n + 1) ** 2).reshape(n, n)
    original = getattr(numpy_linalg, kernel) if package == "numpy" else scipy_linalg(kernel)
    task: Task
    if kernel == "eigh":
        from linwise.tasks.eigh import Eigh

        task = Eigh(a, lower=True, check_finite=False)
        original = original if package == "numpy" else functools.partial(original, driver="evd")
    else:
        from linwise.tasks.svd import Svd

        task = Svd(a, full=True, check_finite=False)
    ours = kernels.bind(task.with_signs("divide"), kernel)(a)
    pairs = zip(parts(ours), native.call_with_stack(original, a), strict=True)
    return ours is not None and all(abs(x - y).max() < 1e-8 for x, y in pairs)
