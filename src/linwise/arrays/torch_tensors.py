"""PyTorch tensors: shared with NumPy and planned, unless only PyTorch's own op will do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual

from linwise.arrays.differentiable import Differentiable
from linwise.core.errors import UsageError
from linwise.core.interruptions import own
from linwise.core.problem import DType, leaves
from linwise.kinds import kind_of
from linwise.ops.base import Call, Op, Unplanned

TENSOR = torch.Tensor
_FLAG_TYPES = frozenset({bool, int, str, type(None)})


class _Torch(Differentiable):
    def dtype_of(self, tensor: Any) -> DType:
        return np.dtype(str(tensor.dtype).removeprefix("torch.").replace("bfloat16", "float32"))

    def tensor(self, value: Any, dtype: DType | None, beside: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            value = np.asarray(value)
            value = torch.from_numpy(value.astype(value.dtype.newbyteorder("="))).to(beside.device)
        return value if dtype is None else value.to(getattr(torch, dtype.name))

    def turned(self, a: Any, transpose: bool, conjugate: bool) -> Any:
        a = a.mT if transpose else a
        return a.conj() if conjugate else a

    def strictly_lower(self, a: Any) -> Any:
        return a.tril(-1)

    def real_diagonal(self, a: Any) -> Any:
        return a.diagonal(0, -2, -1).real.diag_embed()

    def leaders(self, vectors: Any, share: float) -> Any:
        sizes = vectors.detach().abs()
        rows = (sizes >= share * sizes.amax(-2, keepdim=True)).byte().argmax(-2, keepdim=True)
        return vectors.gather(-2, rows).sgn()

    def primitive(self, name: str, *arguments: Any) -> Any:
        match name, arguments:
            case "solve_triangular", (a, b, lower, unit):
                return torch.linalg.solve_triangular(a, b, upper=not lower, unitriangular=unit)
            case "lu", (a,):
                factors, pivots, _ = torch.linalg.lu_factor_ex(a)
                return factors, pivots - 1
            case "lu_solve", (factors, pivots, b, adjoint):
                return torch.linalg.lu_solve(factors, pivots + 1, b, adjoint=adjoint)
            case "solve", (a, b):
                # With one axis fewer than a, PyTorch may take b for a stack of vectors.
                return torch.linalg.solve(a, b[(None,) * (a.ndim - b.ndim)])
        return getattr(torch.linalg, name)(*arguments)


class _NeedsTorch(Exception):  # noqa: N818
    pass


def _is_being_followed() -> bool:
    """Whether a tracer or a transform must see each op. What NumPy computes would escape it."""
    state = torch._C
    return bool(
        state._is_tracing()
        or state._len_torch_dispatch_stack()
        or state._are_functorch_transforms_active()
        # Most function modes, like a default device, follow nothing.
        or (
            state._len_torch_function_stack()
            and state._dispatch_tls_is_dispatch_key_included(state.DispatchKey.PreDispatch)
        )
    )


def shared(value: Any) -> Any:
    """Tensors as NumPy views of the same memory."""
    if isinstance(value, TENSOR):
        if unpack_dual(value).tangent is not None:
            raise _NeedsTorch
        try:
            return value.numpy()
        except own(RuntimeError, TypeError):
            # It needs gradients, is off the CPU, or belongs to a transform such as vmap.
            if value.is_conj() or value.is_neg():
                return shared(value.resolve_conj().resolve_neg())
            raise _NeedsTorch from None
    if type(value) is tuple:
        return tuple(map(shared, value))
    if type(value) is not np.ndarray and kind_of([value]) == "tf":
        raise _NeedsTorch
    return value


def for_planning(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    try:
        if _is_being_followed():
            raise _NeedsTorch
        return tuple(map(shared, operands))
    except _NeedsTorch:
        raise Unplanned("tensors with gradients or off the CPU go to PyTorch's own op") from None


def _as_tensors(result: Any) -> Any:
    if isinstance(result, tuple):
        parts = map(_as_tensors, result)
        return tuple(parts) if type(result) is tuple else type(result)(*parts)
    return result if type(result) is bool else torch.from_numpy(np.asarray(result))


def _written_to(out: Any, result: Any) -> Any:
    """PyTorch does the writing, and so its own bookkeeping: versions, lazy conjugates, traces."""
    if torch.is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise UsageError("`out` would drop gradients")
    if not torch.can_cast(result.dtype, out.dtype):
        raise TypeError(f"cannot cast a {result.dtype} product to the {out.dtype} of `out`")
    if out.numel() == 0:
        out.resize_(result.shape)
    if out.shape[max(out.ndim - result.ndim, 0) :] != result.shape:
        raise ValueError(f"`out` has the shape {tuple(out.shape)}, not {tuple(result.shape)}")
    return out.copy_(result)


def entrance(op: Op, bind: Callable[..., Call], planned: Callable[..., Any]) -> Callable[..., Any]:
    """`planned` is the op on NumPy arrays, with problems marked as PyTorch's."""
    from_numpy, ndarray = torch.from_numpy, np.ndarray

    def by_torch(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = list(leaves((args, tuple(kwargs.values()))))
        kind_of(values)
        beside = next(value for value in values if isinstance(value, torch.Tensor))
        call, framework = bind(args, kwargs), _Torch()
        try:
            return framework.compute(op, framework.operands(op, call, beside), call)
        except torch.linalg.LinAlgError as error:
            raise np.linalg.LinAlgError(str(error)) from None

    def enter(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            if _is_being_followed():
                raise _NeedsTorch
            arrays, options = [shared(value) for value in args], kwargs
            if kwargs and not _FLAG_TYPES.issuperset(map(type, kwargs.values())):
                options = {name: shared(value) for name, value in kwargs.items()}
        except _NeedsTorch:
            return by_torch(args, kwargs)
        result = planned(*arrays, **options)
        if type(result) is ndarray and "out" not in kwargs:
            return from_numpy(result)
        return kwargs["out"] if kwargs.get("out") is not None else _as_tensors(result)

    def enter_with_out(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        out = args[2] if len(args) == 3 else kwargs.get("out")
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        if not isinstance(out, TENSOR):
            return enter(args, kwargs)
        bind(args, kwargs)
        operands = tuple(_Torch().tensor(x, None, out) for x in args[:2])
        return _written_to(out, enter(operands, {k: v for k, v in kwargs.items() if k != "out"}))

    return enter_with_out if op.name == "matmul" else enter
