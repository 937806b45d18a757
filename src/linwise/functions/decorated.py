"""What lets a decorator's result stand in for the function that it replaced."""

import functools
from collections.abc import Callable
from typing import Any

from linwise.functions.naming import filed_name


class Decorated:
    __qualname__: str
    __call__: Callable[..., Any]
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._name_in_wisdom = ""

    @property
    def _filed_name(self) -> str:
        """Settled at the first call, by when a script has defined the helpers too."""
        self._name_in_wisdom = self._name_in_wisdom or filed_name(self.__wrapped__)
        return self._name_in_wisdom

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> str:
        """Pickled by name, as functions are."""
        return self.__qualname__
