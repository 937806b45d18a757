"""`jax`: JAX's own ops, which compete for its own arrays."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from linwise.backends.base import (
    Candidate,
    Search,
    TensorBackend,
    require_32_bit_offsets,
    require_primitive,
    require_room_for_evd,
)
from linwise.core.errors import Declined
from linwise.tasks.base import Runner, Task
from linwise.tasks.long_sums import pairwise
from linwise.tasks.subnormals import unless_extreme

_COMPILING_SECONDS = 0.1


class Jax(TensorBackend):
    name = "jax"
    module = "jax"
    distributions = ("jaxlib",)
    how_to_get = 'install linwise with its extra: pip install ".[jax]"'
    survives_fork = False

    def candidates(self, task: Task, search: Search) -> Iterable[Candidate]:
        raise Declined("it takes only JAX's own arrays")

    def on_own_tensors(self, task: Task, search: Search) -> Iterable[Candidate]:
        name = require_primitive(task)
        require_32_bit_offsets(task)
        require_room_for_evd(task)
        build = functools.partial(_build, name)
        # Its LAPACK is SciPy's.
        pool = "jax" if name == "matmul" else "scipy"
        return [Candidate("jax.tensors", build, True, pool, build_seconds=_COMPILING_SECONDS)]


@functools.cache
def _build(name: str) -> Runner:
    import jax

    from linwise.arrays.jax_kind import KIND

    @functools.partial(jax.jit, static_argnums=1)
    def compiled(tensors: Any, options: Any) -> Any:
        return KIND.call(name, *tensors, *options)

    def run(*arguments: Any) -> Any:
        arrays = [x for x in arguments if isinstance(x, np.ndarray)]
        # The operands are plain arrays, even if the caller is tracing or has only 32 bits.
        with jax.ensure_compile_time_eval(), jax.enable_x64(True):
            result = compiled([*map(KIND.wrap, arrays)], arguments[len(arrays) :])
        return jax.tree.map(np.asarray, result)

    return unless_extreme(pairwise(run) if name == "matmul" else run)
