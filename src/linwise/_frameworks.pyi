from collections.abc import Callable
from typing import Any

from linwise.core.problem import Array

xla_kernel: object  # These are capsules of the handlers in src/native/frameworks/xla.hpp.
xla_gate: object
torch_operators: str  # The names of those that can be gated.

# Takes the namespace of a kernel library, and the most threads to use.
def offer(names: dict[str, Any], threads: int, /) -> None: ...

# These three take a function from a symbol to its address, and raise `RuntimeError` if refused.
def register_tensorflow_op(address_of: Callable[[str], int], /) -> None: ...

# A line for each class of kernel: a name, the symbols of its table and of `Compute`, its flags.
def gate_tensorflow(address_of: Callable[[str], int], classes: str, /) -> None: ...
def gate_torch(address_of: Callable[[str], int], operators: str, /) -> None: ...
def add_xla_original(name: str, handler: object, /) -> None: ...

# `decide` is that of interpose/frameworks/server.py, and returns a `Verdict`.
# `observe` takes that verdict, the seconds of the original and of the plan, and both their results.
def set_callbacks(
    decide: Callable[..., tuple[Any, ...] | None],
    observe: Callable[[Any, float, float, tuple[Array, ...], tuple[Array, ...]], None],
    /,
) -> None: ...

# For good. It waits for the threads that are inside one.
def stop_callbacks() -> None: ...

# It also forgets every verdict.
def set_mode(mode: int, /) -> None: ...
