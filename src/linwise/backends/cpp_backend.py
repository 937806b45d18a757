"""`cpp`: linwise's own kernels, and the parameters to search for each."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import ClassVar

from linwise.backends import kernels
from linwise.backends.base import Backend, Candidate, NativeKernel, Offering, Search
from linwise.core import native, system
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.tasks.base import Runner, Task

# Raise this when a change to the kernels could change which candidate wins.
KERNEL_REVISION = "4"

_USUAL_L2_BYTES = 512 * 1024
_LARGEST_LEAF = 25  # As in signs.hpp.

Setting = tuple[str, int]
Variations = list[dict[str, int]]


def _in_blocks_or_lanes(task: Task) -> list[str]:
    a, *others = task.inputs
    columns = others[-1].cols if others else 1
    if a.rows > 12 and task.count < 4:
        return ["blocked"]
    # One matrix fills a lane, so a wide vector wastes more.
    alone = 7 if _vector_bytes() > 32 else 10
    most_rows = alone if task.count < 4 else 16 if task.count < 16 else 32
    most_entries = 40 if task.count < 4 else 8 * most_rows
    lanes_are_likely = a.rows <= most_rows and a.rows * columns <= most_entries
    return ["lanes", "blocked"] if lanes_are_likely else ["blocked", "lanes"]


def _in_blocks_or_registers(task: Task) -> list[str]:
    a, b = task.inputs
    if task.count < 4:
        has_long_sums_only = b.rows > 8 and min(a.rows, b.cols) <= 2
        return ["blocked", "small"] if a.rows > 32 or has_long_sums_only else ["small", "blocked"]
    if b.cols == 1:
        return ["small", "blocked", "lanes"] if a.rows * a.cols <= 2048 else ["blocked", "small"]
    if b.rows > 1 and max(a.rows, b.rows, b.cols) <= 4:
        return ["lanes", "small", "blocked"]
    return ["small", "blocked", "lanes"] if b.rows * b.cols > 256 else ["small", "lanes", "blocked"]


def _in_panels_or_lanes(task: Task) -> list[str]:
    a = task.inputs[0]
    if task.inputs[-1].cols > 64 and task.name == "lstsq":
        return ["blocked"]
    if task.count < 4:
        both = ["lanes", "blocked"] if min(a.rows, a.cols) <= 5 else ["blocked", "lanes"]
        return both if a.rows * a.cols <= 64 else ["blocked"]
    lanes = _vector_bytes() // task.dtype.itemsize
    # Lanes find the singular values that `lstsq` returns several times as fast.
    most_entries = 1024 if task.name == "lstsq" and task.count >= 16 else 512
    if task.name == "qr" and task.dtype.kind == "f":
        most_entries = 700
    elif task.name == "svd":
        most_entries = 64 * lanes
    elif task.name == "svdvals" and min(a.rows, a.cols) ** 2 > 80 * math.sqrt(lanes):
        most_entries = 0  # Each sweep of Jacobi's method costs the cube of the side.
    return ["lanes", "blocked"] if a.rows * a.cols <= most_entries else ["blocked", "lanes"]


def _by_rotations_or_reduction(task: Task) -> list[str]:
    rows = task.inputs[0].rows
    if task.count < 4 and rows > 6:
        return ["blocked", "lanes"]
    if rows <= 3:
        return ["lanes", "tridiagonal"]
    return ["tridiagonal", "lanes" if rows <= 16 else "blocked"]


def _by_jacobi_or_bidiagonal_form(task: Task) -> list[str]:
    """Each sweep of Jacobi's method costs the cube of the side, but it fills the lanes."""
    side, is_complex = task.results[1].rows, task.dtype.kind == "c"
    methods = _in_panels_or_lanes(task)
    if task.count < 4:
        return methods
    in_lanes = ["lanes", "bidiagonal"][:: 1 if side <= (12 if is_complex else 18) else -1]
    return [*in_lanes, "blocked"] if methods[0] == "lanes" else ["blocked", *in_lanes]


def _alone_or_in_lanes(most_rows: int) -> Callable[[Task], list[str]]:
    def methods(task: Task) -> list[str]:
        if task.count < 4:
            return ["blocked"]
        return ["lanes", "blocked"][:: 1 if task.inputs[0].rows <= most_rows else -1]

    return methods


def _in_blocks(task: Task) -> list[str]:
    return ["blocked"]


def _as_it_is(task: Task, threads: int, search: Search) -> Variations:
    return []


def _panels(task: Task, threads: int, search: Search) -> Variations:
    """One departure at a time for `patient`, and every combination for `exhaustive`."""
    depths = [{"depth_block": depth} for depth in (128, 384)]
    panels = [{"panel_bytes": _panel_bytes() * halves // 2} for halves in (1, 3)]
    both = [depth | panel for depth in depths for panel in panels]
    return depths + panels + (both if search.effort == Effort.EXHAUSTIVE else [])


def _panels_or_stages(task: Task, threads: int, search: Search) -> Variations:
    if task.results[0].cols > 4:
        return _panels(task, threads, search)
    return [{"row_block": rows} for rows in (64, 256)] if threads > 1 else []


def _panels_unless_skinny(task: Task, threads: int, search: Search) -> Variations:
    product = task.results[0]
    return _panels(task, threads, search) if min(product.rows, product.cols) > 4 else []


def _offering(
    methods: Callable[[Task], list[str]],
    variations: Callable[[Task, int, Search], Variations] = _panels,
) -> Offering:
    """The methods worth trying, likeliest first, and the block sizes to search for `blocked`."""

    def offer(task: Task, search: Search) -> Iterator[Candidate]:
        widest, *narrower = native.instruction_sets()
        # Some processors slow down under AVX-512, so from `patient` up AVX2 gets its chance.
        others = {Effort.PATIENT: narrower[:-1], Effort.EXHAUSTIVE: narrower}.get(search.effort, [])
        for isa, method in itertools.product([widest, *others], _able(task, methods(task))):
            for threads in _thread_counts(task, method, search):
                yield _candidate(task, method, isa, threads)
                if (isa, method) == (widest, "blocked") and _is_varied(task, threads, search):
                    for changes in variations(task, threads, search):
                        yield _candidate(task, method, isa, threads, *changes.items())

    return offer


def _candidate(task: Task, method: str, isa: str, threads: int, *changes: Setting) -> Candidate:
    name, kernel = _described(_kernel(task, method), method, isa, threads, changes)
    build = functools.partial(kernels.bind, task, kernel.name, isa, kernel.tuning)
    pool = "linwise" if threads > 1 else None
    return Candidate(
        name, build, pool=pool, threads=threads, prior=1, takes_any_size=True, kernel=kernel
    )


@functools.cache
def _described(
    kernel: str, method: str, isa: str, threads: int, changes: tuple[Setting, ...]
) -> tuple[str, NativeKernel]:
    shown = [("isa", isa)] * (isa != native.instruction_sets()[0])
    name = ",".join(f"{k}={v}" for k, v in [*shown, ("threads", threads), *changes])
    tuning = {"threads": threads, "panel_bytes": _panel_bytes(), **dict(changes)}
    return f"cpp.{method}({name})", NativeKernel(kernel, isa, tuple(tuning.items()))


def _contractions(task: Task, search: Search) -> Iterator[Candidate]:
    from linwise.backends.contraction.candidates import pairwise
    from linwise.backends.contraction.steps import Arithmetic

    def product_for(threads: int, product: Task) -> Runner:
        likeliest = next(iter(Cpp.table["matmul"](product, Search(Effort.MEASURE, threads))))
        assert likeliest.kernel
        name, isa, tuning = likeliest.kernel
        return kernels.bind(product, name, isa, tuning)

    for threads in sorted({search.threads, 1})[::-1]:
        name, pool = f"cpp.pairwise(threads={threads})", "linwise" if threads > 1 else None
        copy_into = functools.partial(native.extension.copy_into, threads)
        arithmetic = Arithmetic(functools.partial(product_for, threads), copy_into)
        for candidate in pairwise(task, name, arithmetic, is_blas=False):
            yield candidate._replace(pool=pool, threads=threads)


class Cpp(Backend):
    name = "cpp"
    effort = Effort.MEASURE
    table: ClassVar = {
        "matmul": _offering(_in_blocks_or_registers, _panels_unless_skinny),
        "solve_triangular": _offering(_in_blocks_or_lanes, _panels_or_stages),
        "cho_solve": _offering(_in_blocks_or_lanes, _panels_or_stages),
        "lu_solve": _offering(_in_blocks_or_lanes, _panels_or_stages),
        "cholesky": _offering(_in_blocks_or_lanes),
        "lu_factor": _offering(_in_blocks_or_lanes),
        "lu": _offering(_in_blocks),
        "solve": _offering(_in_blocks_or_lanes),
        "inv": _offering(_in_blocks_or_lanes),
        "det": _offering(_in_blocks_or_lanes),
        "slogdet": _offering(_in_blocks_or_lanes),
        "eigh": _offering(_by_rotations_or_reduction, _as_it_is),
        "eigvalsh": _offering(_by_rotations_or_reduction, _as_it_is),
        "generalised_eigh": _offering(_in_blocks, _as_it_is),
        "svd": _offering(_by_jacobi_or_bidiagonal_form, _as_it_is),
        **dict.fromkeys(
            ("qr", "svdvals", "lstsq", "pinv"), _offering(_in_panels_or_lanes, _as_it_is)
        ),
        **dict.fromkeys(("eig", "eigvals", "schur"), _offering(_alone_or_in_lanes(24), _as_it_is)),
        "expm": _offering(_alone_or_in_lanes(8), _as_it_is),
        "einsum": _contractions,
    }

    def version(self) -> str:
        native.instruction_sets()
        return KERNEL_REVISION


def _kernel(task: Task, method: str) -> str:
    """Wisdom is the same whatever the signs. A method that cannot give them yields to its like."""
    if task.signs and task.kernel != "eig":  # Both methods of `eig` take LAPACK's steps.
        if min(task.inputs[0].shape[-2:]) > _LARGEST_LEAF:
            method = "blocked"
        elif method == "lanes":
            method = "tridiagonal" if task.kernel == "eigh" else "bidiagonal"
    return task.kernel if method == "blocked" else f"{task.kernel}_{method}"


def _able(task: Task, methods: list[str]) -> list[str]:
    objections = {method: kernels.objection(task, _kernel(task, method)) for method in methods}
    if all(objections.values()):
        raise Declined(objections.get("blocked", objections[methods[0]]))
    return [method for method in methods if not objections[method]]


def _thread_counts(task: Task, method: str, search: Search) -> list[int]:
    if task.rough_seconds < kernels.SHORTEST_THREADED or (task.count == 1 and method != "blocked"):
        return [1]
    halves = [search.threads >> shift for shift in range(search.threads.bit_length())]
    # As in parallel.hpp, the best number grows with the root of the work.
    paid = math.sqrt(task.rough_seconds / kernels.SHORTEST_THREADED)
    likeliest = next(count for count in halves if count <= paid) if paid > 3 else 1
    counts = sorted(halves, key=lambda count: abs(math.log2(count / likeliest) - 0.1))
    return counts if search.effort > Effort.MEASURE else list(dict.fromkeys([*counts[:4], 1]))


def _is_varied(task: Task, threads: int, search: Search) -> bool:
    if search.effort < Effort.PATIENT or max(max(x.rows, x.cols) for x in task.inputs) < 192:
        return False
    return search.effort == Effort.EXHAUSTIVE or threads == search.threads


def _vector_bytes() -> int:
    return {"avx512": 64, "avx2": 32}.get(native.instruction_sets()[0], 16)


@functools.cache
def _panel_bytes() -> int:
    """Half of L2 holds the packed panels of a product."""
    sizes = system.cache_sizes()
    return min((sizes[1] if len(sizes) > 1 else _USUAL_L2_BYTES) // 2, 1 << 20)
