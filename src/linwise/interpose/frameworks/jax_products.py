"""Stacked products in JAX. XLA has no kernel to fall back on, so we choose as it lowers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from msgspec.structs import replace

from linwise.arrays import jax_ffi
from linwise.backends import kernels
from linwise.core import interlock
from linwise.core.isolation import Isolation
from linwise.core.problem import Operand, Problem
from linwise.interpose.frameworks import gate
from linwise.interpose.frameworks.prior import is_gain_expected
from linwise.ops.base import USUAL
from linwise.planning.kernel_choice import KernelChoice


def product_for(context: Any, parameters: Mapping[str, Any]) -> Callable[[Any, Any], Any] | None:
    """A function that computes this `dot_general` by our kernel, unless it is left to XLA."""
    setting, (a, b), (product,) = gate.setting, context.avals_in, context.avals_out
    is_plain = (
        a.dtype == b.dtype == product.dtype
        and a.dtype.char in "fdFD"
        and not isinstance(
            parameters["precision"], jax.lax.DotAlgorithm | jax.lax.DotAlgorithmPreset
        )
        and all(isinstance(size, int) and size for size in (*a.shape, *b.shape))
        and getattr(context.module_context.axis_context, "num_devices", None) == 1
        and product.sharding.mesh.empty
    )
    if not (is_plain and setting and setting.mode == gate.Mode.ROUTE):
        return None
    summed, stacked = parameters["dimension_numbers"]
    left = _Factor(a.shape, stacked[0], summed[0], is_left=True)
    right = _Factor(b.shape, stacked[1], summed[1], is_left=False)
    operands = tuple(Operand(a.dtype, x.shape, kind="jax") for x in (left, right))

    def described() -> str | None:
        choice = KernelChoice(setting.decider(), Problem("matmul", operands))
        winner = choice.winner(is_gain_expected("jax", choice.tuning.task))
        choice.route(winner).count_call()
        if not (winner and (found := choice.kernel(USUAL))):
            return None
        task, kernel = found
        pairs = zip(task.inputs, (left, right), strict=True)
        task.inputs = tuple(replace(block, by_columns=x.by_columns) for block, x in pairs)
        return kernels.described(task, kernel)

    with Isolation():
        description = interlock.undisturbed(described)
    if not description:
        return None

    def compute(x: Any, y: Any) -> Any:
        count, rows, _ = left.shape
        results = [jax.ShapeDtypeStruct((count, rows, right.shape[2]), a.dtype)]
        results += [jax.ShapeDtypeStruct(shape, np.int32) for shape in ((count,), ())]
        layouts = [(0, 2, 1) if factor.by_columns else (0, 1, 2) for factor in (left, right)]
        call = jax.ffi.ffi_call(jax_ffi.target(), results, input_layouts=layouts)
        # A product is doubted only if it is not finite, and is complete even then.
        return call(left.of(x), right.of(y), call=description)[0].reshape(product.shape)

    return compute


class _Factor:
    """An operand as a stack of matrices, in the order that XLA need not transpose it for."""

    def __init__(
        self, shape: Sequence[int], stacked: Sequence[int], summed: Sequence[int], is_left: bool
    ) -> None:
        free = [axis for axis in range(len(shape)) if axis not in (*stacked, *summed)]
        rows, cols = (free, summed) if is_left else (summed, free)
        self._order = (*stacked, *rows, *cols)
        self.shape = tuple(math.prod(shape[i] for i in axes) for axes in (stacked, rows, cols))
        self.by_columns = len(shape) - 1 in rows

    def of(self, operand: Any) -> Any:
        return operand.transpose(self._order).reshape(self.shape)
