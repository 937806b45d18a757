"""The random sample: a problem for each op, dtype and band, and the peers' ways to solve it."""

import functools
import itertools
import math
import random
from typing import NamedTuple

import numpy as np
import scipy.linalg
import torch

_OBLONG = ("qr", "svd", "svdvals", "lstsq", "pinv")
_HERMITIAN = ("cholesky", "cho_factor", "cho_solve", "eigh", "eigvalsh")
_TAKE_B = ("matmul", "solve_triangular", "cho_solve", "lu_solve", "solve", "lstsq")
_OTHERS = ("lu_factor", "inv", "det", "slogdet")
OPS = tuple(dict.fromkeys(_TAKE_B + _HERMITIAN + _OTHERS + _OBLONG))
DTYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}
BANDS = {"small": (2, 32), "medium": (33, 700), "stack": (2, 32)}
STACK_ELEMENTS = (30_000, 300_000)


def _in_a_larger_array(x):
    larger = np.zeros((*x.shape[:-2], x.shape[-2] + 1, x.shape[-1] + 3), x.dtype)
    larger[..., 1:, 2:-1] = x
    return larger[..., 1:, 2:-1]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": lambda x: np.ascontiguousarray(x.mT).mT,
    "sliced": _in_a_larger_array,
    "stepped": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
}
_LAYOUT_WEIGHTS = (5, 3, 1, 1)


class Row(NamedTuple):
    op: str
    dtype: str
    rows: int
    cols: int
    b_cols: int = 1
    stack: int = 0
    layouts: tuple[str, str] = ("C", "C")
    lower: bool = True
    shared: str = ""  # The operand of a stacked product, a or b, that is one matrix.

    @property
    def band(self):
        return "stack" if self.stack else "small" if max(self.rows, self.cols) <= 32 else "medium"

    def __str__(self):
        words = [self.op, self.dtype, f"{self.stack:,} of" * bool(self.stack)]
        words += [f"{self.rows}×{self.cols}", self.layouts[0]]
        if self.op in _TAKE_B:
            words += [f"and {self._b_rows}×{self.b_cols}", self.layouts[1]]
        return " ".join(filter(None, [*words, f"({self.shared} shared)" * bool(self.shared)]))

    @property
    def _b_rows(self):
        return self.cols if self.op == "matmul" else self.rows

    def operands(self):
        generator, dtype, n = np.random.default_rng(self[2:6]), DTYPES[self.dtype], self.cols

        def gaussian(name, *shape):
            stack = [self.stack] * bool(self.stack and name != self.shared)
            real, imaginary = generator.standard_normal((2, *stack, *shape))
            return (real + 1j * imaginary) / math.sqrt(2) if self.dtype[0] == "c" else real

        a, b = gaussian("a", self.rows, n), gaussian("b", self._b_rows, self.b_cols)
        if self.op in _HERMITIAN:
            a = a @ a.conj().mT / n + np.eye(n)
        elif self.op != "matmul" and self.op not in _OBLONG:
            # The determinant stays in range, SciPy has no cause to warn, and rows are swapped.
            a = np.eye(n) + a / (4 * math.sqrt(n))
            if self.op != "solve_triangular":
                order = generator.permuted(np.broadcast_to(np.arange(n), a.shape[:-1]), axis=-1)
                a = np.take_along_axis(a, order[..., None], axis=-2)
        if self.op == "solve_triangular":
            a = np.tril(a) if self.lower else np.triu(a)
        if self.op == "cho_solve":
            a = np.linalg.cholesky(a, upper=not self.lower)
        if self.op == "lu_solve":
            a, pivots = scipy.linalg.lu_factor(a)
        a, b = (
            LAYOUTS[name](x.astype(dtype)) for name, x in zip(self.layouts, (a, b), strict=True)
        )
        if self.op == "lu_solve":
            return (a, pivots), b
        if self.op == "cho_solve":
            return (a, self.lower), b
        return (a, b) if self.op in _TAKE_B else (a,)

    @property
    def keywords(self):
        """For linwise and for SciPy."""
        if self.op in ("solve_triangular", "cholesky", "cho_factor", "eigh", "eigvalsh"):
            return {"lower": self.lower}
        return {"qr": {"mode": "economic"}, "svd": {"full_matrices": False}}.get(self.op, {})


def sample(seed):
    """Sizes are log-uniform in their band. Half of the matrices that may be oblong are."""
    chance = random.Random(seed)

    def between(low, high):
        return round(math.exp(chance.uniform(math.log(low), math.log(high))))

    for op, dtype, band in itertools.product(OPS, DTYPES, BANDS):
        rows = cols = between(*BANDS[band])
        if op == "matmul" or (op in _OBLONG and chance.random() < 0.5):
            cols = between(*BANDS[band])
        b_cols = between(*BANDS[band]) if op == "matmul" else 1
        if op in _TAKE_B and op != "matmul" and chance.random() < 0.4:
            b_cols = between(2, rows)
        stack = between(*STACK_ELEMENTS) // (rows * cols) if band == "stack" else 0
        layouts = tuple(chance.choices(list(LAYOUTS), _LAYOUT_WEIGHTS, k=2))
        shared = chance.choice(["", "", "a", "b"]) if op == "matmul" and stack else ""
        yield Row(op, dtype, rows, cols, b_cols, stack, layouts, chance.random() < 0.5, shared)


def _numpy(row, operands):
    name = {"cho_factor": "cholesky"}.get(row.op, row.op)
    keywords = {
        "cholesky": {"upper": not row.lower},
        "svd": row.keywords,
        **{op: {"UPLO": "L" if row.lower else "U"} for op in ("eigh", "eigvalsh")},
    }.get(name, {})
    function = np.matmul if name == "matmul" else getattr(np.linalg, name, None)
    if function and not (name == "lstsq" and row.stack):
        yield "NumPy", functools.partial(function, *operands, **keywords)


def _scipy(row, operands):
    if function := getattr(scipy.linalg, row.op, None):
        call = functools.partial(function, *operands, **row.keywords, check_finite=False)
        yield "SciPy", call
        if row.op == "lstsq":
            yield "SciPy gelsy", functools.partial(call, lapack_driver="gelsy")
        if row.op in ("eigh", "eigvalsh"):
            yield "SciPy evd", functools.partial(call, driver="evd")


def _torch(row, operands):
    first, *rest = operands
    a, extra = first if isinstance(first, tuple) else (first, None)
    tensors, upper, linalg = [*map(torch.from_numpy, (a, *rest))], not row.lower, torch.linalg
    if row.op == "lstsq":
        for driver in ("gels", "gelsy"):
            yield f"PyTorch {driver}", functools.partial(linalg.lstsq, *tensors, driver=driver)
        return
    if row.op == "lu_solve":
        tensors.insert(1, torch.from_numpy(extra + 1).int())
    if row.op == "cho_solve":
        tensors.reverse()
    function, keywords = {
        "matmul": (torch.matmul, {}),
        "solve_triangular": (linalg.solve_triangular, {"upper": upper}),
        "cho_solve": (torch.cholesky_solve, {"upper": upper}),
        "svd": (linalg.svd, row.keywords),
        "eigh": (linalg.eigh, {"UPLO": "U" if upper else "L"}),
        "eigvalsh": (linalg.eigvalsh, {"UPLO": "U" if upper else "L"}),
        **dict.fromkeys(("cholesky", "cho_factor"), (linalg.cholesky_ex, {"upper": upper})),
    }.get(row.op) or (getattr(linalg, f"{row.op}_ex", None) or getattr(linalg, row.op), {})
    yield "PyTorch", functools.partial(function, *tensors, **keywords)


def peers_of(row, operands):
    """Each on its own array type, which shares the operands' memory."""
    families = (_numpy, _scipy, _torch)
    return {name: call for family in families for name, call in family(row, operands)}
