"""Makes XLA compute what a graph's kernels do, for the ops where by itself it would not.

From the same Philox bits it makes other floats, and it passes over NaN in a maximum. While a
function is traced for XLA, each such op is followed by steps that give TensorFlow's result.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_callbacks

from linwise.tasks.base import Runner

_PHILOX = 1
_KEY_FOR_SEEDS = 0x02461E29_3EC8F720
_LEAST_UNIFORM = 1e-7  # The Box-Muller transform takes its logarithm.
_MANTISSA_BITS = {tf.bfloat16: 7, tf.float16: 10, tf.float32: 23, tf.float64: 52}


def _words(count: Any, key: Any, counter: Any) -> Any:
    return tf.raw_ops.StatelessRandomUniformFullIntV2(
        shape=[count], key=key, counter=counter, alg=_PHILOX, dtype=tf.uint32
    )


def _key_and_counter(op: Any) -> list[Any]:
    """XLA would narrow a seed to 32 bits, or lose its sign."""
    seeds = tf.bitcast(tf.cast(op.inputs[0], tf.int64), tf.uint64)
    mixed = _words(4, tf.constant([_KEY_FOR_SEEDS], tf.uint64), seeds)
    halves = tf.bitcast(tf.reshape(mixed, [2, 2]), tf.uint64)
    return [halves[:1], tf.concat([tf.zeros(1, tf.uint64), halves[1:]], 0)]


def _uniforms(count: Any, dtype: Any, key: Any, counter: Any) -> Any:
    """TensorFlow takes a mantissa from the low bits of its words, and XLA from the high ones."""
    bits = _MANTISSA_BITS[dtype]
    if dtype == tf.float64:
        words = _words(2 * count, key, counter)
        high = tf.cast(words[::2] & (2 ** (bits - 32) - 1), dtype)
        return (high * 2.0**32 + tf.cast(words[1::2], dtype)) * 2.0**-bits
    mantissas = tf.bitcast(_words(count, key, counter) & (2**bits - 1), tf.int32)
    return tf.cast(tf.cast(mantissas, tf.float32) * 2.0**-bits, dtype)


def _shaped_as_output(op: Any, values: Any) -> list[Any]:
    values = tf.reshape(tf.cast(values, op.outputs[0].dtype), op.inputs[0])
    values.set_shape(op.outputs[0].shape)
    return [values]


def _uniform(op: Any) -> list[Any]:
    shape, key, counter, _ = op.inputs
    return _shaped_as_output(
        op, _uniforms(tf.reduce_prod(shape), op.outputs[0].dtype, key, counter)
    )


def _normal(op: Any) -> list[Any]:
    shape, key, counter, _ = op.inputs
    count, dtype = tf.reduce_prod(shape), op.outputs[0].dtype
    pairs = _uniforms(count + count % 2, dtype if dtype == tf.float64 else tf.float32, key, counter)
    radii = tf.sqrt(-2 * tf.math.log(tf.maximum(pairs[::2], _LEAST_UNIFORM)))
    angles = 2 * math.pi * pairs[1::2]
    values = tf.stack([radii * tf.sin(angles), radii * tf.cos(angles)], -1)
    return _shaped_as_output(op, tf.reshape(values, [-1])[:count])


def _extreme(op: Any) -> list[Any]:
    values, axes = op.inputs
    has_nan = tf.reduce_any(tf.math.is_nan(values), axes, op.get_attr("keep_dims"))
    return [tf.where(has_nan, tf.constant(np.nan, values.dtype), op.outputs[0])]


def _place_of_extreme(op: Any) -> list[Any]:
    values, axis = op.inputs
    find, worst = (tf.argmax, -np.inf) if op.type == "ArgMax" else (tf.argmin, np.inf)
    numbers = tf.where(tf.math.is_nan(values), tf.constant(worst, values.dtype), values)
    return [find(numbers, axis, op.outputs[0].dtype)]


DRAWS: dict[str, Callable[[Any], list[Any]]] = {
    "StatelessRandomGetKeyCounter": _key_and_counter,
    "StatelessRandomUniformV2": _uniform,
    "StatelessRandomNormalV2": _normal,
}
# These differ only on floats.
EXTREMES = dict.fromkeys(("Max", "Min"), _extreme) | dict.fromkeys(
    ("ArgMax", "ArgMin"), _place_of_extreme
)


def _rewritten(
    kind: str, inputs: Sequence[Any], attributes: Any, outputs: Sequence[Any], **where: Any
) -> list[Any] | None:
    is_extreme = kind in EXTREMES and inputs[0].dtype.is_floating
    if where.get("graph") is None or not (is_extreme or kind in DRAWS):
        return None
    return (EXTREMES if is_extreme else DRAWS)[kind](outputs[0].op)


class _Rewriting:
    """In this thread. A `tf.function` that has been traced before is out of its reach."""

    def __enter__(self) -> None:
        op_callbacks.add_op_callback(_rewritten)

    def __exit__(self, *exception: object) -> None:
        op_callbacks.remove_op_callback(_rewritten)


def with_rewrites(function: Runner) -> Runner:
    """For `tf.function` to trace."""

    def rewriting(*args: Any, **kwargs: Any) -> Any:
        with _Rewriting():
            return function(*args, **kwargs)

    # By a lambda's name, AutoGraph would look for a lambda here.
    rewriting.__name__ = getattr(function, "__name__", rewriting.__name__).strip("<>")
    vars(rewriting)["__signature__"] = inspect.signature(function)
    return rewriting
