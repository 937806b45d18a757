"""The registry of array kinds other than NumPy's. No framework is imported to test a type."""

import functools
import importlib
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from linwise.arrays.base import Kind
from linwise.core.errors import UsageError


class Registration(NamedTuple):
    title: str
    package: str
    types: tuple[str, ...]  # In that package.
    module: str  # Here. Its `KIND` does the work, and it may import the package.
    # If its tensors can never leave it, the backends that serve them. Otherwise any can, on views.
    backends: tuple[str, ...] = ()


# By their mark in the notation.
KINDS = {
    "tf": Registration(
        "TensorFlow",
        "tensorflow",
        ("Tensor", "Variable"),
        "tensorflow_kind",
        ("tf_eager", "tf_function", "tf_xla"),
    ),
    "torch": Registration("PyTorch", "torch", ("Tensor",), "torch_kind"),
}


@functools.cache
def kind_named(name: str) -> Kind:
    kind: Kind = importlib.import_module(f"{__name__}.{KINDS[name].module}").KIND
    return kind


def own_backends(name: str) -> tuple[str, ...]:
    return KINDS[name].backends if name in KINDS else ()


@functools.lru_cache(256)
def kind_of_type(cls: type) -> str:
    """A framework's tensor can exist only once the framework has been imported."""
    for name, entry in KINDS.items():
        package = sys.modules.get(entry.package)
        if issubclass(cls, tuple(getattr(package, base, ()) for base in entry.types)):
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


def unwrapped(value: Any) -> Any:
    """A Keras weight is no tensor, but holds one that its framework's gradients can reach."""
    is_weight = isinstance(value, getattr(sys.modules.get("keras"), "Variable", ()))
    return value.value if is_weight else value
