"""tasks/pivots.py for tensors. In a graph it uses only TensorFlow's ops, so it can be saved."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from linwise.tasks import pivots


def _entry(rows: Any, is_chosen: Any) -> Any:
    return tf.reduce_sum(tf.where(is_chosen, rows, 0), -1, keepdims=True)


def _exchanged(like: Any, partner: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """Exchanges each row in turn with `partner(order, is_this_row)`.

    Returns the order that results, and the partners.
    """
    count = tf.shape(like)[-1]
    rows = tf.range(count)

    def exchange(step: Any, order: Any, partners: Any) -> tuple[Any, Any, Any]:
        here = tf.equal(rows, step)
        there = tf.equal(rows, other := partner(order, here))
        moved = tf.where(here, _entry(order, there), tf.where(there, _entry(order, here), order))
        partners = tf.where(here, other, partners)
        return step + 1, tf.ensure_shape(moved, like.shape), tf.ensure_shape(partners, like.shape)

    start = tf.ensure_shape(tf.zeros_like(like) + rows, like.shape)
    _, order, partners = tf.while_loop(
        lambda step, *_: step < count, exchange, (0, start, start), maximum_iterations=count
    )
    return order, partners


def pivots_of(wanted: Any) -> Any:
    if tf.executing_eagerly():
        return tf.constant(pivots.pivots_of(np.asarray(wanted)))
    rows = tf.range(tf.shape(wanted)[-1])
    return _exchanged(wanted, lambda order, here: _entry(rows, order == _entry(wanted, here)))[1]


def row_order(exchanges: Any) -> Any:
    """The exchanges must be in range."""
    if tf.executing_eagerly():
        return tf.constant(pivots.row_order(np.asarray(exchanges), exchanges.shape[-1]), tf.int32)
    return _exchanged(exchanges, lambda order, here: _entry(exchanges, here))[0]
