"""Changes how JAX lowers to the CPU: LAPACK's calls go through the gate, and stacked products to
our kernels. Differentiation and batching come before that, and an export is left as it is.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jaxlib.lapack
from jax._src.interpreters import mlir
from jax._src.lax import linalg

from linwise.interpose import targets
from linwise.interpose.frameworks import gate
from linwise.interpose.lazy import Lazy

Rule = Callable[..., Any]

_TARGET = "linwise_gate"
_ALIASES = "operand_output_aliases"
# Each of these handlers copies its operand into a result, unless they are in the same memory.
_ROUTINES = "potrf", "trsm", "getrf", "geqrf", "syevd", "heevd", "gesdd", "gesvd", "geev", "gees"


def attach(extension: Any) -> str | None:
    lapack_rule = linalg._linalg_ffi_lowering
    if _ALIASES not in inspect.signature(lapack_rule).parameters:
        return "it calls LAPACK in another way"
    dot = jax.lax.dot_general_p
    entry = mlir._platform_specific_lowerings["cpu"].get(dot) or mlir._lowerings[dot]
    product_rule = functools.partial(_lowered_product, entry.rule)
    handlers = {
        name: handler
        for name, handler, _ in jaxlib.lapack.registrations()["cpu"]
        if name.removeprefix("lapack_")[1:].removesuffix("_ffi") in _ROUTINES
    }
    for name, handler in handlers.items():
        extension.add_xla_original(name, handler)
    jax.ffi.register_ffi_target(_TARGET, extension.xla_gate, platform="cpu")
    jax.ffi.register_ffi_target_as_batch_partitionable(_TARGET)

    def gated_rule(name: str, *args: Any, **kwargs: Any) -> Rule:
        plain: Rule = lapack_rule(name, *args, **kwargs)
        if name not in handlers:
            return plain
        # The original needs its operand whole, after a kernel has written a result.
        gated = functools.partial(
            lapack_rule(_TARGET, *args, **kwargs | {_ALIASES: None}), wrapped=name
        )
        return lambda context, *x, **y: (gated if _is_routed(context) else plain)(context, *x, **y)

    linalg._linalg_ffi_lowering = gated_rule
    mlir.register_lowering(dot, product_rule, platform="cpu", inline=entry.inline)
    return None


def forget_compilations() -> None:
    """They were made with routing the other way."""
    jax.clear_caches()


def _is_routed(context: Any) -> bool:
    return bool(gate.setting and targets.extension().may_route() and not _is_export(context))


def _lowered_product(plain: Rule, context: Any, *operands: Any, **parameters: Any) -> Any:
    is_stacked = parameters["dimension_numbers"][1][0]
    if is_stacked and _is_routed(context) and (product := _product_for(context, parameters)):
        return mlir.lower_fun(product, multiple_results=False)(context, *operands)
    return plain(context, *operands, **parameters)


def _export_test() -> Rule:
    from linwise.arrays.jax_ffi import is_for_export

    return is_for_export


def _product_finder() -> Rule:
    from linwise.interpose.frameworks.jax_products import product_for

    return product_for


_is_export = Lazy(_export_test, failure=True).call
_product_for = Lazy(_product_finder, failure=None).call
