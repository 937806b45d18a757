"""A node as PyTorch sees it: an operator of `torch.library`, and functions for its autograd."""

import cmath
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch._functorch.pyfunctorch import retrieve_all_functorch_interpreters
from torch.autograd import forward_ad

from linwise.arrays.base import Kind, OutOfReach, packed
from linwise.arrays.node import USUAL_LENGTH, Node, is_long_stack, result_shapes, stacked
from linwise.arrays.torch_own import own_function
from linwise.core.errors import LinwiseError
from linwise.tasks.base import Task, parts
from linwise.tasks.gradients import Record

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_TRANSFORMS = torch._C._functorch.TransformType
# PyTorch 2.6 has only the second, which outside Dynamo's tracing means the same there.
_is_exporting = getattr(torch.compiler, "is_exporting", torch.compiler.is_compiling)
# A transform takes this many times as long as autograd to go through a function in Python.
_TRANSFORMS_TOLL = 16
_SECONDS_TO_FACTOR_AGAIN = 5e-5  # Beyond this, the factors that PyTorch keeps are worth more.

# An operator's argument can be a number, but no object. Compiled graphs hold these for good.
_numbered: list[tuple[Kind, Node]] = []


@functools.cache
def _number_of(kind: Kind, node: Node) -> int:
    _numbered.append((kind, node))
    return _numbered.index((kind, node))


def _computed(kind: Kind, node: Node, tensors: Sequence[Any]) -> list[Any]:
    try:
        result = node.on_arrays(*map(kind.memory, tensors))
    except np.linalg.LinAlgError:
        raise
    except (OutOfReach, LinwiseError, ValueError):
        # What is not finite passes through, as it does in PyTorch: a training loop may skip it.
        return [*parts(node.by_framework(node.task(tensors), *tensors))]
    return [torch.from_numpy(np.asarray(part)) for part in parts(result)]


def _operator(tensors: Sequence[Any], number: int) -> list[Any]:
    return [result.contiguous() for result in _computed(*_numbered[number], tensors)]


def _empty_results(tensors: Sequence[Any], number: int) -> list[Any]:
    task = _numbered[number][1].task(tensors)
    stacks = [x.shape[: len(block.stack)] for block, x in zip(task.inputs, tensors, strict=True)]
    shapes = result_shapes(task, torch.broadcast_shapes(*stacks))
    return [
        tensors[0].new_empty(shape, dtype=getattr(torch, block.dtype.name))
        for block, shape in zip(task.results, shapes, strict=True)
    ]


def _batched(info: Any, axes: Any, tensors: Sequence[Any], number: int) -> tuple[Any, Any]:
    pairs = [*zip(tensors, axes[0], strict=True)]
    moved = [x if axis is None else x.movedim(axis, 0) for x, axis in pairs]
    task = _numbered[number][1].task(
        [x if axis is None else x.select(axis, 0) for x, axis in pairs]
    )
    results = _CALL(stacked(task, moved, [axis is not None for _, axis in pairs]), number)
    shapes = result_shapes(task, results[0].shape[: 1 + len(task.stack)])
    return [*map(torch.reshape, results, shapes)], [0] * len(results)


_LIBRARY = torch.library.Library("linwise", "DEF")
_LIBRARY.define("call(Tensor[] operands, int node) -> Tensor[]")
_LIBRARY.impl("call", _operator, "CPU")
torch.library.register_fake("linwise::call", _empty_results, lib=_LIBRARY)
torch.library.register_vmap("linwise::call", _batched, lib=_LIBRARY)
_CALL = torch.ops.linwise.call.default


def _remember(context: Any, step: "Step", tensors: Sequence[Any], results: Sequence[Any]) -> None:
    context.step = step
    context.shapes = [tensor.shape for tensor in tensors]
    context.set_materialize_grads(False)
    needed = [*step.task.recalls(context.needs_input_grad[1:])]
    if step.node.spares_failed:
        needed[len(tensors) :] = [True] * len(results)
    arrays = zip((*tensors, *results), needed, strict=True)
    context.save_for_backward(*(x if is_needed else None for x, is_needed in arrays))


def _backward(context: Any, *given: Any) -> tuple[Any, ...]:
    step, saved, count = context.step, context.saved_tensors, len(context.shapes)
    record = Record(saved[:count], saved[count:], context.shapes, context.needs_input_grad[1:])
    return None, *step.node.gradients(step.task, record, given)


class Linwise(torch.autograd.Function):  # type: ignore[misc]
    """For autograd alone. This form costs a third of the other."""

    @staticmethod
    def forward(context: Any, step: "Step", *tensors: Any) -> Any:
        results = _computed(step.kind, step.node, tensors)
        _remember(context, step, tensors, results)
        return packed(results)

    backward = staticmethod(_backward)


class LinwiseOperator(torch.autograd.Function):  # type: ignore[misc]
    """For transforms and compilers. `torch.func` refuses a derivative from `torch.library`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(step: "Step", *tensors: Any) -> Any:
        return packed(_CALL(tensors, _number_of(step.kind, step.node)))

    @staticmethod
    def setup_context(context: Any, inputs: Sequence[Any], output: Any) -> None:
        _remember(context, inputs[0], inputs[1:], parts(output))

    backward = staticmethod(_backward)


class Step:
    """A node at one signature. Who serves it depends on nothing that is measured, because a
    checkpoint's second pass must record just what its first did.
    """

    def __init__(self, kind: Kind, node: Node, task: Task, like: Sequence[Any]) -> None:
        self.kind, self.node, self.task = kind, node, task
        self._by_formula = functools.partial(node.by_framework, task)
        self._own = None if node.spares_failed else own_function(task)
        is_sized = all(isinstance(size, int) for tensor in like for size in tensor.shape)
        self._hidden_length = 1 if is_sized else USUAL_LENGTH
        self._is_served = all(tensor.is_cpu for tensor in like) and node.is_served(task)
        is_own_quicker = self._own is not None or self._would_factor_again()
        gains = node.insists or is_long_stack(task, self._hidden_length)
        # PyTorch's substitution says nothing of a zero on the diagonal.
        is_silent = task.primitive == "solve_triangular"
        self._is_checked = is_silent and task.check_finite and self._is_served
        self._prefers_own = not self._is_served or (not gains and is_own_quicker)
        self._prefers_own &= not task.needs_own_pullback
        self.shortcut = self._own if self._prefers_own and not self._is_checked else None

    def _would_factor_again(self) -> bool:
        return self.task.factors_again and self.task.rough_seconds > _SECONDS_TO_FACTOR_AGAIN

    def __call__(self, *tensors: Any) -> Any:
        if self.kind.is_traced():
            return self._traced(tensors)
        if self._prefers_own:
            try:
                result = (self._own or self._by_formula)(*tensors)
                if not self._is_checked or self._is_sound(tensors[0], result):
                    return result
            except (torch.linalg.LinAlgError, np.linalg.LinAlgError) as error:
                if not self._is_served:
                    raise np.linalg.LinAlgError(str(error)) from None
        if _is_unusual(self.task) or not all(type(tensor) in _PLAIN for tensor in tensors):
            return self._by_formula(*tensors)
        return Linwise.apply(self, *tensors)

    def _is_sound(self, triangle: Any, result: Any) -> bool:
        """A zero pivot need not show in the result, if what it divides is zero too."""
        is_regular = self.task.unit_diagonal or bool(triangle.diagonal(0, -2, -1).all())
        return is_regular and cmath.isfinite(result.detach().sum().item())

    def _traced(self, tensors: Sequence[Any]) -> Any:
        """A graph that is exported, or traced by hand, must stand without linwise."""
        layers = retrieve_all_functorch_interpreters()
        is_compiling = torch._guards.CompileContext.try_get() and not _is_exporting()
        is_followed = all(x.key() in (_TRANSFORMS.Grad, _TRANSFORMS.Vmap) for x in layers)
        has_tracer = torch._C._len_torch_dispatch_stack() or torch._C._is_tracing()
        may_leave = is_compiling or (layers and not has_tracer)
        if self._is_served and is_followed and may_leave and not _is_unusual(self.task):
            sizes = [x.batch_size() for x in layers if x.key() == _TRANSFORMS.Vmap]
            batch = math.prod(size if isinstance(size, int) else USUAL_LENGTH for size in sizes)
            times = batch * self._hidden_length / (1 if is_compiling else _TRANSFORMS_TOLL)
            # A compiled graph would pass on PyTorch's own errors.
            checks = is_compiling and self.task.check_finite and not self._would_factor_again()
            is_needed = checks or self.node.insists or self.task.has_spare_columns
            is_needed = is_needed or self.task.needs_own_pullback
            if is_needed or is_long_stack(self.task, times):
                return LinwiseOperator.apply(self, *tensors)
        return self._by_formula(*tensors)


def _is_unusual(task: Task) -> bool:
    """Forward mode and autocasting are PyTorch's own to apply."""
    return bool(
        forward_ad._current_level >= 0 or (task.is_fused and torch.is_autocast_enabled("cpu"))
    )
