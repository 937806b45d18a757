"""The peers, each on its own array type and in each of its modes. Conversions are not timed."""

import functools
import os

import numpy as np
import scipy.linalg
from cases import scipy_style_call
from scipy.linalg import blas, lapack


def _numpy(case, operands):
    if function := getattr(np.linalg if case.op != "matmul" else np, case.op, None):
        options = {"upper": not case.lower} if case.op == "cholesky" else {}
        yield "NumPy", lambda: function(*operands, **options)


def _scipy(case, operands):
    if hasattr(scipy.linalg, case.op):
        yield "scipy.linalg", scipy_style_call(scipy.linalg, case, operands)


def _raw(case, operands):
    """The f2py wrappers, on Fortran-ordered operands and with positional flags."""
    if case.stack:
        return
    a, b = np.asfortranarray(operands[0]), np.asfortranarray(operands[-1])
    lower, trans = int(case.lower), int(case.variant == "transposed")
    prefix = "s" if case.variant == "f32" else "d"
    vector = b[:, 0] if case.columns == 1 else None

    def bound(name, *arguments):
        function = getattr(blas, prefix + name, None) or getattr(lapack, prefix + name)
        return name, lambda: function(*arguments)  # One Python frame, as on our side.

    getrf, getri = (getattr(lapack, prefix + name) for name in ("getrf", "getri"))
    work = 64 * case.n
    match case.op:
        case "solve_triangular":
            yield bound("trtrs", a, b, lower, trans)
            yield bound("trsm", 1.0, a, b, 0, lower, trans)
            if vector is not None:
                yield bound("trsv", a, vector, 1, 0, lower, trans)
        case "matmul":
            yield bound("gemm", 1.0, a, b)
        case "cholesky":
            yield bound("potrf", a, lower)
        case "cho_solve":
            yield bound("potrs", a, b, 1)
        case "lu_factor" | "det" | "slogdet":
            yield bound("getrf", a)
        case "lu_solve":
            yield bound("getrs", a, operands[1], b)
        case "solve":
            yield bound("gesv", a, b)
        case "inv":
            yield "getri", lambda: getri(*getrf(a)[:2], work, 1)
        case "eigh":
            yield bound("syevd", a, 1, 1)


def _torch(case, operands):
    import torch

    tensors = [torch.from_numpy(operand) for operand in operands]
    a, b, upper = tensors[0], tensors[-1], not case.lower
    if case.variant == "transposed":
        a, upper = a.mT, not upper
    pivots = tensors[1] + 1 if case.op == "lu_solve" else None
    special = {
        "solve_triangular": lambda: torch.linalg.solve_triangular(a, b, upper=upper),
        "cholesky": lambda: torch.linalg.cholesky_ex(a, upper=upper),
        "cho_solve": lambda: torch.cholesky_solve(b, a),
        "lu_solve": lambda: torch.linalg.lu_solve(a, pivots, b),
        "matmul": lambda: a @ b,
    }
    if case.op in special:
        yield "PyTorch", special[case.op]
    else:
        function = getattr(torch.linalg, f"{case.op}_ex", None) or getattr(torch.linalg, case.op)
        yield "PyTorch", functools.partial(function, *tensors)


def _tensorflow(case, operands):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    from linwise.arrays.tensorflow_graphs import GRAPHS

    graphs = GRAPHS | {
        "lu_factor": GRAPHS["lu"],
        "cho_solve": tf.linalg.cholesky_solve,
        "solve_triangular": lambda a, b: tf.raw_ops.MatrixTriangularSolve(
            matrix=a, rhs=b, lower=case.lower, adjoint=case.variant == "transposed"
        ),
    }
    if graph := graphs.get(case.op):
        tensors = [tf.constant(operand) for operand in operands]
        yield "TF eager", functools.partial(graph, *tensors)
        # A traced call alone takes over 100 µs, so for one small matrix it is never the best mode.
        modes = {"tf.function": False, "TF XLA": True} if operands[0].size > 999 else {}
        if case.op == "eigh" and case.n >= 1024:
            modes = {}  # The graph has eager's one kernel, and XLA's Jacobi method takes minutes.
        for name, jit in modes.items():
            function = tf.function(graph, jit_compile=jit, autograph=False)
            yield name, functools.partial(function.get_concrete_function(*tensors), *tensors)


def _jax(case, operands):
    import jax

    jax.config.update("jax_enable_x64", True)
    linalg = jax.scipy.linalg
    special = {
        "solve_triangular": functools.partial(
            linalg.solve_triangular, lower=case.lower, trans=int(case.variant == "transposed")
        ),
        "cholesky": functools.partial(linalg.cholesky, lower=case.lower),
        "cho_solve": lambda c, b: linalg.cho_solve((c, True), b),
        "lu_factor": linalg.lu_factor,
        "lu_solve": lambda lu, pivots, b: linalg.lu_solve((lu, pivots), b),
    }
    function = jax.jit(special.get(case.op) or getattr(jax.numpy.linalg, case.op))
    arrays = [jax.numpy.asarray(operand) for operand in operands]
    yield "JAX", lambda: jax.block_until_ready(function(*arrays))


def peers_of(case, operands):
    families = [_numpy, _scipy, _raw, _torch, _tensorflow, _jax]
    return {name: call for family in families for name, call in family(case, operands)}
