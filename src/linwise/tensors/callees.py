"""The callables that a compiled graph refers to. It can hold a string, but no object."""

import weakref
from typing import Any, Protocol


class Callee(Protocol):
    def miss(self, /, *args: Any, **kwargs: Any) -> Any: ...


callees: "weakref.WeakValueDictionary[str, Callee]" = weakref.WeakValueDictionary()
