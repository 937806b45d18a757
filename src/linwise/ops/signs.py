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

Steps = Literal["divide", "deflate", "earlier", "iterate", "largest"]  # See signs.hpp.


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
def known_steps(package: str, op: str) -> Steps | None:
    """Those that it takes for the op by default, if we can follow them.

    OpenBLAS carries the reference LAPACK, whose steps seldom change, so two matrices tell. No trial
    would tell for another library, which may have its own methods for some shapes.
    """
    if not blas.is_openblas(package):
        return None
    pattern = np.sin(np.arange(1.0, 64 * 64 + 1) ** 2).reshape(64, 64)
    if op in ("eig", "eigvals", "schur"):
        # Versions differ in the order in which they move eigenvalues that stand alone.
        sparse = pattern[:9, :9] * (np.eye(9) + (pattern[9:18, :9] > 0.7)) * np.geomspace(1, 99, 9)
        trials = pattern[:5, :5].copy(), sparse
        return "iterate" if all(_agrees(package, "eig", "iterate", a) for a in trials) else None
    # Its vectors fade so fast that the tolerance of deflation decides several of their signs.
    band = np.diag(np.arange(1.0, 65)) + np.triu(np.tril(pattern, 1)) / 2
    trials = pattern[:7, :7].copy(), band if op == "svd" else band.T.copy()
    known: list[Steps] = ["divide", "deflate"] if op == "svd" else ["divide"]
    return next((x for x in known if all(_agrees(package, op, x, a) for a in trials)), None)


def _agrees(package: str, kernel: str, steps: Steps, a: Array) -> bool:
    original = getattr(numpy_linalg, kernel) if package == "numpy" else scipy_linalg(kernel)
    task: Task
    if kernel == "eigh":
        from linwise.tasks.eigh import Eigh

        task = Eigh(a, lower=True, check_finite=False)
        original = original if package == "numpy" else functools.partial(original, driver="evd")
    elif kernel == "eig":
        from linwise.tasks.eig import Eigvals

        task = Eigvals(a, check_finite=False)
        original = numpy_linalg.eigvals if package == "numpy" else scipy_linalg("eigvals")
    else:
        from linwise.tasks.svd import Svd

        task = Svd(a, full=True, check_finite=False)
    ours = kernels.bind(task.with_signs(steps), kernel)(a)
    pairs = zip(parts(ours), parts(native.call_with_stack(original, a)), strict=False)
    return ours is not None and all(abs(x - y).max() < 1e-8 for x, y in pairs)
