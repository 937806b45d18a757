"""Converts between LAPACK's row exchanges and the order of rows that they lead to."""

import numpy as np

from linwise.core.problem import Array


def row_order(pivots: Array, rows: int) -> Array:
    """For each matrix, the original row that ends up in each position."""
    flat = pivots.reshape(-1, pivots.shape[-1])
    if len(flat) == 1:
        listed = list(range(rows))
        for step, other in enumerate(flat[0].tolist()):
            listed[step], listed[other] = listed[other], listed[step]
        return np.reshape(listed, (*pivots.shape[:-1], rows))
    each = np.arange(len(flat))
    order = np.tile(np.arange(rows), (len(flat), 1))
    for step, other in enumerate(flat.T):
        order[each, step], order[each, other] = order[each, other], order[each, step]
    return order.reshape(*pivots.shape[:-1], rows)


def pivots_of(wanted: Array) -> Array:
    """The inverse of `row_order`, for square matrices."""
    flat = wanted.reshape(-1, wanted.shape[-1])
    each = np.arange(len(flat))
    order = np.tile(np.arange(flat.shape[1]), (len(flat), 1))
    position, pivots = order.copy(), np.empty_like(flat)
    for step, row in enumerate(flat.T):
        pivots[:, step] = other = position[each, row]
        order[each, other] = displaced = order[each, step]
        position[each, displaced] = other
    return pivots.reshape(wanted.shape)


def permuted_rows(a: Array, order: Array) -> Array:
    if order.ndim == 1:
        return a.take(order, axis=-2)
    depth = max(a.ndim, order.ndim + 1)
    a, order = (x.reshape((1,) * (depth - x.ndim) + x.shape) for x in (a, order[..., None]))
    return np.take_along_axis(a, order, axis=-2)
