"""A node as JAX sees it: a primitive that can be differentiated, mapped and compiled."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from linwise.arrays import jax_ffi
from linwise.arrays.base import Kind, OutOfReach, packed
from linwise.arrays.node import Node, is_small, result_shapes, stacked
from linwise.core.errors import LinwiseError
from linwise.tasks.base import Task, parts
from linwise.tasks.gradients import Record

_CALL = Primitive("linwise")
_CALL.multiple_results = True


@contextlib.contextmanager
def usual_promotion() -> Iterator[None]:
    """A program may forbid itself what our formulas do."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def computed(kind: Kind, node: Node, task: Task, *tensors: Any) -> Any:
    if all(map(_is_whole if task.needs_own_pullback else _is_on_one_cpu, tensors)):
        return packed(_CALL.bind(*tensors, kind=kind, node=node))
    return node.by_framework(task, *tensors)


def _is_whole(tensor: Any) -> bool:
    """On one device, and of known sizes."""
    described = jax.typeof(tensor)
    return described.sharding.mesh.empty and all(isinstance(n, int) for n in described.shape)


def _is_on_one_cpu(tensor: Any) -> bool:
    """A tracer does not say where it will be, so it is taken to be on JAX's default device."""
    if not _is_whole(tensor):
        return False
    if isinstance(tensor, jax.core.Tracer | np.ndarray):
        return bool(jax.default_backend() == "cpu")
    return all(device.platform == "cpu" for device in tensor.devices())


def _by_framework(*tensors: Any, kind: Kind, node: Node) -> list[Any]:
    return [*parts(node.by_framework(node.task(tensors), *tensors))]


def _at_once(*tensors: Any, kind: Kind, node: Node) -> list[Any]:
    try:
        result = node.on_arrays(*(kind.memory(kind.tensor(x, None)) for x in tensors))
    except (OutOfReach, LinwiseError):
        return _by_framework(*tensors, kind=kind, node=node)
    return [kind.wrap(np.asarray(part)) for part in parts(result)]


def _described(*operands: Any, kind: Kind, node: Node) -> list[Any]:
    return [
        jax.core.ShapedArray(x.shape, kind.usable(x.dtype)) for x in node.task(operands).results
    ]


def _lowered_for_cpu(context: Any, *values: Any, kind: Kind, node: Node) -> Any:
    if not jax_ffi.is_for_export(context) and (kernel := node.graph_kernel(context.avals_in)):
        function = functools.partial(jax_ffi.results, kind, node, kernel)
    else:
        function = functools.partial(_by_framework, kind=kind, node=node)
    return mlir.lower_fun(function, multiple_results=True)(context, *values)


def _batched(tensors: Sequence[Any], axes: Sequence[Any], *, kind: Kind, node: Node) -> Any:
    is_batched = [axis is not None for axis in axes]
    moved = [x if i is None else jnp.moveaxis(x, i, 0) for x, i in zip(tensors, axes, strict=True)]
    members = [
        jax.ShapeDtypeStruct(x.shape[has_batch:], x.dtype)
        for x, has_batch in zip(moved, is_batched, strict=True)
    ]
    task = node.task(members)
    operands = stacked(task, moved, is_batched)
    if all(operand.size for operand in operands):
        results = parts(computed(kind, node, node.task(operands), *operands))
    else:
        results = tuple(_by_framework(*operands, kind=kind, node=node))
    shapes = result_shapes(task, results[0].shape[: 1 + len(task.stack)])
    return [*map(jnp.reshape, results, shapes)], [0] * len(results)


def _pulled_back(kind: Kind, node: Node, task: Task, record: Record, given: Any) -> list[Any]:
    """JAX's cotangents are the conjugates of gradients."""

    def conjugates(arrays: Sequence[Any]) -> list[Any]:
        return [x if x is None else kind.turned(x, False, True) for x in arrays]

    with kind.evaluating(task, None):
        return conjugates(node.gradients(task, record, conjugates(given)))


def _pushed_forward(tensors: Sequence[Any], tangents: Sequence[Any], **step: Any) -> Any:
    """The transpose of the pullback. For a gradient JAX transposes that back again."""
    kind, node = step["kind"], step["node"]
    task, wanted = node.task(tensors), [type(tangent) is not ad.Zero for tangent in tangents]
    if task.factors_again and not is_small(task) and not node.insists:
        filled = tuple(map(ad.instantiate_zeros, tangents))
        return jax.jvp(functools.partial(_by_framework, **step), tuple(tensors), filled)
    results = _CALL.bind(*tensors, **step)
    record = Record(tensors, results, [x.shape for x in tensors], wanted)
    moving = [i for i, block in enumerate(task.results) if block.dtype.kind != "i"]

    def pullback(cotangents: dict[int, Any]) -> list[Any]:
        given = [cotangents.get(i) for i in range(len(results))]
        found = zip(_pulled_back(kind, node, task, record, given), tensors, wanted, strict=True)
        return [jnp.zeros_like(x) if g is None else g for g, x, is_wanted in found if is_wanted]

    transposed = jax.linear_transpose(pullback, {i: results[i] for i in moving})
    (moved,) = transposed([tangent for tangent in tangents if type(tangent) is not ad.Zero])
    return results, [
        moved[i] if i in moved else ad.Zero(jax.typeof(result).to_tangent_aval())
        for i, result in enumerate(results)
    ]


def _transposed(cotangents: Sequence[Any], *operands: Any, kind: Kind, node: Node) -> list[Any]:
    """For an operand in which the op is linear. The pullback needs neither it nor a result."""
    wanted = [*map(ad.is_undefined_primal, operands)]
    described = [x.aval if is_wanted else x for x, is_wanted in zip(operands, wanted, strict=True)]
    known = [None if is_wanted else x for x, is_wanted in zip(operands, wanted, strict=True)]
    record = Record(known, [None] * len(cotangents), [x.shape for x in described], wanted)
    given = [None if type(x) is ad.Zero else x for x in cotangents]
    return _pulled_back(kind, node, node.task(described), record, given)


_CALL.def_impl(_at_once)
_CALL.def_abstract_eval(_described)
mlir.register_lowering(_CALL, mlir.lower_fun(_by_framework, multiple_results=True))
mlir.register_lowering(_CALL, _lowered_for_cpu, platform="cpu")
batching.primitive_batchers[_CALL] = _batched
ad.primitive_jvps[_CALL] = _pushed_forward
ad.primitive_transposes[_CALL] = _transposed
