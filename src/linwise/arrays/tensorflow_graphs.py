"""The primitives written in TensorFlow ops. Importing this module imports TensorFlow."""

from typing import Any

import tensorflow as tf

from linwise.core import system
from linwise.tasks.base import Runner
from linwise.tasks.long_sums import has_too_long_sums

_raw = tf.raw_ops  # About half the eager overhead of tf.linalg.
_WIDER = {tf.float32: tf.float64, tf.complex64: tf.complex128}


def why_xla_must_not_compile() -> str | None:
    """A compilation keeps up to a hundred or so mappings for good, and XLA crashes at the limit."""
    if system.is_short_of_mappings():
        return "this process is running out of memory mappings (vm.max_map_count)"
    return None


def _matmul(a: Any, b: Any) -> Any:
    """Long sums run in double precision, which a graph can say in one step."""
    if a.dtype not in _WIDER or not has_too_long_sums(a, b):
        is_lone = len(a.shape) == len(b.shape) == 2  # Then its gradient has no stack to sum over.
        return _raw.MatMul(a=a, b=b) if is_lone else _raw.BatchMatMulV2(x=a, y=b)
    wide = _WIDER[a.dtype]
    return tf.cast(_raw.BatchMatMulV2(x=tf.cast(a, wide), y=tf.cast(b, wide)), a.dtype)


def _eigh(a: Any, vectors: bool = True) -> Any:
    values, columns = _raw.SelfAdjointEigV2(input=a, compute_v=vectors)
    # Under XLA complex eigenvalues are corrupt unless made real inside the graph.
    return (tf.math.real(values), columns) if vectors else tf.math.real(values)


def _slogdet(a: Any) -> Any:
    sign, logarithm = _raw.LogMatrixDeterminant(input=a)
    return sign, tf.math.real(logarithm)


def _svd(a: Any, full: bool) -> Any:
    values, u, v = _raw.Svd(input=a, full_matrices=full)
    return u, tf.math.real(values), tf.linalg.adjoint(v)


GRAPHS: dict[str, Runner] = {
    "matmul": _matmul,
    "solve_triangular": lambda a, b, lower: _raw.MatrixTriangularSolve(
        matrix=a, rhs=b, lower=lower
    ),
    "cholesky": lambda a: _raw.Cholesky(input=a),
    "lu": lambda a: tuple(_raw.Lu(input=a)),
    "solve": lambda a, b: _raw.MatrixSolve(matrix=a, rhs=b),
    "inv": lambda a: _raw.MatrixInverse(input=a),
    "det": lambda a: _raw.MatrixDeterminant(input=a),
    "slogdet": _slogdet,
    "eigh": _eigh,
    "eigvalsh": lambda a: _eigh(a, vectors=False),
    "qr": lambda a, full: tuple(_raw.Qr(input=a, full_matrices=full)),
    "svd": _svd,
    "svdvals": lambda a: tf.math.real(_raw.Svd(input=a, compute_uv=False).s),
    "eig": tf.linalg.eig,
    "eigvals": tf.linalg.eigvals,
    "expm": tf.linalg.expm,
    "einsum": lambda *arguments: tf.einsum(arguments[-1], *arguments[:-1]),
}
