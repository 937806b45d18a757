from collections.abc import Callable
from typing import Any

from linwise.core.problem import Array, DType, Shape
from linwise.tasks.base import Partial

instruction_sets: tuple[str, ...]  # Those this processor runs, widest first.

# Calls it here, or on a thread of ours if little is left of this one's stack.
def call_with_room(function: Callable[..., Any], /, *args: Any) -> Any: ...

class Kernel:
    def __new__(
        cls,
        function: object,  # A capsule from a kernel library.
        scalar: int,  # A position in `Scalar`, job.hpp.
        stack: Shape,
        blocks: tuple[tuple[DType, Shape, Shape, bool, bool], ...],  # As `Block`, with strides.
        input_count: int,
        flags: tuple[bool, bool, bool, bool, bool, int],  # `Flags`, job.hpp.
        tuning: tuple[int, int, int, int],  # `Tuning`, job.hpp.
        routines: tuple[object, ...],  # LAPACK's capsules, or none for our own arithmetic.
        preferred: int,  # A position in `routines`.
        pack: Callable[..., Any] | None,
        partial_type: type[Partial],
        release_gil: bool,
        /,
    ) -> Kernel: ...
    def __call__(self, *inputs: Array) -> Any: ...

class Dispatcher:
    def __new__(cls, miss: Callable[..., Any], partial_type: type[Partial], /) -> Dispatcher: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def remember(
        self,
        # The positions of the operands and of `out` (or -1) among the call's arrays; the runner;
        # what to call when that returns None; and the meter.
        entry: tuple[tuple[int, ...], int, Callable[..., Any], Callable[..., Any], Array],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> None: ...
    def size(self) -> int: ...
