"""JAX's arrays, which share their memory with NumPy while they are concrete and on the CPU."""

import contextlib
import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
from jax.lax import linalg
from jaxlib.xla_client import ArrayImpl, batched_device_put

from linwise.arrays import jax_primitive
from linwise.arrays.base import Kind, OutOfReach
from linwise.arrays.node import Node
from linwise.core.problem import Array, DType, Shape
from linwise.tasks.base import Runner, Task
from linwise.tasks.long_sums import has_too_long_sums
from linwise.tasks.matrices import plainly_stored

_TRACER = jax.core.Tracer
_MOST_SQUARINGS = 64  # By default `expm` gives NaN from a norm of about 10**6.


@functools.cache
def _cpu() -> Any:
    return jax.sharding.make_single_device_sharding(jax.local_devices(backend="cpu")[0])


@functools.lru_cache(16)
def _is_ours(sharding: Any) -> bool:
    """Whether it is the device that results are put on."""
    is_on_cpu = all(device.platform == "cpu" for device in sharding.device_set)
    return is_on_cpu and bool(sharding == _cpu().with_memory_kind(sharding.memory_kind))


@functools.lru_cache(1024)
def _placing(shape: Shape, dtype: DType) -> Runner:
    """`jax.device_put` takes fifteen times as long as what it comes to."""
    described, devices = jax.core.ShapedArray(shape, dtype), [*_cpu().device_set]
    sharding, is_committed = _cpu(), jax.default_backend() != "cpu"
    return lambda array: batched_device_put(described, sharding, [array], devices, is_committed)


def _hermitian_part(a: Any) -> Any:
    return (a + a.mT.conj()) / 2


@jax.custom_jvp  # type: ignore[untyped-decorator]
def _standing_for_whole(a: Any) -> Any:
    """A triangle, with the Hermitian gradient that JAX gives only if it reads both."""
    with jax_primitive.usual_promotion():
        return KIND.mirrored(a, lower=True)


_standing_for_whole.defjvp(lambda x, dx: (_standing_for_whole(*x), _hermitian_part(*dx)))


class _Jax(Kind):
    name, types, xp = "jax", (jax.Array, _TRACER), jnp

    def tensor(self, value: Any, beside: Any) -> Any:
        if isinstance(value, self.types):
            return value
        if any(isinstance(leaf, _TRACER) for leaf in jax.tree.leaves(value)):
            return jnp.asarray(value)
        return jnp.asarray(plainly_stored(np.asarray(value)))

    def is_traced(self) -> bool:
        """Its tracers are in its arrays."""
        return False

    def memory(self, tensor: Any) -> Array:
        if not isinstance(tensor, ArrayImpl) or not _is_ours(tensor.sharding):
            raise OutOfReach
        return np.asarray(tensor)

    def view(self, value: Any) -> Any:
        if type(value) is ArrayImpl and _is_ours(value.sharding):
            array = np.asarray(value)
            if array.dtype.char in "fdFD" and array.size:
                return array
        return super().view(value)

    def unwatched(self, tensor: Any) -> Array:
        if (array := self.memory(tensor)).dtype.char not in "fdFD" or not array.size:
            raise OutOfReach
        return array

    def wrap(self, array: Array) -> Any:
        if not jax.config.jax_enable_x64:
            array = array.astype(self.usable(array.dtype), copy=False)
        return _placing(array.shape, array.dtype)(array)

    def traits(self, tensor: Any) -> Hashable:
        return tensor.shape, tensor.dtype, jax.config.jax_enable_x64

    def embedding(self, node: Node, task: Task, like: Sequence[Any]) -> Runner:
        return functools.partial(jax_primitive.computed, self, node, task)

    @contextlib.contextmanager
    def evaluating(self, task: Task, like: Any) -> Iterator[None]:
        """By default a GPU multiplies with 10 bits, which only a plain product may."""
        exactly = jax.default_matmul_precision("highest")
        with (
            jax_primitive.usual_promotion(),
            contextlib.nullcontext() if task.is_fused else exactly,
        ):
            yield

    def detached(self, tensor: Any) -> Array:
        is_key = jax.dtypes.issubdtype(tensor.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(tensor) if is_key else tensor)

    def copy(self, tensor: Any) -> Any:
        """A function may donate it."""
        return tensor.copy()

    def wait_for(self, tensor: Any) -> None:
        if isinstance(tensor, ArrayImpl) and not tensor.is_deleted():
            tensor.block_until_ready()

    def accelerator_of(self, tensor: Any) -> str | None:
        device = next(iter(tensor.devices())) if isinstance(tensor, ArrayImpl) else None
        return str(device.device_kind) if device and device.platform != "cpu" else None

    def dtype_name(self, tensor: Any) -> str:
        return str(tensor.dtype.name)

    def usable(self, dtype: DType) -> DType:
        narrowed: DType = jax.dtypes.canonicalize_dtype(dtype)
        return narrowed

    def cast(self, a: Any, dtype: DType) -> Any:
        if a.dtype == (dtype := self.usable(dtype)):
            return a
        return a.astype(dtype)

    def indices(self, a: Any, axis: int) -> Any:
        return jnp.arange(a.shape[axis])

    def with_zero_rows(self, a: Any, like: Any) -> Any:
        rows = 0, like.shape[-2] - a.shape[-2]
        return jnp.pad(a, [*[(0, 0)] * (a.ndim - 2), rows, (0, 0)])

    def turned(self, a: Any, transpose: bool, conjugate: bool) -> Any:
        a = a.mT if transpose else a
        return a.conj() if conjugate and a.dtype.kind == "c" else a

    def substitute(self, a: Any, b: Any, lower: bool, unit_diagonal: bool = False) -> Any:
        if unit_diagonal:
            return _substituted(a, b, lower, unit_diagonal=True)
        return super().substitute(a, b, lower)

    def exchange_rows(self, b: Any, pivots: Any, undo: bool) -> Any:
        is_row = self.is_row_number(pivots)
        order = linalg.lu_pivots_to_permutation(jnp.where(is_row, pivots, 0), pivots.shape[-1])
        rows = (jnp.argsort(order) if undo else order)[..., None]
        depth = max(b.ndim, rows.ndim)
        b, rows = (x[(None,) * (depth - x.ndim)] for x in (b, rows))
        # Nothing can raise here, so a pivot that is no row shows as NaN.
        scale = jnp.where(is_row.all(-1), 1, np.nan).astype(b.dtype)[..., None, None]
        return jnp.take_along_axis(b, rows, axis=-2) * scale

    def has_zero_on_diagonal(self, a: Any) -> Any:
        return (a.diagonal(0, -2, -1) == 0).any(-1)

    def is_singular(self, a: Any) -> Any:
        return self.has_zero_on_diagonal(linalg.lu(jax.lax.stop_gradient(a))[0])

    def is_indefinite(self, a: Any) -> Any:
        return ~self.is_finite(self.call("cholesky", jax.lax.stop_gradient(a)))

    def call(self, name: str, *arguments: Any) -> Any:
        match name, arguments:
            case "matmul", (a, b) if a.dtype.char in "fF" and has_too_long_sums(a, b):
                wide = [self.cast(x, np.promote_types(a.dtype, "d")) for x in (a, b)]
                return jnp.matmul(*wide).astype(a.dtype)
            case "solve_triangular", (a, b, lower):
                return _substituted(a, b, lower)
            case "cholesky", (a,):
                return linalg.cholesky(_standing_for_whole(a), symmetrize_input=False)
            case "lu", (a,):
                return linalg.lu(a)[:2]
            case "eigh" | "eigvalsh", (a,):
                return getattr(jnp.linalg, name)(_standing_for_whole(a), symmetrize_input=False)
            case "qr", (a, full):
                return linalg.qr(a, full_matrices=full)
            case "expm", (a,):
                return jax.scipy.linalg.expm(a, max_squarings=_MOST_SQUARINGS)
            case "einsum", (*tensors, subscripts):
                return jnp.einsum(subscripts, *tensors)
            case "schur", (a,):
                return linalg.schur(a)
        return getattr(jnp.linalg, name)(*arguments)


def _substituted(a: Any, b: Any, lower: bool, unit_diagonal: bool = False) -> Any:
    stack = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (jnp.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
    return linalg.triangular_solve(a, b, left_side=True, lower=lower, unit_diagonal=unit_diagonal)


KIND = _Jax()
