"""What the `numpy` and `scipy` backends share: our drivers, over a library's routines."""

from collections.abc import Callable, Iterable, Mapping

from linwise.core import native
from linwise.core.problem import DType
from linwise.tasks.blocks import Block

_LARGEST_FOR_EV = 64
_MOST_COLUMNS_FOR_TRSV = 4

# Each of these is called by only the tasks named. Every driver may call the others.
_NEEDED_ONLY_BY = {
    **dict.fromkeys(("ev", "evd", "evr"), ("eigh", "eigvalsh", "generalised_eigh")),
    **dict.fromkeys(("geqrf", "geqp3", "gqr"), ("qr",)),
    "gesdd": ("svd", "svdvals", "pinv"),
    "gelsd": ("lstsq",),
    "potri": ("inv",),
}


def suffices(addresses: Mapping[str, object], task: str) -> bool:
    """Whether a library has every routine that the task's driver calls."""
    needed = (x for name, x in addresses.items() if task in _NEEDED_ONLY_BY.get(name, (task,)))
    return bool(addresses) and all(needed)


def routine_names(dtype: DType) -> Iterable[tuple[str, str]]:
    """Each routine that the drivers borrow, and what the library calls it."""
    prefix = "sdcz"["fdFD".index(dtype.char)]
    symmetric, orthogonal = ("he", "un") if dtype.kind == "c" else ("sy", "or")
    names = native.extension.lapack_routines
    families = dict.fromkeys(("ev", "evd", "evr"), symmetric) | {"gqr": orthogonal}
    return ((name, prefix + families.get(name, "") + name) for name in names)


def substitutions(x: Block) -> list[str]:
    return ["trsv", "trsm"] if x.cols <= _MOST_COLUMNS_FOR_TRSV else ["trsm"]


def products(c: Block) -> list[str]:
    return ["gemv", "gemm"] if 1 in (c.rows, c.cols) else ["gemm"]


def eigensolvers(values: Block) -> list[str]:
    return ["evd", "ev"] if values.rows <= _LARGEST_FOR_EV else ["evd"]


# For each task, the routines worth preferring, given its first result.
ROUTINES: dict[str, Callable[[Block], list[str]]] = {
    "matmul": products,
    **dict.fromkeys(("solve_triangular", "cho_solve", "lu_solve"), substitutions),
    "cholesky": lambda _: ["potrf"],
    **dict.fromkeys(("lu_factor", "lu", "solve", "inv", "det", "slogdet"), lambda _: ["getrf"]),
    **dict.fromkeys(("eigh", "eigvalsh", "generalised_eigh"), eigensolvers),
    "qr": lambda _: ["geqrf"],
    **dict.fromkeys(("svd", "svdvals", "pinv"), lambda _: ["gesdd"]),
    "lstsq": lambda _: ["gelsd"],
}
