"""Our kernels as an op of TensorFlow's graphs, registered through its C API."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_library

from linwise.arrays.node import GraphKernel, Node, result_shapes
from linwise.core import native, symbols
from linwise.tasks.base import Task, parts


@functools.cache
def register() -> None:
    """Without the native code no graph gets the op, since no kernel is ever chosen."""
    if extension := native.frameworks():
        extension.register_tensorflow_op(symbols.of_tensorflow())


def results(node: Node, task: Task, kernel: GraphKernel, inputs: Sequence[Any]) -> list[Any]:
    """The matrices that the kernel doubts go to TensorFlow's own op, for its answer or error."""
    found, doubtful = op_def_library.apply_op(
        "Linwise",
        operands=[tf.cast(x, b.dtype) for x, b in zip(inputs, kernel.task.inputs, strict=True)],
        call=kernel.description,
        Tout=[tf.as_dtype(block.dtype) for block in kernel.task.results],
    )
    stacks = [x.shape[: len(block.stack)] for block, x in zip(task.inputs, inputs, strict=True)]
    shapes = result_shapes(task, functools.reduce(tf.broadcast_static_shape, stacks))
    found = [
        tf.cast(tf.ensure_shape(x, shape), block.dtype)
        for x, shape, block in zip(found, shapes, task.results, strict=True)
    ]
    doubtful = tf.ensure_shape(doubtful, [None])
    redo = functools.partial(_redone, node, task, inputs, found, doubtful)
    chosen = tf.cond(tf.size(doubtful) > 0, redo, lambda: found)
    return [*map(tf.ensure_shape, tf.nest.flatten(chosen), shapes)]


def _redone(
    node: Node, task: Task, inputs: Sequence[Any], found: Sequence[Any], doubtful: Any
) -> list[Any]:
    if not task.stack:
        return [*parts(node.by_framework(task, *inputs))]
    stack = tf.shape(found[0])[: len(task.stack)]
    places = tf.transpose(tf.unravel_index(doubtful, tf.cast(stack, doubtful.dtype)))

    def picked(block: Any, x: Any) -> Any:
        if not block.stack:
            return x
        core = block.shape[len(block.stack) :]
        whole = tf.broadcast_to(x, tf.concat([stack, core], 0))
        return tf.ensure_shape(tf.gather_nd(whole, places), [None, *core])

    places = tf.ensure_shape(places, [None, len(task.stack)])
    members = [*map(picked, task.inputs, inputs)]
    redone = parts(node.by_framework(node.task(members), *members))
    return [
        tf.tensor_scatter_nd_update(x, places, values) if block.size else x
        for block, x, values in zip(task.results, found, redone, strict=True)
    ]
