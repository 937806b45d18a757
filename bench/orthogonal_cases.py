"""The problems of bench/orthogonal.py, and each peer's public ways to solve them."""

import functools
import os
from typing import NamedTuple

import numpy as np
import scipy.linalg


class Case(NamedTuple):
    op: str
    m: int
    n: int
    target: float | None = None
    stack: int = 0
    dtype: str = "f64"
    full: bool = False  # Square factors.

    def __str__(self):
        size = f"{self.stack:,} of " * bool(self.stack) + f"{self.m:,}×{self.n:,}"
        marks = [self.dtype] * (self.dtype != "f64") + ["full"] * self.full
        return ", ".join([f"{self.op} {size}", *marks])

    def operands(self):
        random = np.random.default_rng([self.m, self.n])
        dtype = {"f32": "f", "f64": "d", "c64": "F", "c128": "D"}[self.dtype]

        def gaussian(columns):
            parts = random.standard_normal((2, *[self.stack] * bool(self.stack), self.m, columns))
            return (parts[0] + 1j * parts[1] if dtype in "FD" else parts[0]).astype(dtype)

        a = gaussian(self.n)
        if self.op == "eigvalsh":
            return (a + a.conj().mT,)
        return (a, gaussian(1)) if self.op == "lstsq" else (a,)

    @property
    def keywords(self):
        """For linwise and for SciPy."""
        return {
            "qr": {"mode": "full" if self.full else "economic"},
            "svd": {"full_matrices": self.full},
        }.get(self.op, {})

    @property
    def numpy_keywords(self):
        """For NumPy and for JAX."""
        return (
            {"mode": "complete" if self.full else "reduced"} if self.op == "qr" else self.keywords
        )


_LONG = 5_000
_STACKED = ("qr", "pinv", "lstsq")

TARGETS = [
    Case("svd", 3, 3, 10, 10_000),
    *(Case("svd", n, n, 6, _LONG) for n in (4, 6, 8)),
    *(Case(op, m, n, 6, _LONG) for op in _STACKED for m, n in ((3, 3), (8, 8), (12, 4), (32, 8))),
    Case("qr", 32, 8, 6, _LONG, full=True),
    *(Case("eigvalsh", n, n, 6, _LONG) for n in (3, 5, 8)),
    Case("pinv", 6, 7, 4),
    Case("svd", 8, 8, 1.5),
    *(Case(op, 1000, 10, target) for op, target in (("lstsq", 3), ("pinv", 3), ("svd", 2))),
    *(Case("qr", n, n, 1.5) for n in (32, 64, 128, 256, 512)),
]

NEIGHBOURS = [
    *(Case("svd", m, n, None, _LONG) for m, n in ((2, 2), (3, 7), (11, 11))),
    Case("svdvals", 5, 5, None, _LONG),
    *(Case(op, 6, 17, None, _LONG) for op in _STACKED),
    *(Case("svd", n, n, None, _LONG, t) for n, t in ((3, "f32"), (3, "c128"), (7, "c64"))),
    *(Case(op, 20, 6, None, _LONG, t) for op in _STACKED for t in ("f32", "c128")),
    *(Case("eigvalsh", 6, 6, None, _LONG, t) for t in ("f32", "c128")),
    *(Case("pinv", m, n, None, 0, t) for m, n, t in ((9, 5, "f32"), (6, 7, "c128"))),
    *(Case("svd", m, n, None, 0, t) for m, n, t in ((3, 3, "f64"), (13, 11, "f64"), (8, 8, "c64"))),
    *(Case(op, 12, 700, None) for op in ("lstsq", "pinv", "svd")),
    *(Case(op, 3000, 7, None, 0, t) for op in ("lstsq", "svd") for t in ("f32", "c128")),
    *(Case("qr", m, n) for m, n in ((45, 45), (300, 100), (100, 300))),
    *(Case("qr", 200, 200, None, 0, t) for t in ("f32", "c64", "c128")),
]

REST = [
    *(
        Case(op, n, n, 0.95)
        for op in ("svd", "svdvals", "lstsq", "pinv", "eigvalsh")
        for n in (24, 70, 200, 600)
    ),
    *(Case(op, 100, 100, 0.95, 0, "c128") for op in ("svd", "lstsq", "eigvalsh")),
    *(Case(op, 24, 24, 0.95, 500) for op in ("qr", "svd", "eigvalsh")),
    *(Case(op, 5000, 150, 0.95) for op in ("qr", "svd", "lstsq")),
    *(Case(op, 1_000_000, 10, 0.95) for op in ("qr", "svd", "lstsq")),
    *(Case("qr", n, n, 0.95) for n in (4, 1500)),
]

LARGE = [
    *(Case(op, 1_000_000, 10) for op in ("qr", "svd", "svdvals", "lstsq", "pinv")),
    Case("svd", 3, 3, stack=100_000),
    *(Case(op, 32, 8, stack=50_000) for op in _STACKED),
    Case("eigvalsh", 8, 8, stack=50_000),
    *(Case(op, 2000, 2000) for op in ("qr", "svd", "svdvals", "lstsq", "pinv", "eigvalsh")),
]


def _numpy(case, operands):
    if not (case.op == "lstsq" and case.stack):
        yield (
            "NumPy",
            functools.partial(getattr(np.linalg, case.op), *operands, **case.numpy_keywords),
        )


def _scipy(case, operands):
    function = getattr(scipy.linalg, case.op)
    call = functools.partial(function, *operands, **case.keywords, check_finite=False)
    yield "SciPy", call
    if case.op == "lstsq":
        yield "SciPy gelsy", functools.partial(call, lapack_driver="gelsy")
    if case.op == "eigvalsh":
        yield "SciPy evd", functools.partial(call, driver="evd")


def _torch(case, operands):
    import torch

    call = functools.partial(getattr(torch.linalg, case.op), *map(torch.from_numpy, operands))
    if case.op == "lstsq":
        for driver in ("gels", "gelsy", "gelsd"):
            yield f"PyTorch {driver}", functools.partial(call, driver=driver)
    else:
        options = {"qr": ["complete" if case.full else "reduced"], "svd": [case.full]}
        yield "PyTorch", functools.partial(call, *options.get(case.op, []))


def _tensorflow(case, operands):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    graph = {
        "qr": lambda a: tf.linalg.qr(a, full_matrices=case.full),
        "svd": lambda a: tf.linalg.svd(a, full_matrices=case.full),
        "svdvals": lambda a: tf.linalg.svd(a, compute_uv=False),
        "lstsq": lambda a, b: tf.linalg.lstsq(a, b, fast=False),  # The default squares a.
        "pinv": tf.linalg.pinv,
        "eigvalsh": tf.linalg.eigvalsh,
    }[case.op]
    if case.op == "pinv" and case.dtype.startswith("c"):
        return
    tensors = [tf.constant(operand) for operand in operands]
    yield "TF eager", functools.partial(graph, *tensors)
    # XLA's loops can win only on small matrices, and take minutes on large ones.
    has_xla = case.stack and case.op != "lstsq" and not case.dtype.startswith("c")
    for name, jit in [("tf.function", False), *[("TF XLA", True)] * bool(has_xla)]:
        function = tf.function(graph, jit_compile=jit, autograph=False)
        yield name, functools.partial(function.get_concrete_function(*tensors), *tensors)


def _jax(case, operands):
    import jax

    jax.config.update("jax_enable_x64", True)
    function = getattr(jax.numpy.linalg, case.op)
    function = functools.partial(function, **case.numpy_keywords)
    function = jax.jit(jax.vmap(function) if case.op == "lstsq" and case.stack else function)
    arrays = [jax.numpy.asarray(operand) for operand in operands]
    yield "JAX", lambda: jax.block_until_ready(function(*arrays))


def peers_of(case, operands):
    families = [_numpy, _scipy, _torch, _tensorflow, _jax]
    return {name: call for family in families for name, call in family(case, operands)}
