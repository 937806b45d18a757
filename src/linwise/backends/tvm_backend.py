"""`tvm`: a product compiled for its sizes, and run on linwise's threads without importing TVM."""

import ctypes
import functools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from linwise.backends import kernels
from linwise.backends.base import Candidate, CompilingBackend, Search
from linwise.backends.tvm.schedule import Schedule, schedule_for
from linwise.core import native
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.core.size_classes import LARGEST_EXACT
from linwise.tasks.base import Runner, Task

_SYMBOL = "__tvm_ffi_multiply"


def _offer(task: Task, search: Search) -> Iterator[Candidate]:
    if task.dtype.kind == "c":
        raise Declined("TVM has no complex types")
    a, b = task.inputs
    sizes = a.rows, a.cols, b.cols
    schedule = schedule_for(
        task.dtype.name, task.dtype.itemsize, native.instruction_sets()[0], *sizes
    )
    can_share = task.count * schedule.blocks > 1 and task.rough_seconds > kernels.SHORTEST_THREADED
    for threads in sorted({search.threads if can_share else 1, 1}, reverse=True):
        yield Candidate(
            f"tvm.tiled(threads={threads})",
            functools.partial(_build, task, schedule, threads),
            pool="linwise" if threads > 1 else None,
            threads=threads,
            takes_any_size=max(sizes) <= LARGEST_EXACT,  # Then only a stack's length varies.
            build_seconds=3,
        )


class Tvm(CompilingBackend):
    name = "tvm"
    effort = Effort.EXHAUSTIVE
    module = "linwise.backends.tvm"
    distributions = ("apache-tvm",)
    how_to_get = 'install linwise with its extra: pip install ".[tvm]"'
    table: ClassVar = {"matmul": _offer}


def _build(task: Task, schedule: Schedule, threads: int) -> Runner:
    address = ctypes.cast(ctypes.CDLL(str(_library(schedule)))[_SYMBOL], ctypes.c_void_p).value
    routines: dict[str, object] = dict.fromkeys(native.extension.lapack_routines, 0)
    sizes = {name: getattr(schedule, name) for name in ("rows", "depth", "cols", "blocks", "room")}
    return kernels.bind(
        task,
        "matmul_generated",
        tuning={"threads": threads},
        lapack=(routines | {"gemm": address}, "gemm", True),
        more_options=sizes,
    )


def _library(schedule: Schedule) -> Path:
    from linwise.backends import cache
    from linwise.core.toolchain import compiler, run_tool

    def make(target: Path) -> None:
        code = target.with_suffix(".o")
        run_tool([sys.executable, "-P", "-m", f"{Tvm.module}.generate", json.dumps(schedule), code])
        run_tool([*compiler(), "-shared", code, "-o", target])

    generator = Path(__file__).with_name("tvm").joinpath("generate.py").read_bytes()
    folder = cache.folder_for("tvm", Tvm().version(), generator)
    return cache.cached(folder, cache.digest(*schedule), ".so", make)
