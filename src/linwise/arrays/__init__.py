"""The registry of array kinds other than NumPy's. No framework is imported to test a type."""

import functools
import importlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from linwise.core import floors
from linwise.core.errors import UsageError

if TYPE_CHECKING:
    from linwise.arrays.base import Kind


class Registration(NamedTuple):
    title: str
    package: str
    types: tuple[str, ...]  # In that package.
    module: str  # Here. Its `KIND` does the work, and it may import the package.
    backends: tuple[str, ...]  # Those that run its own op. The first always competes.


# By their mark in the notation.
KINDS = {
    "tf": Registration(
        "TensorFlow",
        "tensorflow",
        ("Tensor", "Variable"),
        "tensorflow_kind",
        ("tf_eager", "tf_function", "tf_xla"),
    ),
    "torch": Registration("PyTorch", "torch", ("Tensor",), "torch_kind", ("torch",)),
    "jax": Registration("JAX", "jax", ("Array", "core.Tracer"), "jax_kind", ("jax",)),
}


@functools.cache
def kind_named(name: str) -> "Kind":
    floors.require(KINDS[name].package)
    kind: Kind = importlib.import_module(f"{__name__}.{KINDS[name].module}").KIND
    return kind


def _attribute(package: Any, path: str) -> Any:
    """An empty tuple if the package has not got that far in its import."""
    return functools.reduce(lambda owner, name: getattr(owner, name, ()), path.split("."), package)


@functools.lru_cache(256)
def kind_of_type(cls: type) -> str:
    """A framework's tensor can exist only once the framework has been imported."""
    for name, entry in KINDS.items():
        package = sys.modules.get(entry.package)
        if issubclass(cls, tuple(_attribute(package, base) for base in entry.types)):
            return name
    return "numpy"


def kind_of(values: Iterable[Any]) -> str:
    """NumPy arrays and lists follow the one framework that they are passed with."""
    names = {kind_of_type(cls) for cls in map(type, values)} - {"numpy"}
    if len(names) > 1:
        titles = " and ".join(entry.title for name, entry in KINDS.items() if name in names)
        raise UsageError(f"one call cannot mix {titles} tensors; convert one of them")
    return names.pop() if names else "numpy"


def may_be_wrapped() -> bool:
    return "keras" in sys.modules


def is_wrapped(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("keras"), "Variable", ()))


def unwrapped(value: Any) -> Any:
    """A Keras weight is no tensor, but holds one that its framework's gradients can reach."""
    return value.value if is_wrapped(value) else value
