from collections.abc import Callable
from types import FunctionType
from typing import Any

from linwise.core.problem import Array, DType, Shape

instruction_sets: tuple[str, ...]  # Those this processor runs, widest first.
lapack_routines: tuple[str, ...]  # Those that kernels borrow, without their prefixes.

# Calls it here, or on a thread of ours if little is left of this one's stack. It is linwise's own
# work, so nothing that it calls is routed.
def call_with_stack(function: Callable[..., Any], /, *args: Any) -> Any: ...
def may_route() -> bool: ...

# Whether a dispatcher that `is_einsum` would look at the call.
def is_worth_planning(*args: Any, **kwargs: Any) -> bool: ...

# These stand between the ufunc `matmul` and its loops; see interpose/products.py. The function is
# given a, b and their product, as stacks that it must not keep, and `observe` the time taken.
def route_products(ufunc: object, serve: Callable[..., tuple[Any, ...] | None], /) -> None: ...
def watch_products(
    ufunc: object, observe: Callable[[Array, Array, Array, float], None], /
) -> None: ...
def restore_products(ufunc: object, /) -> None: ...

# For such stacks in one of LAPACK's types: why `route_products` would never show them.
def why_not_routed(a: Array, b: Array, product: Array, /) -> str | None: ...

# For the same: the seconds that routing takes to fill in the product, or None if NumPy would.
def time_routed_product(a: Array, b: Array, product: Array, /) -> float | None: ...

# From Python 3.12: sends every call of the function to the replacement, or with None no longer.
def redirect(function: FunctionType, replacement: Callable[..., Any] | None, /) -> None: ...

# `numpy.copyto`, for arrays that do not overlap. It is quicker where the last axis is short.
def copy_into(threads: int, target: Array, source: Array, /) -> None: ...

# Aligned and in C order; see recycler.hpp.
def empty_for_tensor(shape: Shape, dtype: DType, /) -> Array: ...

# Takes the address of an `int ()`. What that returns becomes part of each call's signature.
def count_blas_threads_with(address: int, /) -> None: ...

# Lets the pool's workers use these cores too, beside those that their caller may.
def run_workers_on(cores: tuple[int, ...], /) -> None: ...

# Makes the function a class's attribute `__call__`. Calling an instance does what it did before.
def show_call_as(cls: type, function: Callable[..., Any], /) -> None: ...

# Why a kernel cannot take inputs with these rows and columns without LAPACK, if it cannot.
def objection(
    kernel: object, dtype: DType, sizes: tuple[tuple[int, int], ...], /
) -> str | None: ...

class Kernel:
    def __new__(
        cls,
        kernel: object,  # An attribute of a kernel library.
        blocks: tuple[tuple[DType, Shape, bool, bool, bool], ...],  # It also takes smaller.
        input_count: int,  # The other blocks are results.
        options: dict[str, float | str],  # The kernel reads those that it wants.
        tuning: dict[str, int],  # Members of `Tuning` in job.hpp, and `is_for_tensors`.
        # Capsules or addresses by name, the one to prefer, and whether integers have 64 bits.
        lapack: tuple[dict[str, object], str, bool] | None,
        partial_type: type,
        load: float,  # The GIL is released above 1.
        /,
    ) -> Kernel: ...
    def __call__(self, *inputs: Array) -> Any: ...

class Dispatcher:
    # By the type of a first argument that the table cannot key, a `Dispatch` of `linwise.tensors`.
    tensor_types: dict[type, tuple[Any, ...]]
    partial_type: type  # To be set before anything is remembered.
    is_einsum: bool  # Then small calls go straight to `original`, and large ones need no key.
    # With `original` it is a stand-in for that function, which gets each call that the table cannot
    # key, that has an entry with no runner, or for which anything returns NotImplemented.
    def __new__(
        cls, miss: Callable[..., Any], original: Callable[..., Any] = ..., /
    ) -> Dispatcher: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    # `entry` is an `Entry` of executor/table.py. False if the table cannot key the call.
    def remember(self, entry: tuple[Any, ...], /, *args: Any, **kwargs: Any) -> bool: ...
    def size(self) -> int: ...

class Forwarder:
    _function: Callable[..., Any]
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
