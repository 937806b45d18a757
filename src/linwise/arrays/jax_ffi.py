"""Our kernels as a custom call of XLA's, through its foreign function interface."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linwise.arrays.base import Kind
from linwise.arrays.node import GraphKernel, Node
from linwise.core import native
from linwise.tasks.base import Task, parts

_REDONE_AT_ONCE = 32


@functools.cache
def target() -> str:
    jax.ffi.register_ffi_target("linwise", native.frameworks().xla_kernel, platform="cpu")
    return "linwise"


def is_for_export(lowering_context: Any) -> bool:
    """What is exported must run without linwise."""
    return bool(lowering_context.module_context.lowering_parameters.for_export)


def results(kind: Kind, node: Node, kernel: GraphKernel, *tensors: Any) -> list[Any]:
    """The matrices that the kernel doubts go to JAX's own op, for its answer or NaN."""
    task = node.task(tensors)
    dtypes = [kind.usable(block.dtype) for block in task.results]
    described = [jax.ShapeDtypeStruct(block.shape, block.dtype) for block in kernel.task.results]
    described += [jax.ShapeDtypeStruct(shape, np.int32) for shape in ((task.count,), ())]
    # Some kernels work in 64 bits, whether or not the program does.
    with jax.enable_x64(True):
        operands = [x.astype(b.dtype) for x, b in zip(tensors, kernel.task.inputs, strict=True)]
        call = jax.ffi.ffi_call(target(), described)
        *found, doubtful, count = call(*operands, call=kernel.description)
        found = [x.astype(dtype) for x, dtype in zip(found, dtypes, strict=True)]
    width = min(task.count, _REDONE_AT_ONCE)

    def redo(state: Any) -> Any:
        done, so_far = state
        numbers = jax.lax.dynamic_slice(doubtful, [done], [width])
        anew = functools.partial(_redone, node, task, tensors, so_far, numbers)
        # This always holds, but keeps XLA from moving any of the work in front of the loop.
        return done + width, jax.lax.cond(numbers[-1] >= done, anew, lambda: so_far)

    # A conditional would copy the results that it leaves alone. A loop works in place.
    return list(jax.lax.while_loop(lambda state: state[0] < count, redo, (np.int32(0), found))[1])


def _redone(
    node: Node, task: Task, tensors: Sequence[Any], found: Sequence[Any], numbers: Any
) -> list[Any]:
    if not task.stack:
        return [*parts(node.by_framework(task, *tensors))]
    places = jnp.unravel_index(numbers, task.stack)
    members = [
        x[tuple(i % n for i, n in zip(places[::-1], block.stack[::-1], strict=False))[::-1]]
        for block, x in zip(task.inputs, tensors, strict=True)
    ]
    redone = parts(node.by_framework(node.task(members), *members))
    return [x.at[places].set(values) for x, values in zip(found, redone, strict=True)]
