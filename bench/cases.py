"""The benchmark's problems, their targets and their operands."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from draws import OPS


class Case(NamedTuple):
    op: str
    n: int
    target: float | None  # None for the rows that look for cliffs.
    stack: int = 0
    columns: int = 1  # Of b. For matmul, 0 means as many as n.
    variant: str = ""  # f32, upper, transposed or F.

    @property
    def lower(self):
        return self.variant != "upper"

    def __str__(self):
        size = f"{self.stack:,}×{self.n}²" if self.stack else str(self.n)
        columns = f"{self.columns} columns" if self.columns > 1 else ""
        columns = "1 column" if self.op == "matmul" and self.columns == 1 else columns
        return ", ".join(filter(None, [f"{self.op} {size}", columns, self.variant]))

    def operands(self):
        """Gaussian matrices, not especially well conditioned, unless the op needs structure."""
        random = np.random.default_rng(self.n)
        stack, n = (self.stack,) * bool(self.stack), self.n
        dtype = np.float32 if self.variant == "f32" else np.float64
        a = random.standard_normal((*stack, n, n))
        b = random.standard_normal((*stack, n, self.columns or n)).astype(dtype)
        if self.op in ("cholesky", "cho_solve", "eigh"):
            a = a @ a.mT + n * np.eye(n)
        if self.op == "solve_triangular":
            a = (np.tril if self.lower else np.triu)(a) + n * np.eye(n)
        if self.op == "det":
            a /= np.sqrt(n / np.e)  # Or it would overflow.
        if self.variant == "f32" and self.op in ("solve", "inv"):
            a += n * np.eye(n)  # Or SciPy would warn of some of them.
        a = a.astype(dtype, order="F" if self.variant == "F" else "C")
        if self.op == "cho_solve":
            return scipy.linalg.cholesky(a, lower=True), b
        if self.op == "lu_solve":
            return *scipy.linalg.lu_factor(a), b
        return (a, b) if self.op in ("solve_triangular", "matmul", "solve") else (a,)


def _square(op, n, target):
    return Case(op, n, target, columns=0 if op == "matmul" else 1)


def _stacks(op, *targets):
    sizes = ((4, 10_000), (8, 10_000), (32, 1_000))
    return [Case(op, n, target, stack) for (n, stack), target in zip(sizes, targets, strict=True)]


TARGETS = [
    *(_square(op, n, 1.0) for op in OPS.split()[:-1] for n in (3, 8, 16)),
    Case("solve_triangular", 2048, 1.5),
    Case("solve_triangular", 2048, 1.5, columns=4),
    *_stacks("solve_triangular", 8, 4, 2),
    *_stacks("cholesky", 10, 6, 3),
    *_stacks("solve", 8, 4, 2),
    *(Case(op, 3, 4, 10_000) for op in ("inv", "det", "eigh")),
    Case("matmul", 4, 4, 10_000, columns=0),
    Case("matmul", 2048, 1.7, columns=4),
    Case("cholesky", 64, 2),
    Case("cholesky", 256, 1.5),
    Case("solve", 64, 1.2),
    Case("solve_triangular", 1024, 0.95),
    *(_square(op, n, 0.95) for op in OPS.split()[1:] for n in (1024, 2048)),
]

CLIFFS = [
    *(
        Case(op, n, None, 5_000, columns=0 if op == "matmul" else 1)
        for op in ("solve_triangular", "cholesky", "solve", "matmul")
        for n in (3, 5, 7, 13)
    ),
    *(Case(op, n, None) for op in ("solve_triangular", "cholesky", "solve") for n in (100, 1500)),
    *(Case("solve_triangular", 2048, None, variant=v) for v in ("f32", "upper", "transposed", "F")),
    *(Case("solve_triangular", 4, None, 10_000, variant=v) for v in ("f32", "transposed", "F")),
    *(Case("cholesky", 256, None, variant=v) for v in ("f32", "upper", "F")),
    *(Case("cholesky", 8, None, 10_000, variant=v) for v in ("f32", "upper")),
    *(Case("solve", 64, None, variant=v) for v in ("f32", "F")),
    Case("solve", 8, None, 10_000, variant="f32"),
    *(Case("matmul", 2048, None, columns=4, variant=v) for v in ("f32", "F")),
]


def scipy_style_call(library, case, operands):
    """The same spelling serves `scipy.linalg` and a planner."""
    a, b, lower = operands[0], operands[-1], case.lower
    trans = int(case.variant == "transposed")
    return {
        "solve_triangular": lambda: library.solve_triangular(
            a, b, trans=trans, lower=lower, check_finite=False
        ),
        "matmul": lambda: library.matmul(a, b),
        "cholesky": lambda: library.cholesky(a, lower=lower, check_finite=False),
        "cho_solve": lambda: library.cho_solve((a, True), b, check_finite=False),
        "lu_factor": lambda: library.lu_factor(a, check_finite=False),
        "lu_solve": lambda: library.lu_solve((a, operands[1]), b, check_finite=False),
        "solve": lambda: library.solve(a, b, check_finite=False),
        "inv": lambda: library.inv(a, check_finite=False),
        "det": lambda: library.det(a, check_finite=False),
        "slogdet": lambda: library.slogdet(a),
        "eigh": lambda: library.eigh(a, check_finite=False),
    }[case.op]
