"""`numba`: plain loops compiled on first use, for any size or for exactly this one."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from linwise.backends.base import (
    Backend,
    Candidate,
    Offering,
    Search,
    require_32_bit_offsets,
    require_primitive,
)
from linwise.backends.numba_compiler import compiled
from linwise.core.errors import Declined
from linwise.core.problem import Array, Shape
from linwise.tasks.base import Runner, Task
from linwise.tasks.long_sums import pairwise
from linwise.tasks.matrices import real_dtype

_LARGEST_SPECIALISED = 16
_LARGEST_JACOBI = 16
_BY_LAPACK = ("reflect", "decompose")
_MOST_FLOPS_A_MATRIX = 2e10


def _offering(*kernels: str, has_complex: bool = False) -> Offering:
    """The task's primitive, from these functions of numba_kernels.py."""

    def offer(task: Task, search: Search) -> Iterator[Candidate]:
        name, a = require_primitive(task), task.inputs[0]
        if task.dtype.kind == "c" and not has_complex:
            raise Declined("complex factorisations are left to LAPACK")
        if "eliminate" in kernels and a.rows != a.cols:
            raise Declined("it factors only square matrices")
        if "jacobi" in kernels and a.rows > _LARGEST_JACOBI:
            raise Declined(f"eigh above {_LARGEST_JACOBI} rows is left to LAPACK")
        if "reflect" in kernels and task.results[0].cols > a.cols:
            raise Declined("its qr has no full mode for a tall matrix")
        if kernels[0] in _BY_LAPACK:
            require_32_bit_offsets(task)
        elif task.flops / task.count > _MOST_FLOPS_A_MATRIX:
            raise Declined("its loops are not blocked, and would take minutes at this size")

        def build(size: int) -> Runner:
            made = {kernel: compiled(kernel, task.dtype, size) for kernel in kernels}
            primitive: Runner = getattr(
                _Primitives(made, a.stack if kernels[0] in _BY_LAPACK else task.stack), name
            )
            return pairwise(primitive) if name == "matmul" else primitive

        if kernels[0] in _BY_LAPACK:
            yield Candidate("numba.linalg", lambda: build(0), is_primitive=True, pool="scipy")
            return
        yield Candidate("numba.loops", lambda: build(0), is_primitive=True)
        if a.cols <= _LARGEST_SPECIALISED:
            yield Candidate("numba.unrolled", lambda: build(a.cols), is_primitive=True)

    return offer


class Numba(Backend):
    name = "numba"
    module = "numba"
    distributions = ("numba",)
    how_to_get = 'install linwise with its extra: pip install ".[numba]"'
    table: ClassVar = {
        "matmul": _offering("multiply", has_complex=True),
        "solve_triangular": _offering("substitute", has_complex=True),
        "cho_solve": _offering("substitute", has_complex=True),
        "lu_solve": _offering("substitute", has_complex=True),
        "cholesky": _offering("cholesky"),
        **dict.fromkeys(("lu_factor", "lu"), _offering("eliminate")),
        "solve": _offering("eliminate", "substitute"),
        "inv": _offering("eliminate", "substitute"),
        "det": _offering("eliminate"),
        "slogdet": _offering("eliminate"),
        "eigh": _offering("jacobi"),
        "eigvalsh": _offering("jacobi"),
        "qr": _offering("reflect", has_complex=True),
        **dict.fromkeys(
            ("svd", "svdvals", "lstsq", "pinv"), _offering("decompose", has_complex=True)
        ),
    }


class _Primitives:
    """Shapes operands for the kernels and composes them."""

    def __init__(self, kernels: dict[str, Runner], stack: Shape) -> None:
        self._kernels, self._stack = kernels, stack

    def _flat(self, a: Array, copy: bool | None = None) -> Array:
        if a.shape[:-2] != self._stack:
            a = np.broadcast_to(a, self._stack + a.shape[-2:])
        return np.array(a, order="C", copy=copy).reshape(-1, *a.shape[-2:])

    def _stacked(self, flat: Array) -> Array:
        return flat.reshape(self._stack + flat.shape[1:])

    def matmul(self, a: Array, b: Array) -> Array:
        a, b = self._flat(a), self._flat(b)
        c = np.zeros((*a.shape[:2], b.shape[2]), a.dtype)
        self._kernels["multiply"](a, b, c)
        return self._stacked(c)

    def solve_triangular(self, a: Array, b: Array, lower: bool) -> Array | None:
        x = self._flat(b.mT, copy=True)
        return self._stacked(x).mT if self._kernels["substitute"](self._flat(a), x, lower) else None

    def cholesky(self, a: Array) -> Array | None:
        a = self._flat(a)
        factor = np.zeros_like(a)
        return self._stacked(factor) if self._kernels["cholesky"](a, factor) else None

    def lu(self, a: Array) -> tuple[Array, Array] | None:
        factors = self._flat(a, copy=True)
        pivots = np.empty(factors.shape[:2], np.int32)
        regular = self._kernels["eliminate"](factors, pivots)
        return (self._stacked(factors), self._stacked(pivots)) if regular else None

    def solve(self, a: Array, b: Array) -> Array | None:
        n = a.shape[-1]
        both = self._stacked(np.concatenate([self._flat(a), self._flat(b)], axis=-1))
        if (reduced := self.lu(both)) is None:
            return None
        return self.solve_triangular(reduced[0][..., :n], reduced[0][..., n:], False)

    def inv(self, a: Array) -> Array | None:
        return self.solve(a, np.eye(a.shape[-1], dtype=a.dtype))

    def _signed_diagonal(self, a: Array) -> Array | None:
        if (factored := self.lu(a)) is None:
            return None
        signs = np.where(factored[1] == np.arange(a.shape[-1]), 1.0, -1.0)
        signed: Array = factored[0].diagonal(0, -2, -1) * signs
        return signed

    def det(self, a: Array) -> Any:
        return None if (entries := self._signed_diagonal(a)) is None else entries.prod(-1)

    def slogdet(self, a: Array) -> Any:
        if (entries := self._signed_diagonal(a)) is None:
            return None
        return np.sign(entries).prod(-1), np.log(np.abs(entries)).sum(-1)

    def eigh(self, a: Array) -> tuple[Array, Array] | None:
        a, rows = self._flat(a, copy=True), self._flat(np.eye(a.shape[-1], dtype=a.dtype), True)
        limits = np.finfo(a.dtype)
        # A matrix with tiny entries is scaled up, against underflow.
        shifts = np.frexp(np.abs(a).max(axis=(1, 2), keepdims=True))[1].clip(max=0)
        np.ldexp(a, -shifts, out=a)
        if not self._kernels["jacobi"](a, rows, limits.eps / 2, limits.tiny):
            return None
        values = np.ldexp(a.diagonal(0, 1, 2), shifts[:, 0])
        vectors = np.take_along_axis(rows, values.argsort()[..., None], axis=1).mT
        return self._stacked(np.sort(values)), self._stacked(vectors)

    def eigvalsh(self, a: Array) -> Array | None:
        return None if (both := self.eigh(a)) is None else both[0]

    def qr(self, a: Array, full: bool) -> Any:
        count, m, n = (a := self._flat(a)).shape
        q, r = np.empty((count, m, min(m, n)), a.dtype), np.empty((count, min(m, n), n), a.dtype)
        return self._by_lapack("reflect", a, [q, r])

    def svd(self, a: Array, full: bool) -> Any:
        count, m, n = (a := self._flat(a)).shape
        u = np.empty((count, m, m if full else min(m, n)), a.dtype)
        vh = np.empty((count, n if full else min(m, n), n), a.dtype)
        values = np.empty((count, min(m, n)), real_dtype(a.dtype))
        return self._by_lapack("decompose", a, [u, values, vh], full)

    def svdvals(self, a: Array) -> Array | None:
        return None if (parts := self.svd(a, False)) is None else parts[1]

    def _by_lapack(self, kernel: str, a: Array, results: list[Array], *options: bool) -> Any:
        try:
            self._kernels[kernel](a, *results, *options)
        except np.linalg.LinAlgError:
            return None
        return tuple(map(self._stacked, results))
