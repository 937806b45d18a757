"""PyTorch's own function for a whole task, where it has one that keeps the task's conventions."""

import functools
from typing import Any

import torch

from linwise.tasks.base import Assume, Task

_NARROWER = {torch.float64: torch.float32, torch.complex128: torch.complex64}


def usable_on(tensor: Any, dtype: Any) -> Any:
    """Apple's GPU has no double precision."""
    return _NARROWER.get(dtype, dtype) if tensor.device.type == "mps" else dtype


def own_function(task: Task) -> Any:
    """None if it has none. It is several microseconds quicker than the task's formula."""
    linalg, last = torch.linalg, task.inputs[-1]
    is_general = task.assume <= Assume.GENERAL and not task.transpose
    is_double = task.dtype.char in "dD"
    match task.name:
        case "matmul":
            return torch.matmul
        # With one axis fewer than a, PyTorch may take b for a stack of vectors.
        case "solve" if is_general and not 1 < len(last.shape) == len(task.inputs[0].shape) - 1:
            return linalg.solve
        case "solve_triangular" if last.has_cols and not task.transpose:
            flags = {"upper": not task.lower} | (
                {"unitriangular": True} if task.unit_diagonal else {}
            )
            return functools.partial(linalg.solve_triangular, **flags)
        case "cholesky":
            # Passing a keyword makes PyTorch's call a third slower.
            return linalg.cholesky if task.lower else functools.partial(linalg.cholesky, upper=True)
        case "cho_solve" if last.has_cols:
            return lambda factor, b: torch.cholesky_solve(
                b, _triangle(factor, task), not task.lower
            )
        case "inv" if is_general:
            return linalg.inv
        case "det" | "slogdet" if is_double:
            return getattr(linalg, task.name)
        case "det":
            return lambda a: linalg.det(
                a.to(usable_on(a, torch.promote_types(a.dtype, torch.float64)))
            )
        case "eigvalsh":
            return linalg.eigvalsh if task.lower else functools.partial(linalg.eigvalsh, UPLO="U")
        case "svdvals":
            return linalg.svdvals
    return None


def _triangle(factor: torch.Tensor, task: Task) -> torch.Tensor:
    """The gradient of `cholesky_solve` reads the other triangle, and gives it a gradient too."""
    return factor.tril() if task.lower else factor.triu()
