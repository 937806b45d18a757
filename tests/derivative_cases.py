"""Smooth functions through each op, for any framework's gradient checker."""

from typing import NamedTuple

import numpy as np

PIVOTS = np.array([2, 1, 2], np.int32)
SQUARE, TALL, WIDE = (2, 3, 3), (2, 4, 2), (2, 2, 4)


class Case(NamedTuple):
    op: str
    function: object  # Of a planner, the framework's adjoint, and the operands.
    shapes: tuple
    is_real_only: bool = False

    def operands(self, dtype):
        """A matrix has a heavy diagonal, so that it is definite and well conditioned."""
        random, arrays = np.random.default_rng(len(self.shapes)), []
        for shape in self.shapes:
            values = random.uniform(-1, 1, (2, *shape))
            array = values[0] + 1j * values[1] if dtype == "D" else values[0]
            if not arrays and len(shape) > 1:
                array = array + np.eye(*shape[-2:]) * (3 + 2 * np.arange(shape[-1]))
            arrays.append(array)
        return arrays


def _plain(op, *shapes, pick=lambda x: x, **flags):
    def function(planner, adjoint, *operands):
        return pick(getattr(planner, op)(*operands, **flags))

    return Case(op, function, shapes, "transposed" in flags)


def _hermitian(op, *shapes, pick=lambda x: x, **flags):
    def function(planner, adjoint, a, *others):
        return pick(getattr(planner, op)(a + adjoint(a), *others, **flags))

    return Case(op, function, shapes or (SQUARE,))


def _paired(op, second, *shapes, **flags):
    return Case(op, lambda p, _, a, b: getattr(p, op)((a, second), b, **flags), shapes)


def _pivoted(shape, op="lu_factor", pick=slice(0, 1), **flags):
    """The last row is made the heaviest in the first column."""
    boost = np.zeros(shape[-2:])
    boost[-1, 0] = 9
    return Case(op, lambda p, _, a: getattr(p, op)(a + _like(a, boost), **flags)[pick], (shape,))


def _like(tensor, array):
    return tensor.new_tensor(array) if hasattr(tensor, "new_tensor") else array


def _spans(op, shape):
    """The extra columns of a full factor are defined only as a span."""

    def function(planner, adjoint, a):
        factors = getattr(planner, op)(a)
        basis = factors[0] if shape == TALL else adjoint(factors[-1])
        return basis[..., :2], basis[..., 2:] @ adjoint(basis[..., 2:]), factors[1]

    return Case(op, function, (shape,))


def _low_rank(planner, adjoint, left, right):
    return planner.pinv(left @ right, rtol=1e-10)


USUAL = {
    "matmul": _plain("matmul", TALL, (2, 3)),
    "solve_triangular": _plain("solve_triangular", SQUARE, (3,), lower=True),
    "cholesky": _hermitian("cholesky", lower=True),
    "cho_factor": _hermitian("cho_factor", pick=lambda pair: pair[0]),
    "cho_solve": _paired("cho_solve", True, SQUARE, (3, 2)),
    "lu_factor": _pivoted(SQUARE),
    "lu_solve": _paired("lu_solve", PIVOTS, SQUARE, (2, 3, 2)),
    "lu": _pivoted(SQUARE, "lu", slice(1, 3)),
    "solve": _plain("solve", SQUARE, (2, 3, 2)),
    "inv": _plain("inv", SQUARE),
    "det": _plain("det", SQUARE),
    "slogdet": _plain("slogdet", SQUARE, pick=tuple),
    "eigh": _hermitian("eigh"),
    "eigvalsh": _hermitian("eigvalsh"),
    "qr": _plain("qr", TALL, mode="economic"),
    "svd": _plain("svd", TALL, full_matrices=False),
    "svdvals": _plain("svdvals", WIDE),
    "lstsq": _plain("lstsq", TALL, (4, 2), pick=lambda x: (x[0], x[1], x[3])),
    "pinv": _plain("pinv", TALL),
}

UNUSUAL = {
    "matmul of vectors": _plain("matmul", (3,), (3,)),
    "matmul, vector by stack": _plain("matmul", (4,), TALL),
    "matmul, matrix by stack": _plain("matmul", (3, 4), TALL),
    "matmul, broadcast": _plain("matmul", (2, 1, 2, 3), (3, 3, 1)),
    **{
        f"solve_triangular, {trans} {lower}": _plain(
            "solve_triangular", (3, 3), (2, 3, 2), trans=trans, lower=lower, unit_diagonal=lower
        )
        for trans in (0, 1, 2)
        for lower in (False, True)
    },
    "cholesky, large": _hermitian("cholesky", (17, 17), lower=True),
    "cholesky, large upper": _hermitian("cholesky", (17, 17)),
    "cho_solve, upper": _paired("cho_solve", False, (3, 3), (2, 3, 2)),
    "lu, tall": _pivoted(TALL, "lu", slice(0, 2), permute_l=True),
    "lu, wide": _pivoted(WIDE, "lu", slice(1, 3), p_indices=True),
    "lu_factor, tall": _pivoted(TALL),
    "lu_factor, wide": _pivoted(WIDE),
    **{f"lu_solve, {t}": _paired("lu_solve", PIVOTS, (3, 3), (2, 3, 1), trans=t) for t in (1, 2)},
    "solve, shared": _plain("solve", (3, 3), (2, 3, 2)),
    "solve, transposed": _plain("solve", SQUARE, (3,), transposed=True),
    **{f"solve, {x}": _plain("solve", SQUARE, (3,), assume_a=x) for x in ("sym", "her", "pos")},
    "inv, her": _plain("inv", SQUARE, assume_a="her", lower=True),
    "det, alone": _plain("det", (4, 4), pick=lambda x: x / 100),
    "eigh, upper": _hermitian("eigh", lower=False),
    "eigh, values alone": _hermitian("eigh", pick=lambda pair: pair[0]),
    "eigvalsh, upper": _hermitian("eigvalsh", lower=False),
    "qr, wide": _plain("qr", WIDE),
    "qr, wide Q": _plain("qr", WIDE, pick=lambda pair: pair[0]),
    "qr, full": _spans("qr", TALL),
    "qr, r": _plain("qr", TALL, mode="r"),
    "svd, wide": _plain("svd", WIDE, full_matrices=False),
    "svd, Vh alone": _plain("svd", SQUARE, pick=lambda x: x[2]),
    "svd, full U": _spans("svd", TALL),
    "svd, full Vh": _spans("svd", WIDE),
    "lstsq, vector": _plain("lstsq", (4, 2), (4,), pick=lambda x: x[:2]),
    "lstsq, wide": _plain("lstsq", WIDE, (2, 2, 1), pick=lambda x: x[0]),
    "lstsq, truncated": _plain("lstsq", TALL, (4,), cond=0.9, pick=lambda x: x[0]),
    "pinv, wide": _plain("pinv", WIDE),
    "pinv, truncated": _plain("pinv", WIDE, rtol=0.9),
    "pinv, low rank": Case("pinv", _low_rank, (TALL, (2, 3))),
}

EVERY = USUAL | UNUSUAL
