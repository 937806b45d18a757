"""The primitives written in TensorFlow ops. Importing this module imports TensorFlow."""

from typing import Any

import tensorflow as tf

from linwise.task import Runner

_raw = tf.raw_ops  # About half the eager overhead of tf.linalg.


def _eigh(a: Any, vectors: bool = True) -> Any:
    values, columns = _raw.SelfAdjointEigV2(input=a, compute_v=vectors)
    # Under XLA complex eigenvalues are corrupt unless made real inside the graph.
    return (tf.math.real(values), columns) if vectors else tf.math.real(values)


def _slogdet(a: Any) -> Any:
    sign, logarithm = _raw.LogMatrixDeterminant(input=a)
    return sign, tf.math.real(logarithm)


GRAPHS: dict[str, Runner] = {
    "matmul": lambda a, b: _raw.BatchMatMulV2(x=a, y=b),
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
}
