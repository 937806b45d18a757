"""Array kinds: NumPy's, TensorFlow's and PyTorch's. No framework is imported to test a type."""

import functools
import sys
from collections.abc import Iterable
from typing import Any

from linwise.core.errors import UsageError

_TYPES = {"torch": ("torch", ["Tensor"]), "tf": ("tensorflow", ["Tensor", "Variable"])}


@functools.lru_cache(256)
def kind_of_type(cls: type) -> str:
    """A framework's tensor can exist only once the framework has been imported."""
    for kind, (module, names) in _TYPES.items():
        if issubclass(cls, tuple(getattr(sys.modules.get(module), name, ()) for name in names)):
            return kind
    return "numpy"


def unwrapped(value: Any) -> Any:
    """A Keras weight is no tensor, but holds one that its framework's gradients can reach."""
    is_weight = isinstance(value, getattr(sys.modules.get("keras"), "Variable", ()))
    return value.value if is_weight else value


def kind_of(values: Iterable[Any]) -> str:
    """NumPy arrays and lists follow the one framework that they are passed with."""
    kinds = {kind_of_type(cls) for cls in map(type, values)} - {"numpy"}
    if len(kinds) > 1:
        raise UsageError("one call cannot mix TensorFlow and PyTorch tensors; convert one of them")
    return kinds.pop() if kinds else "numpy"
