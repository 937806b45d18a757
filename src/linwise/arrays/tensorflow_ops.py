"""The differentiable ops in TensorFlow."""

from typing import Any

import numpy as np
import tensorflow as tf

from linwise.arrays.differentiable import Differentiable
from linwise.backends.tensorflow_graphs import GRAPHS
from linwise.pivots import pivots_of, row_order
from linwise.problem import DType


def _on_common_stack(a: Any, b: Any) -> tuple[Any, Any]:
    if len(a.shape) == len(b.shape) == 2:
        return a, b
    stack = tf.broadcast_dynamic_shape(tf.shape(a)[:-2], tf.shape(b)[:-2])
    first, second = (tf.broadcast_to(x, tf.concat([stack, tf.shape(x)[-2:]], 0)) for x in (a, b))
    return first, second


def _through_numpy(function: Any, indices: Any) -> Any:
    """For row numbers only, which have no gradient to lose."""
    result = tf.numpy_function(lambda x: function(x).astype(np.int32), [indices], tf.int32, False)
    return tf.ensure_shape(result, indices.shape)


class TensorFlowOps(Differentiable):
    def dtype_of(self, tensor: Any) -> DType:
        return np.dtype("f" if tensor.dtype == tf.bfloat16 else tensor.dtype.as_numpy_dtype)

    def tensor(self, value: Any, dtype: DType | None, beside: Any) -> Any:
        if not tf.is_tensor(value):
            value = np.asarray(value)
            value = value.astype(value.dtype.newbyteorder("="), copy=False)
        value = value if isinstance(value, tf.Tensor) else tf.convert_to_tensor(value)
        return value if dtype is None or value.dtype == dtype else tf.cast(value, dtype)

    def turned(self, a: Any, transpose: bool, conjugate: bool) -> Any:
        a = tf.linalg.matrix_transpose(a) if transpose else a
        return tf.math.conj(a) if conjugate and a.dtype.is_complex else a

    def strictly_lower(self, a: Any) -> Any:
        lower = tf.linalg.band_part(a, -1, 0)
        return tf.linalg.set_diag(lower, tf.zeros_like(tf.linalg.diag_part(a)))

    def real_diagonal(self, a: Any) -> Any:
        return tf.linalg.diag(tf.cast(tf.math.real(tf.linalg.diag_part(a)), a.dtype))

    def leaders(self, vectors: Any, share: float) -> Any:
        sizes = tf.abs(vectors)
        large = tf.cast(sizes >= share * tf.reduce_max(sizes, -2, keepdims=True), tf.int32)
        first = tf.cast(large * tf.cast(tf.cumsum(large, -2) == 1, tf.int32), sizes.dtype)
        leaders = tf.reduce_sum(vectors * tf.cast(first, vectors.dtype), -2, keepdims=True)
        return leaders / tf.cast(tf.abs(leaders), leaders.dtype)

    def primitive(self, name: str, *arguments: Any) -> Any:
        match name, arguments:
            case "solve_triangular", (a, b, lower, unit):
                a = tf.linalg.set_diag(a, tf.ones_like(tf.linalg.diag_part(a))) if unit else a
                return GRAPHS[name](a, b, lower)
            case "solve", (a, b):
                return GRAPHS[name](*_on_common_stack(a, b))
            case "lu", (a,):
                factors, order = GRAPHS[name](a)
                return factors, _through_numpy(pivots_of, order)
            case "lu_solve", (factors, pivots, b, adjoint):
                return self._lu_solve(factors, pivots, b, adjoint)
        return GRAPHS[name](*arguments)

    def _lu_solve(self, factors: Any, pivots: Any, b: Any, adjoint: bool) -> Any:
        def order_of(pivots: Any) -> Any:
            if (pivots < 0).any():
                raise ValueError("a pivot is negative")
            order = row_order(pivots, pivots.shape[-1])
            return order.argsort() if adjoint else order

        def permuted(x: Any) -> Any:
            order, x = _on_common_stack(_through_numpy(order_of, pivots)[..., None], x)
            return tf.gather(x, order[..., 0], batch_dims=len(x.shape) - 2)

        x = b if adjoint else permuted(b)
        for lower in (not adjoint, adjoint):
            x = self.solve_triangular(factors, x, 2 * adjoint, lower, unit_diagonal=lower)
        return permuted(x) if adjoint else x
