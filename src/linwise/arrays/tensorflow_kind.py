"""TensorFlow's tensors. Eager ones on the CPU share their memory with NumPy."""

import copy
import functools
from collections.abc import Hashable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record

from linwise.arrays import tensorflow_tapes
from linwise.arrays.base import Kind, OutOfReach
from linwise.arrays.node import Node
from linwise.arrays.tensorflow_graphs import GRAPHS
from linwise.arrays.tensorflow_pivots import pivots_of, row_order
from linwise.core.errors import UsageError
from linwise.core.problem import Array, DType
from linwise.tasks.algebra import Conventions
from linwise.tasks.base import Runner, Task
from linwise.tasks.matrices import real_dtype

_EAGER = tf.__internal__.EagerTensor
_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def _on_common_stack(a: Any, b: Any) -> tuple[Any, Any]:
    if len(a.shape) == len(b.shape) == 2:
        return a, b
    stack = tf.broadcast_dynamic_shape(tf.shape(a)[:-2], tf.shape(b)[:-2])
    first, second = (tf.broadcast_to(x, tf.concat([stack, tf.shape(x)[-2:]], 0)) for x in (a, b))
    return first, second


@functools.cache
def _accelerator_at(place: str) -> str | None:
    if (kind := tf.DeviceSpec.from_string(place).device_type) in (None, "CPU"):
        return None
    devices = tf.config.get_visible_devices(kind)
    details = tf.config.experimental.get_device_details(devices[0]) if devices else {}
    return str(details.get("device_name", kind))


def _is_finite(a: Any) -> Any:
    if not a.dtype.is_complex:
        return tf.math.is_finite(a)
    return tf.math.is_finite(tf.math.real(a)) & tf.math.is_finite(tf.math.imag(a))


class _TensorFlow(Kind):
    name, types = "tf", (tf.Tensor, tf.Variable)
    xp = SimpleNamespace(
        where=tf.where,
        amax=tf.reduce_max,
        sum=tf.reduce_sum,
        cumsum=tf.cumsum,
        all=tf.reduce_all,
        real=tf.math.real,
        isfinite=_is_finite,
        prod=tf.reduce_prod,
        reshape=tf.reshape,
        concat=tf.concat,
        zeros_like=tf.zeros_like,
    )
    fails_if_singular = ("solve", "inv", "lu")
    states, attributes = (could_possibly_record,), ("shape", "dtype")
    conventions = Conventions(is_eigh_triangular=True, is_zero_at_repeats=True)

    def tensor(self, value: Any, beside: Any) -> Any:
        if not tf.is_tensor(value):
            value = np.asarray(value)
            value = value.astype(value.dtype.newbyteorder("="), copy=False)
        return value if isinstance(value, tf.Tensor) else tf.convert_to_tensor(value)

    def is_traced(self) -> bool:
        return not tf.executing_eagerly()

    def memory(self, tensor: Any) -> Array:
        if (
            type(tensor) is not _EAGER
            and type(tensor := tf.convert_to_tensor(tensor)) is not _EAGER
        ):
            raise OutOfReach
        if tensor.device != _CPU:
            raise OutOfReach
        array: Array = tensor._numpy()  # The public method makes a copy.
        return array

    def unwatched(self, tensor: Any) -> Array:
        if tensorflow_tapes.is_watched(tensor):
            raise OutOfReach
        if (array := np.asarray(self.memory(tensor))).dtype.char not in "fdFD" or not array.size:
            raise OutOfReach
        return array

    def wrap(self, array: Array) -> Any:
        """It copies an array unless that is in C order and aligned to 64 bytes."""
        return _EAGER(array, _CPU)

    def traits(self, tensor: Any) -> Hashable:
        return tensor._shape_tuple(), tensor.dtype.as_datatype_enum

    def embedding(self, node: Node, task: Task, like: Sequence[Any]) -> Runner:
        return functools.partial(tensorflow_tapes.computed, self, node, task)

    def detached(self, tensor: Any) -> Array:
        return np.asarray(tensor)

    def copy(self, tensor: Any) -> Any:
        return copy.deepcopy(tensor)

    def wait_for(self, tensor: Any) -> None:
        if self.accelerator_of(tensor) and tf.executing_eagerly():
            tf.test.experimental.sync_devices()

    def accelerator_of(self, tensor: Any) -> str | None:
        return _accelerator_at(tensor.device)

    def dtype_name(self, tensor: Any) -> str:
        return str(tensor.dtype.name)

    def cast(self, a: Any, dtype: DType) -> Any:
        if dtype.kind == "c" and not a.dtype.is_complex:
            # `tf.cast` refuses booleans here, and its gradient warns.
            real = tf.cast(a, real_dtype(dtype))
            return tf.complex(real, tf.zeros((), real.dtype))
        return a if a.dtype == dtype else tf.cast(a, dtype)

    def indices(self, a: Any, axis: int) -> Any:
        return tf.range(self.length(a, axis))

    def length(self, a: Any, axis: int) -> Any:
        return tf.shape(a)[axis] if a.shape[axis] is None else a.shape[axis]

    def with_zero_rows(self, a: Any, like: Any) -> Any:
        rows = [0, self.length(like, -2) - self.length(a, -2)]
        return tf.pad(a, [*[[0, 0]] * (len(a.shape) - 2), rows, [0, 0]])

    def relative_cutoff(self, a: Any, rtol: float, rtol_a_row: float) -> Any:
        longer = tf.maximum(self.length(a, -2), self.length(a, -1))
        return rtol + rtol_a_row * tf.cast(longer, a.dtype.real_dtype)

    def triangle(self, a: Any, lower: bool, strict: bool) -> Any:
        a = tf.linalg.band_part(a, -1, 0) if lower else tf.linalg.band_part(a, 0, -1)
        return tf.linalg.set_diag(a, tf.zeros_like(tf.linalg.diag_part(a))) if strict else a

    def summed_to(self, a: Any, shape: Any) -> Any:
        if not tf.is_tensor(shape) and a.shape.is_fully_defined():
            return super().summed_to(a, shape)
        _, axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(a), s1=shape)
        return tf.reshape(tf.reduce_sum(a, axes), shape)

    def turned(self, a: Any, transpose: bool, conjugate: bool) -> Any:
        a = tf.linalg.matrix_transpose(a) if transpose else a
        return tf.math.conj(a) if conjugate and a.dtype.is_complex else a

    def substitute(self, a: Any, b: Any, lower: bool, unit_diagonal: bool = False) -> Any:
        a = tf.linalg.set_diag(a, tf.ones_like(tf.linalg.diag_part(a))) if unit_diagonal else a
        return self.primitive("solve_triangular", a, b, lower)

    def exchange_rows(self, b: Any, pivots: Any, undo: bool) -> Any:
        is_row = self.is_row_number(pivots)
        order = row_order(tf.where(is_row, pivots, 0))
        rows, b = _on_common_stack((tf.argsort(order) if undo else order)[..., None], b)
        exchanged = tf.gather(b, rows[..., 0], batch_dims=len(b.shape) - 2)
        # XLA drops assertions, so a pivot that is no row shows as NaN.
        return tf.where(tf.reduce_all(is_row, -1)[..., None, None], exchanged, np.nan)

    def has_zero_on_diagonal(self, a: Any) -> Any:
        return tf.reduce_any(tf.linalg.diag_part(a) == 0, -1)

    def is_singular(self, a: Any) -> Any:
        # A gradient factors the adjoint, whose pivots round differently.
        both = tf.stop_gradient(tf.stack([a, self.turned(a, True, True)]))
        return ~tf.reduce_all(tf.math.is_finite(GRAPHS["slogdet"](both)[1]), 0)

    def is_indefinite(self, a: Any) -> Any:
        return ~self.is_finite(self.call("cholesky", tf.stop_gradient(a)))

    def call(self, name: str, *arguments: Any) -> Any:
        match name, arguments:
            case "solve", (a, b):
                return GRAPHS[name](*_on_common_stack(a, b))
            case "cholesky", (a,) if a.dtype.is_complex:
                # Where it would give a real matrix NaN, it gives a complex one zeros.
                factor = GRAPHS[name](a)
                is_sound = tf.reduce_all(tf.math.real(tf.linalg.diag_part(factor)) > 0, -1)
                return tf.where(is_sound[..., None, None], factor, np.nan)
            case "eigh" | "eigvalsh", (a,):
                # In single precision Eigen loses the small eigenvalues of a graded matrix.
                wide = self.cast(a, np.promote_types(self.dtype_of(a), "d"))
                values, vectors = GRAPHS["eigh"](wide)
                values = tf.cast(values, a.dtype.real_dtype)
                return (values, tf.cast(vectors, a.dtype)) if name == "eigh" else values
            case "schur", _:
                raise UsageError("TensorFlow has no schur; call it eagerly, with no tape watching")
            case "lu", (a,):
                if tf.__internal__.get_enclosing_xla_context():
                    raise UsageError("XLA has no LU factorisation; factor the matrix outside it")
                factors, order = GRAPHS[name](a)
                return factors, pivots_of(order)
        return GRAPHS[name](*arguments)


KIND = _TensorFlow()
