from collections.abc import Callable
from typing import Any

from linwise.core.problem import Array, DType, Shape

instruction_sets: tuple[str, ...]  # Those this processor runs, widest first.
lapack_routines: tuple[str, ...]  # Those that kernels borrow, without their prefixes.

# Calls it here, or on a thread of ours if little is left of this one's stack.
def call_with_room(function: Callable[..., Any], /, *args: Any) -> Any: ...

# Takes the address of an `int ()`. What that returns becomes part of each call's signature.
def count_blas_threads_with(address: int, /) -> None: ...

# Why a kernel cannot take inputs with these rows and columns without LAPACK, if it cannot.
def objection(
    kernel: object, dtype: DType, sizes: tuple[tuple[int, int], ...], /
) -> str | None: ...

class Kernel:
    def __new__(
        cls,
        kernel: object,  # An attribute of a kernel library.
        blocks: tuple[tuple[DType, Shape, bool, bool, bool, int], ...],  # With `Task.free_axes`.
        input_count: int,  # The other blocks are results.
        options: dict[str, float | str],  # The kernel reads those that it wants.
        tuning: dict[str, int],  # Members of `Tuning` in job.hpp.
        # Capsules or addresses by name, the one to prefer, and whether integers have 64 bits.
        lapack: tuple[dict[str, object], str, bool] | None,
        partial_type: type,
        load: float,  # The GIL is released above 1.
        /,
    ) -> Kernel: ...
    def __call__(self, *inputs: Array) -> Any: ...

class Dispatcher:
    def __new__(cls, miss: Callable[..., Any], partial_type: type, /) -> Dispatcher: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    # `entry` is an `Entry` of executor/calls.py. A call that the table cannot key is ignored.
    def remember(self, entry: tuple[Any, ...], /, *args: Any, **kwargs: Any) -> None: ...
    def size(self) -> int: ...

class Forwarder:
    _function: Callable[..., Any]
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
