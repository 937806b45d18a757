"""Problems drawn at random, with sizes that nobody tuned for. Only NumPy is imported."""

import math
import random
from typing import NamedTuple

import numpy as np

OPS = "solve_triangular matmul cholesky cho_solve lu_factor lu_solve solve inv det slogdet eigh"
DTYPES = ("float32", "float64", "complex64", "complex128")
BANDS = ("small", "medium", "stack")
_TAKE_B = ("solve_triangular", "matmul", "cho_solve", "lu_solve", "solve")


class Draw(NamedTuple):
    op: str
    dtype: str
    n: int
    stack: int = 0
    columns: int = 1  # Of b.
    order: str = "C"
    lower: bool = True

    def __str__(self):
        size = f"{self.stack:,}×{self.n}²" if self.stack else str(self.n)
        columns = f", {self.columns} columns" * (self.columns > 1)
        return f"{self.op} {size}{columns}, {self.dtype}" + ", F" * (self.order == "F")

    def operands(self):
        generator, n = np.random.default_rng(self.n), self.n

        def gaussian(columns):
            real, imaginary = generator.standard_normal((2, self.stack or 1, n, columns))
            values = real + 1j * imaginary if "complex" in self.dtype else real
            return values if self.stack else values[0]

        # Its determinant stays in range, and SciPy has no cause to warn.
        a = np.eye(n) + gaussian(n) / (4 * math.sqrt(n))
        if self.op in ("cholesky", "eigh"):
            a = (a + a.conj().mT) / 2 + np.eye(n)
        if self.op in ("solve_triangular", "cho_solve"):
            a = (np.tril if self.lower else np.triu)(a)
        a, b = a.astype(self.dtype, order=self.order), gaussian(self.columns).astype(self.dtype)
        if self.op == "lu_solve":
            return (a, np.broadcast_to(np.arange(n, dtype=np.int32), a.shape[:-1]).copy()), b
        if self.op == "cho_solve":
            return (a, self.lower), b
        return (a, b) if self.op in _TAKE_B else (a,)

    @property
    def keywords(self):
        return {"lower": self.lower} if self.op in ("solve_triangular", "cholesky") else {}

    def reference(self):
        import scipy.linalg

        return getattr(np.linalg if self.op in ("matmul", "slogdet") else scipy.linalg, self.op)


def draws(seed, count, bands=BANDS):
    """Different problems, with the bands in turn and sizes drawn log-uniformly."""
    chance, found = random.Random(seed), {}

    def between(low, high):
        return round(math.exp(chance.uniform(math.log(low), math.log(high))))

    while len(found) < count:
        band, op = bands[len(found) % len(bands)], chance.choice(OPS.split())
        n = between(33, 700) if band == "medium" else between(2, 32)
        stack = between(30_000, 300_000) // n**2 if band == "stack" else 0
        has_columns = op == "matmul" or (op in _TAKE_B and chance.random() < 0.4)
        columns = between(2, n) if has_columns else 1
        order = "C" if stack else chance.choice("CCF")
        found[Draw(op, chance.choice(DTYPES), n, stack, columns, order, chance.random() < 0.5)] = 1
    return list(found)
