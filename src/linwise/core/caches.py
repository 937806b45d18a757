"""A bounded cache for values that take more than their key to compute."""

import functools
from collections.abc import Callable
from typing import Any


def slots(most: int = 1024) -> Callable[..., list[Any]]:
    """Gives each key a list, which is empty until the caller puts the value there."""
    return functools.lru_cache(most)(lambda *key: [])
