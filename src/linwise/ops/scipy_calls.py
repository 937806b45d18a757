"""Calls SciPy for an op's reference."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from linwise.ops.matrices import common_stack, plainly_stored


def naming_the_failure(function: Callable[..., Any], operands: Sequence[Any], **flags: Any) -> Any:
    """Calls a SciPy function. If it fails on a stack, the error names the first bad matrix."""
    operands = [plainly_stored(operand) for operand in operands]
    try:
        return function(*operands, **flags)
    except np.linalg.LinAlgError as error:
        failure = error
    arrays = [np.asarray(operand) for operand in operands]
    stack = common_stack(*(array.shape[:-2] for array in arrays))
    arrays = [np.broadcast_to(array, stack + array.shape[-2:]) for array in arrays]
    for index in np.ndindex(stack) if stack else ():
        try:
            function(*(array[index] for array in arrays), **flags)
        except np.linalg.LinAlgError as error:
            cause = str(error).replace(": slice(s) [0] are singular", "")
            raise np.linalg.LinAlgError(f"matrix {list(index)} of the stack: {cause}") from None
    raise failure
