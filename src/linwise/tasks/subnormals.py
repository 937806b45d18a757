"""Keeps subnormal numbers away from libraries that flush them to zero: TensorFlow and XLA."""

from typing import Any

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.base import Runner


def _is_extreme(array: Array) -> bool:
    """Whether a product or a quotient of two entries could be subnormal."""
    least = np.finfo(array.dtype).tiny ** 0.5
    for part in (array.real, array.imag) if array.dtype.kind == "c" else (array,):
        sizes = np.abs(part)
        if (((sizes < least) & (sizes > 0)) | ((sizes > 1 / least) & (sizes < np.inf))).any():
            return True
    return False


def unless_extreme(primitive: Runner) -> Runner:
    def run(*arguments: Any) -> Any:
        arrays = (x for x in arguments if isinstance(x, np.ndarray))
        return None if any(map(_is_extreme, arrays)) else primitive(*arguments)

    return run
