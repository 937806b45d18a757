"""`cpp`: linwise's own kernels, and the parameters to search for each."""

import functools
import itertools
from collections.abc import Iterator

from linwise.backends.base import Backend, Candidate, Search
from linwise.core import native, system
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.core.native import Tuning
from linwise.tasks.base import Task

# Raise this when a change to the kernels could change which candidate wins.
KERNEL_REVISION = "1"

_LARGEST_IN_LANES = 48  # `kLargest` in lanes/group.hpp.
_LARGEST_SMALL_PRODUCT = 16  # `kLargest` in kernels/small_product.cpp.
_LARGEST_JACOBI = 16
_SHORTEST_THREADED = 4e-6
_HAVE_COMPLEX = ("matmul", "solve_triangular", "cho_solve", "lu_solve")
_SUBSTITUTIONS = _HAVE_COMPLEX[1:]


class Cpp(Backend):
    name = "cpp"
    effort = Effort.MEASURE

    def version(self) -> str:
        native.instruction_sets()
        return KERNEL_REVISION

    def candidates(self, task: Task, search: Search) -> Iterator[Candidate]:
        widest, *narrower = native.instruction_sets()
        # Some processors slow down under AVX-512, so from `patient` up AVX2 gets its chance.
        others = {Effort.PATIENT: narrower[:-1], Effort.EXHAUSTIVE: narrower}.get(search.effort, [])
        for instruction_set, method in itertools.product([widest, *others], _methods(task)):
            kernel = task.kernel if method == "blocked" else f"{task.kernel}_{method}"
            for threads in _thread_counts(task, method, search):
                varied = method == "blocked" and instruction_set == widest
                for changes in [{}, *(_block_sizes(task, threads, search) if varied else [])]:
                    shown = {"isa": instruction_set} if instruction_set != widest else {}
                    parameters = {**shown, "threads": threads, **changes}
                    tuning = _seed()._replace(threads=threads, **changes)
                    yield Candidate(
                        f"cpp.{method}({','.join(f'{k}={v}' for k, v in parameters.items())})",
                        functools.partial(native.bind, task, kernel, instruction_set, tuning),
                        pool="linwise" if threads > 1 else None,
                        threads=threads,
                        prior=1,
                    )


def _methods(task: Task) -> list[str]:
    a = task.inputs[0]
    if task.dtype.kind == "c":
        if task.kernel not in _HAVE_COMPLEX:
            raise Declined("complex factorisations are left to LAPACK")
        return ["blocked"]
    if task.kernel == "eigh":
        if a.rows > _LARGEST_JACOBI:
            raise Declined(f"eigh above {_LARGEST_JACOBI} rows is left to LAPACK")
        return ["lanes"]
    if task.kernel == "matmul":
        b = task.inputs[1]
        fits = max(b.rows, b.cols) <= _LARGEST_SMALL_PRODUCT
        special, likely = "small", a.rows <= 64 and b.rows <= 8
    else:
        stacked = task.count >= 4
        fits = a.rows == a.cols <= (_LARGEST_IN_LANES if stacked else 12)
        few_columns = task.results[0].cols <= 8
        special, likely = "lanes", a.rows <= (20 if stacked else 6) and few_columns
    if not fits:
        return ["blocked"]
    return [special, "blocked"] if likely else ["blocked", special]


def _thread_counts(task: Task, method: str, search: Search) -> list[int]:
    if task.rough_seconds < _SHORTEST_THREADED or (task.count == 1 and method != "blocked"):
        return [1]
    halves = [search.threads >> shift for shift in range(search.threads.bit_length())]
    counts = halves if search.effort > Effort.MEASURE else sorted({search.threads, 1})[::-1]
    return counts if task.rough_seconds > 10 * _SHORTEST_THREADED else counts[::-1]


@functools.cache
def _seed() -> Tuning:
    """Half of L2 holds the packed panels of a product."""
    sizes = system.cache_sizes()
    return Tuning(panel_bytes=min(sizes[1] // 2, 1 << 20)) if len(sizes) > 1 else Tuning()


def _block_sizes(task: Task, threads: int, search: Search) -> list[dict[str, int]]:
    """Departures from the seed: one at a time for `patient`, every combination for `exhaustive`."""
    longest = max(max(block.rows, block.cols) for block in task.inputs)
    if search.effort < Effort.PATIENT or longest < 192:
        return []
    if search.effort == Effort.PATIENT and threads < search.threads:
        return []
    result = task.results[0]
    if task.kernel in _SUBSTITUTIONS and result.cols <= 4:
        return [{"row_block": rows} for rows in (64, 256)] if threads > 1 else []
    if task.kernel == "matmul" and min(result.rows, result.cols) <= 4:
        return []
    depths = [{"depth_block": depth} for depth in (128, 384)]
    panels = [{"panel_bytes": _seed().panel_bytes * halves // 2} for halves in (1, 3)]
    both = [depth | panel for depth in depths for panel in panels]
    return depths + panels + (both if search.effort == Effort.EXHAUSTIVE else [])
