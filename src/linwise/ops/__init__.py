"""The registry of ops."""

import importlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from linwise.core import interlock
from linwise.core.errors import unknown

if TYPE_CHECKING:
    from linwise.ops.base import Op

_CLASSES = {
    "solve_triangular": "scipy.solve_triangular:SolveTriangular",
    "matmul": "numpy.matmul:Matmul",
    "cholesky": "scipy.cholesky:Cholesky",
    "cho_factor": "scipy.cholesky:ChoFactor",
    "cho_solve": "scipy.cholesky:ChoSolve",
    "lu_factor": "scipy.lu:LuFactor",
    "lu_solve": "scipy.lu:LuSolve",
    "lu": "scipy.lu:Lu",
    "solve": "scipy.solve:Solve",
    "inv": "scipy.solve:Inv",
    "det": "scipy.det:Det",
    "slogdet": "numpy.slogdet:Slogdet",
    "eigh": "scipy.eigh:Eigh",
    "eigvalsh": "scipy.eigh:Eigvalsh",
    "qr": "scipy.qr:Qr",
    "svd": "scipy.svd:Svd",
    "svdvals": "scipy.svd:Svdvals",
    "lstsq": "scipy.least_squares:Lstsq",
    "pinv": "scipy.least_squares:Pinv",
    "eig": "scipy.eig:Eig",
    "eigvals": "scipy.eig:Eigvals",
    "schur": "scipy.eig:Schur",
    "expm": "scipy.expm:Expm",
    "einsum": "numpy.einsum:Einsum",
}


class _Ops(Mapping[str, "Op"]):
    """Each is imported on first use, so that a program pays only for those that it calls."""

    def __init__(self) -> None:
        self._loaded: dict[str, Op] = {}

    def __getitem__(self, name: str) -> "Op":
        if name not in self._loaded:
            module, _, attribute = _CLASSES[name].partition(":")
            with interlock.holding_off_forks():
                op = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)()
            self._loaded.setdefault(name, op)
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in _CLASSES

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


OPS: Mapping[str, "Op"] = _Ops()


def op_named(name: str) -> "Op":
    if name.lower() not in _CLASSES:
        raise unknown("op", name, OPS)
    return OPS[name.lower()]
