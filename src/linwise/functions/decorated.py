"""What lets a decorator's result stand in for the function that it replaced."""

import functools
from collections.abc import Callable
from typing import Any


class Decorated:
    __qualname__: str
    __call__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> str:
        """Pickled by name, as functions are."""
        return self.__qualname__
