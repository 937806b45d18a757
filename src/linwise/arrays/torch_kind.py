"""PyTorch's tensors, which share their memory with NumPy while they are on the CPU."""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from linwise.arrays import torch_autograd
from linwise.arrays.base import Kind, OutOfReach
from linwise.arrays.node import Node
from linwise.arrays.torch_own import usable_on
from linwise.core.errors import UsageError
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Array, DType
from linwise.tasks.base import Runner, Task

_TENSOR = torch.Tensor


def _with_axes(a: Any, count: int) -> Any:
    return a if a.ndim >= count else a[(None,) * (count - a.ndim)]


class _Torch(Kind):
    name, types, xp = "torch", _TENSOR, torch
    singular = (torch.linalg.LinAlgError,)
    states = torch.is_grad_enabled, torch._C._are_functorch_transforms_active
    attributes = "requires_grad", "shape", "dtype", "is_cpu"
    is_mutable = has_scipys_results = True

    def tensor(self, value: Any, beside: Any) -> Any:
        if isinstance(value, _TENSOR):
            return value
        value = np.asarray(value)
        return torch.from_numpy(value.astype(value.dtype.newbyteorder("="))).to(beside.device)

    def is_traced(self) -> bool:
        state = torch._C
        return bool(
            state._is_tracing()
            or state._len_torch_dispatch_stack()
            or state._are_functorch_transforms_active()
            # Most function modes, like a default device, record no operations.
            or (
                state._len_torch_function_stack()
                and state._dispatch_tls_is_dispatch_key_included(state.DispatchKey.PreDispatch)
            )
        )

    def memory(self, tensor: Any) -> Array:
        try:
            array: Array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
        except unless_interrupted(RuntimeError, TypeError):
            # It is off the CPU, belongs to a transform such as vmap, or has a lazy sign.
            if tensor.is_cpu and (tensor.is_conj() or tensor.is_neg()):
                return self.memory(tensor.resolve_conj().resolve_neg())
            raise OutOfReach from None
        return array

    def unwatched(self, tensor: Any) -> Array:
        if (tensor.requires_grad and torch.is_grad_enabled()) or (
            forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None
        ):
            raise OutOfReach
        return self.memory(tensor)

    def traits(self, tensor: Any) -> Hashable:
        return tensor.shape, tensor.dtype, tensor.is_cpu

    def shows_in_attributes(self, tensors: Sequence[Any]) -> bool:
        """A tangent does not, and a plain tensor has another contract."""
        return not self.is_traced() and any(x.requires_grad or not x.is_cpu for x in tensors)

    def view(self, value: Any) -> Any:
        if type(value) is _TENSOR and not value.requires_grad and forward_ad._current_level < 0:
            try:
                return value.numpy()
            except unless_interrupted(RuntimeError, TypeError):
                pass
        return super().view(value)

    def embedding(self, node: Node, task: Task, like: Sequence[Any]) -> Runner:
        return torch_autograd.Step(self, node, task, like)

    def evaluating(self, task: Task, like: Any) -> AbstractContextManager[object]:
        """Autocasting would round the products inside `lstsq` and `pinv` to 16 bits."""
        if task.is_fused or not torch._C._is_any_autocast_enabled() or like.is_meta:
            return nullcontext()
        exactly: AbstractContextManager[object] = torch.autocast(like.device.type, enabled=False)
        return exactly

    wrap = staticmethod(torch.from_numpy)

    def detached(self, tensor: Any) -> Array:
        array: Array = tensor.numpy(force=True)
        return array

    def copy(self, tensor: Any) -> Any:
        """PyTorch refuses to deep-copy a tensor that came out of a computation with gradients."""
        return tensor.detach().clone()

    def write(self, out: Any, result: Any) -> Any:
        """PyTorch writes, and so keeps its own books: versions, lazy conjugates, traces."""
        if torch.is_grad_enabled() and (result.requires_grad or out.requires_grad):
            raise UsageError("`out` would drop gradients")
        if not torch.can_cast(result.dtype, out.dtype):
            raise TypeError(f"cannot cast a {result.dtype} product to the {out.dtype} of `out`")
        if out.numel() == 0:
            out.resize_(result.shape)
        if out.shape[max(out.ndim - result.ndim, 0) :] != result.shape:
            raise ValueError(f"`out` has the shape {tuple(out.shape)}, not {tuple(result.shape)}")
        return out.copy_(result)

    def wait_for(self, tensor: Any) -> None:
        if not (tensor.is_cpu or tensor.is_meta):
            torch.accelerator.synchronize(tensor.device)

    def accelerator_of(self, tensor: Any) -> str | None:
        if tensor.is_cuda:
            return str(torch.cuda.get_device_name(tensor.device))
        return None if tensor.is_cpu else str(tensor.device.type)

    def dtype_name(self, tensor: Any) -> str:
        return str(tensor.dtype).removeprefix("torch.")

    def cast(self, a: Any, dtype: DType) -> Any:
        return a.to(usable_on(a, getattr(torch, dtype.name)))

    def indices(self, a: Any, axis: int) -> Any:
        return torch.arange(a.shape[axis], device=a.device)

    def joined(self, arrays: Sequence[Any], axis: int) -> Any:
        """Gradients can be batched through this name of it alone."""
        return torch.cat(arrays, axis)

    def with_zero_rows(self, a: Any, like: Any) -> Any:
        return torch.nn.functional.pad(a, (0, 0, 0, like.shape[-2] - a.shape[-2]))

    def pseudo_inverse(
        self, a: Any, atol: float, rtol: float, rtol_a_row: float
    ) -> tuple[Sequence[Any], Any, Any]:
        """Its own has a gradient where singular values repeat, and the singular vectors do not."""
        share, values = self.relative_cutoff(a, rtol, rtol_a_row), torch.linalg.svdvals(a)
        largest, noise = values.detach()[..., :1].sum(-1, True), torch.finfo(a.dtype).eps ** 0.5
        # It takes the larger of its two tolerances, where SciPy adds them.
        cutoffs = atol + share * largest
        is_kept = values > cutoffs
        if not atol and share < noise:
            return [torch.linalg.pinv(a, atol=cutoffs[..., 0])], values, is_kept
        # That gradient takes the values that are dropped for zero, so it will not do for others.
        truncates = (~is_kept & (values > noise * largest)).any(-1)[..., None, None]
        inverse = torch.linalg.pinv(a.where(~truncates, a.detach()), atol=cutoffs[..., 0])
        (v, uh), *_ = super().pseudo_inverse(a.where(truncates, a.detach()), atol, rtol, rtol_a_row)
        return [inverse.where(~truncates, v @ uh)], values, is_kept

    def turned(self, a: Any, transpose: bool, conjugate: bool) -> Any:
        a = a.mT if transpose else a
        return a.conj() if conjugate else a

    def substitute(self, a: Any, b: Any, lower: bool, unit_diagonal: bool = False) -> Any:
        if unit_diagonal:
            return torch.linalg.solve_triangular(a, b, upper=not lower, unitriangular=True)
        return super().substitute(a, b, lower)

    def exchange_rows(self, b: Any, pivots: Any, undo: bool) -> Any:
        if not pivots.is_cpu:
            # Only on the CPU does `lu_unpack` refuse a pivot that is no row.
            is_row = self.is_row_number(pivots)
            b, pivots = b.where(is_row.all(-1)[..., None, None], np.nan), pivots.where(is_row, 0)
        # It looks only at the shape of the factors.
        factors = b.new_empty(()).real.expand(*pivots.shape, pivots.shape[-1])
        matrix = torch.lu_unpack(factors, pivots + 1, unpack_data=False)[0]
        rows = matrix.argmax(-1 if undo else -2)[..., None]
        depth = max(b.ndim, rows.ndim)
        return torch.take_along_dim(*(_with_axes(x, depth) for x in (b, rows)), dim=-2)

    def has_zero_on_diagonal(self, a: Any) -> Any:
        return (a.diagonal(0, -2, -1) == 0).any(-1)

    def is_singular(self, a: Any) -> Any:
        # PyTorch may factor a matrix or its transpose, as its layout suggests.
        verdicts = [torch.linalg.lu_factor_ex(x).info != 0 for x in (a.detach(), a.detach().mT)]
        return verdicts[0] | verdicts[1]

    def is_indefinite(self, a: Any) -> Any:
        return torch.linalg.cholesky_ex(a.detach()).info != 0

    def call(self, name: str, *arguments: Any) -> Any:
        match name, arguments:
            case "solve_triangular", (a, b, lower):
                return torch.linalg.solve_triangular(a, b, upper=not lower)
            case "lu", (a,):
                factors, pivots, _ = torch.linalg.lu_factor_ex(a)
                return factors, pivots - 1
            case "qr", (a, full):
                return torch.linalg.qr(a, "complete" if full else "reduced")
            case "solve", (a, b):
                # With one axis fewer than a, PyTorch may take b for a stack of vectors.
                return torch.linalg.solve(a, _with_axes(b, a.ndim))
            case "expm", (a,):
                return torch.linalg.matrix_exp(a)
            case "einsum", (*tensors, subscripts):
                return torch.einsum(subscripts, *tensors)
            case "schur", _:
                raise UsageError("PyTorch has no schur, so this would drop gradients; detach it")
        return getattr(torch.linalg, name)(*arguments)


KIND = _Torch()
