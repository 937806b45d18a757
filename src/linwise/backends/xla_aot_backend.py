"""`xla_aot`: TensorFlow's graph compiled ahead of time, and run without importing TensorFlow."""

import functools
import json
import platform
import sys
from collections.abc import Iterator
from typing import ClassVar

from linwise.backends.base import Candidate, CompilingBackend, Search, require_32_bit_offsets
from linwise.backends.tensorflow_backend import TensorFlow
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.core.problem import Array
from linwise.tasks.base import Runner, Task
from linwise.tasks.long_sums import is_too_long
from linwise.tasks.subnormals import unless_extreme


def _offer(task: Task, search: Search) -> Iterator[Candidate]:
    if task.dtype.kind == "c":
        raise Declined("aot_compile_cpu has no complex types")
    require_32_bit_offsets(task)
    build = functools.partial(_build, task, search.threads)
    yield Candidate("xla_aot.library", build, is_primitive=True, pool="xla_aot", build_seconds=20)


class XlaAot(CompilingBackend):
    name = "xla_aot"
    effort = Effort.EXHAUSTIVE
    module = "linwise.backends.aot.library"
    distributions = TensorFlow.distributions
    how_to_get = TensorFlow.how_to_get
    survives_fork = False
    timeout = 600
    table: ClassVar = {"matmul": _offer, "solve_triangular": _offer}

    def version(self) -> str:
        if platform.system() != "Linux":
            raise Declined("it links TensorFlow's runtime as only Linux does")
        return super().version()


def _build(task: Task, threads: int) -> Runner:
    from linwise.backends.aot.build import library_for
    from linwise.backends.aot.library import CompiledGraph
    from linwise.core.toolchain import run_tool

    a, b, result = (((*x.stack, x.rows, x.cols), x.dtype) for x in (*task.inputs, *task.results))
    description = [task.kernel, task.dtype.name, json.dumps([a[0], b[0]])]
    export = [sys.executable, "-m", "linwise.backends.aot.export", *description]
    # A long sum has a graph of its own, which a library cached without this mark lacks.
    is_long = task.kernel == "matmul" and is_too_long(a[0][-2], a[0][-1], b[0][-1])
    identity = [*description, "long sums"] if is_long else description
    path = library_for(identity, lambda folder: run_tool([*export, folder]))
    graph = CompiledGraph(path, [a, b], [result], threads)

    def run(a: Array, b: Array, lower: bool = True) -> Array:
        # The operands are copied anyway, so an upper triangle goes in backwards as a lower one.
        flip = slice(None, None, 1 if lower else -1)
        return graph(a[..., flip, flip], b[..., flip, :])[0][..., flip, :]

    return unless_extreme(run)
