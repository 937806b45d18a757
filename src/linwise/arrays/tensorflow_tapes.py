"""A node as TensorFlow sees it: an entry on its tapes, or a step of a graph."""

import functools
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import forwardprop_util
from tensorflow.python.eager import record as tapes

from linwise.arrays import tensorflow_op
from linwise.arrays.base import Kind, OutOfReach, packed
from linwise.arrays.node import Node
from linwise.tasks.base import Runner, Task, parts
from linwise.tasks.gradients import Record

# Forward mode transposes a gradient on a tape of its own, which no query of TensorFlow's shows.
_is_transposing = ContextVar("is_transposing", default=False)


def is_watched(tensor: Any) -> bool:
    """By a gradient tape, or by a forward accumulator."""
    return bool(tapes.could_possibly_record()) and (
        not isinstance(tensor, tf.Tensor)
        or tapes.should_record_backprop([tensor])
        or _have_tangents([tensor])
    )


def _have_tangents(tensors: Sequence[Any]) -> bool:
    return _is_transposing.get() or bool(forwardprop_util.pack_tangents(tensors)[1])


def computed(kind: Kind, node: Node, task: Task, *tensors: Any) -> Any:
    if not tf.executing_eagerly():
        kernel = node.enters_graphs and _can_hold_our_op(tensors) and node.graph_kernel(tensors)
        if kernel:
            compute = functools.partial(tensorflow_op.results, node, task, kernel)
            return _with_our_gradient(node, task, compute, tensors)
        with tf.name_scope(node.graph_scope()):
            return _by_framework(node, task, tensors)
    try:
        # A large product gains nothing here, so our slower derivative in Python would be a loss.
        if _have_tangents(tensors) or (task.incumbent and not node.insists):
            raise OutOfReach
        arrays = [*map(kind.memory, tensors)]
    except OutOfReach:
        return _by_framework(node, task, tensors)
    results = [kind.wrap(np.asarray(part)) for part in parts(node.on_arrays(*arrays))]
    if any(wanted := [tapes.should_record_backprop([tensor]) for tensor in tensors]):
        _put_on_tapes(node, task, Record(tensors, results, [x.shape for x in arrays], wanted))
    return packed(results)


def _put_on_tapes(node: Node, task: Task, record: Record) -> None:
    backward = functools.partial(_backward, node, task, record)
    tapes.record_operation("Linwise", record.results, record.inputs, backward)


def _backward(node: Node, task: Task, record: Record, *given: Any) -> list[Any]:
    # A gather's gradient lists only the rows that it took.
    dense = [tf.convert_to_tensor(x) if isinstance(x, tf.IndexedSlices) else x for x in given]
    return node.gradients(task, record, dense)


def _can_hold_our_op(tensors: Sequence[Any]) -> bool:
    is_vectorised = "loop_body" in tf.get_current_name_scope()  # By `tf.vectorized_map`.
    if is_vectorised or _have_tangents(tensors) or tf.__internal__.get_enclosing_xla_context():
        return False
    # A step that is not placed yet may go to an accelerator.
    devices = {tf.DeviceSpec.from_string(tensor.device).device_type for tensor in tensors}
    return devices == {"CPU"} or all(
        x.device_type == "CPU" for x in tf.config.get_visible_devices()
    )


def _by_framework(node: Node, task: Task, tensors: Sequence[Any]) -> Any:
    if not task.needs_own_pullback:
        return node.by_framework(task, *tensors)

    def compute(inputs: Sequence[Any]) -> list[Any]:
        return [*parts(node.by_framework(task, *inputs))]

    if not _have_tangents(tensors):
        return _with_our_gradient(node, task, compute, tensors)
    # Forward mode needs the gradient at once, before `custom_gradient` has any results.
    with tapes.stop_recording():
        results = compute(tensors)
    token = _is_transposing.set(True)
    try:
        _put_on_tapes(node, task, _record_of(tensors, results))
    finally:
        _is_transposing.reset(token)
    return packed(results)


def _with_our_gradient(node: Node, task: Task, compute: Runner, tensors: Sequence[Any]) -> Any:
    def differentiable(*inputs: Any) -> Any:
        with tapes.stop_recording():
            found = compute(inputs)
        return found, lambda *given: _backward(node, task, record, *given)

    # The record has the results that gradients flow through, for the sake of second derivatives.
    results = tf.custom_gradient(differentiable)(*tensors)
    record = _record_of(tensors, results)
    return packed(results)


def _record_of(tensors: Sequence[Any], results: Sequence[Any]) -> Record:
    shapes = [tuple(x.shape) if x.shape.is_fully_defined() else tf.shape(x) for x in tensors]
    return Record(tensors, results, shapes, [not x.dtype.is_integer for x in tensors])
