"""`torch`: PyTorch's CPU routines. For NumPy's arrays it uses nothing that a plug-in could not."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from linwise.backends.base import (
    Candidate,
    Search,
    TensorBackend,
    require_32_bit_offsets,
    require_primitive,
    require_room_for_evd,
)
from linwise.core.problem import Array
from linwise.tasks.base import Runner, Task
from linwise.tasks.long_sums import is_too_long, pairwise
from linwise.tasks.matrices import symmetrised_where


def _offer(task: Task, search: Search) -> Iterator[Candidate]:
    name = require_primitive(task)
    require_32_bit_offsets(task)
    require_room_for_evd(task)
    build = functools.partial(_build, name)
    yield Candidate(f"torch.{name}", build, is_primitive=True, pool="torch")


class Torch(TensorBackend):
    name = "torch"
    module = "torch"
    distributions = ("torch",)
    how_to_get = 'install linwise with its extra: pip install ".[torch]"'
    survives_fork = False  # GNU OpenMP hangs in a forked child.
    table: ClassVar = {
        **dict.fromkeys(("matmul", "solve_triangular", "cho_solve", "lu_solve"), _offer),
        **dict.fromkeys(("cholesky", "lu_factor", "lu", "solve", "inv", "det", "slogdet"), _offer),
        **dict.fromkeys(("eigh", "eigvalsh", "qr", "svd", "svdvals", "lstsq", "pinv"), _offer),
        **dict.fromkeys(("eig", "eigvals", "expm"), _offer),
    }

    def on_own_tensors(self, task: Task, search: Search) -> Iterable[Candidate]:
        (offered,), a, b = self.candidates(task, search), task.inputs[0], task.inputs[-1]
        if task.name != "matmul" or is_too_long(a.rows, a.cols, b.cols):
            return [offered]
        is_square = a.rows == b.cols > 1
        return [offered._replace(build=lambda: _bare_product(is_square), is_primitive=False)]


def _bare_product(is_square: bool) -> Runner:
    """A product cannot fail, so only its symmetry needs seeing to."""
    import torch

    def run(a: Array, b: Array) -> Any:
        if torch.is_autocast_enabled("cpu") or not (_is_shareable(a) and _is_shareable(b)):
            return None
        product = torch.matmul(torch.from_numpy(a), torch.from_numpy(b)).numpy()
        return symmetrised_where(product, a, b) if is_square else product

    return run


def _is_shareable(array: Array) -> bool:
    """A tensor can be neither read-only nor reversed."""
    return array.flags.writeable and min(array.strides) >= 0


def _build(name: str) -> Runner:
    import torch

    def lu(a: Any) -> Any:
        factors, pivots, _ = torch.linalg.lu_factor_ex(a)
        return factors, pivots - 1

    def by_columns(a: Any) -> Any:
        """Some versions factor the transpose of a C-ordered matrix, with other pivots."""
        return a.mT.contiguous().mT

    special: dict[str, Runner] = {
        "lu": lu,
        "expm": torch.linalg.matrix_exp,
        "qr": lambda a, full: torch.linalg.qr(a, "complete" if full else "reduced"),
        # With one axis fewer than a, PyTorch may take b for a stack of vectors.
        "solve": lambda a, b: torch.linalg.solve(by_columns(a), b[(None,) * (a.ndim - b.ndim)]),
        "inv": lambda a: torch.linalg.inv(by_columns(a)),
        "solve_triangular": lambda a, b, lower: torch.linalg.solve_triangular(
            a, b, upper=not lower
        ),
    }
    function = special.get(name) or getattr(torch.linalg, name)

    def as_tensor(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        return torch.from_numpy(value if _is_shareable(value) else value.copy())

    def run(*arguments: Any) -> Any:
        try:
            is_casting = torch.is_autocast_enabled("cpu")
            with torch.autocast("cpu", enabled=False) if is_casting else contextlib.nullcontext():
                result = function(*map(as_tensor, arguments))
        except torch.linalg.LinAlgError:
            return None
        if isinstance(result, tuple):
            return [part.numpy(force=True) for part in result]
        return result.numpy(force=True)

    return pairwise(run) if name == "matmul" else run
