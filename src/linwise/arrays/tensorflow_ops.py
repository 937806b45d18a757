"""The differentiable ops in TensorFlow."""

from typing import Any

import numpy as np
import tensorflow as tf

from linwise.arrays.differentiable import Differentiable
from linwise.arrays.tensorflow_graphs import GRAPHS
from linwise.arrays.tensorflow_pivots import pivots_of, row_order
from linwise.core.errors import UsageError
from linwise.core.problem import DType


def _on_common_stack(a: Any, b: Any) -> tuple[Any, Any]:
    if len(a.shape) == len(b.shape) == 2:
        return a, b
    stack = tf.broadcast_dynamic_shape(tf.shape(a)[:-2], tf.shape(b)[:-2])
    first, second = (tf.broadcast_to(x, tf.concat([stack, tf.shape(x)[-2:]], 0)) for x in (a, b))
    return first, second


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
            case "eigh", (a,):
                # In single precision Eigen loses the small eigenvalues of a graded matrix.
                values, vectors = GRAPHS[name](self._in_double(a))
                return tf.cast(values, a.dtype.real_dtype), tf.cast(vectors, a.dtype)
            case "lu", (a,):
                if tf.__internal__.get_enclosing_xla_context():
                    raise UsageError("XLA has no LU factorisation; call lu_factor outside it")
                factors, order = GRAPHS[name](a)
                return factors, pivots_of(order)
            case "lu_solve", (factors, pivots, b, adjoint):
                return self._lu_solve(factors, pivots, b, adjoint)
        return GRAPHS[name](*arguments)

    def _lu_solve(self, factors: Any, pivots: Any, b: Any, adjoint: bool) -> Any:
        is_row = (pivots >= 0) & (pivots < tf.shape(pivots)[-1])
        order = row_order(tf.where(is_row, pivots, 0))
        order = tf.argsort(order) if adjoint else order

        def permuted(x: Any) -> Any:
            rows, x = _on_common_stack(order[..., None], x)
            return tf.gather(x, rows[..., 0], batch_dims=len(x.shape) - 2)

        x = b if adjoint else permuted(b)
        for lower in (not adjoint, adjoint):
            x = self.solve_triangular(factors, x, 2 * adjoint, lower, unit_diagonal=lower)
        # XLA drops assertions, so a pivot that is no row shows as NaN.
        is_sound = tf.reduce_all(is_row, -1)[..., None, None]
        return tf.where(is_sound, permuted(x) if adjoint else x, tf.constant(np.nan, x.dtype))
