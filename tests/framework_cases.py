"""Each call of a framework's that is routed, with operands for it and the op that should serve."""

import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import linwise


class Case(NamedTuple):
    op: str
    operands: str  # A letter for each; see `operands_for`.
    call: Callable
    has_signs: bool = False


def routable(package):
    return pytest.importorskip(package, "2.10" if package == "torch" else None)


def operands_for(letters, stack, n, dtype, seed=0):
    random = np.random.default_rng(seed)

    def noise(*shape):
        parts = random.standard_normal((2, *shape))
        return parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]

    def square():
        """Well conditioned, though elimination must exchange its rows."""
        return np.linalg.qr(noise(*stack, n, n))[0] * np.linspace(1, 3, n)

    def positive():
        a = square()
        return a @ a.mT.conj()

    makers = {
        "a": square,
        "g": lambda: noise(*stack, n, n),
        "p": positive,
        "d": lambda: noise(*stack, n, n) / n + 2 * np.eye(n),
        "s": lambda: noise(n, n) / n + 2 * np.eye(n),  # Shared by the stack.
        "b": lambda: noise(*stack, n, 2),
        "r": lambda: noise(*stack, 2, n),
        "v": lambda: noise(*stack, n),
        "t": lambda: noise(*stack, 2 * n + 2, n),
        "w": lambda: noise(*stack, n, n + 1),
    }
    return [makers[letter]().astype(dtype) for letter in letters]


def _torch_cases(torch):
    linalg, p = torch.linalg, functools.partial
    substitute = linalg.solve_triangular

    def lu_solve(a, b, **flags):
        return linalg.lu_solve(*linalg.lu_factor(a), b, **flags)

    def into(a, b):
        return torch.bmm(a, b, out=torch.empty_like(b, memory_format=torch.contiguous_format))

    def flat(x):
        return x.reshape(-1, *x.shape[-2:])

    return {
        "product": Case("matmul", "gb", lambda a, b: flat(a) @ flat(b)),
        "product of transposes": Case("matmul", "gr", lambda a, b: flat(a).mT @ flat(b).mT),
        "product into": Case("matmul", "gb", lambda a, b: into(flat(a), flat(b))),
        "cholesky": Case("cholesky", "p", linalg.cholesky),
        "cholesky upper": Case("cholesky", "p", p(linalg.cholesky_ex, upper=True)),
        "cholesky_solve": Case("cho_solve", "bd", torch.cholesky_solve),
        "cholesky_solve upper": Case("cho_solve", "bd", p(torch.cholesky_solve, upper=True)),
        "triangle": Case("solve_triangular", "db", p(substitute, upper=False)),
        "triangle shared": Case("solve_triangular", "sb", p(substitute, upper=True)),
        "triangle right": Case("solve_triangular", "dr", p(substitute, upper=True, left=False)),
        "triangle unit": Case(
            "solve_triangular",
            "db",
            lambda a, b: substitute(a.mT, b, upper=True, unitriangular=True),
        ),
        "lu_factor": Case("lu_factor", "a", linalg.lu_factor_ex),
        "lu_factor tall": Case("lu_factor", "t", linalg.lu_factor),
        "lu": Case("lu", "w", linalg.lu),
        "lu_solve": Case("lu_solve", "ab", lu_solve),
        "lu_solve adjoint": Case("lu_solve", "ab", p(lu_solve, adjoint=True)),
        "lu_solve right": Case("lu_solve", "ar", p(lu_solve, left=False)),
        "lu_solve right adjoint": Case("lu_solve", "ar", p(lu_solve, left=False, adjoint=True)),
        "solve": Case("solve", "ab", torch.ops.aten._linalg_solve_ex),
        "solve transposed": Case("solve", "ab", lambda a, b: linalg.solve(a.mT, b)),
        "solve vector": Case("solve", "av", linalg.solve),
        "solve shared": Case("solve", "sg", linalg.solve),
        "solve right": Case("solve", "ar", p(linalg.solve, left=False)),
        "inv": Case("inv", "a", linalg.inv),
        "inv sliced": Case(
            "inv",
            "w",
            lambda a: linalg.inv_ex(a[..., :-1] + 9 * a.shape[-1] ** 0.5 * torch.eye(a.shape[-2])),
        ),
        "det": Case("det", "a", torch.ops.aten._linalg_det),
        "slogdet": Case("slogdet", "a", lambda a: torch.ops.aten._linalg_slogdet(a.mT)),
        "qr": Case("qr", "t", linalg.qr),
        "qr complete": Case("qr", "t", p(linalg.qr, mode="complete")),
        "qr triangle": Case("qr", "w", p(linalg.qr, mode="r")),
        "eigvalsh": Case("eigvalsh", "p", p(linalg.eigvalsh, UPLO="U")),
        "eigh": Case("eigh", "p", linalg.eigh, has_signs=True),
        "eigh upper": Case("eigh", "p", p(linalg.eigh, UPLO="U"), has_signs=True),
        "svdvals": Case("svdvals", "t", linalg.svdvals),
        "svd": Case("svd", "g", linalg.svd, has_signs=True),
        "lstsq": Case("lstsq", "tt", linalg.lstsq),
        "lstsq vector": Case("lstsq", "tt", lambda a, b: linalg.lstsq(a, b[..., 0], 1e-5)),
        "lstsq wide": Case("lstsq", "wb", p(linalg.lstsq, driver="gelsy")),
        "matrix_exp": Case("expm", "d", linalg.matrix_exp),
    }


def _tensorflow_cases(tf):
    linalg, p = tf.linalg, functools.partial
    substitute = linalg.triangular_solve
    return {
        "product": Case("matmul", "gb", tf.matmul),
        "product shared": Case("matmul", "sb", tf.matmul),
        "product of adjoints": Case("matmul", "gr", p(tf.matmul, adjoint_a=True, adjoint_b=True)),
        "product of transposes": Case("matmul", "gb", p(tf.matmul, transpose_a=True)),
        "cholesky": Case("cholesky", "p", linalg.cholesky),
        "cholesky_solve": Case("solve_triangular", "db", linalg.cholesky_solve),
        "triangle": Case("solve_triangular", "db", p(substitute, lower=False)),
        "triangle adjoint": Case("solve_triangular", "sb", p(substitute, adjoint=True)),
        "solve": Case("solve", "ab", linalg.solve),
        "solve adjoint": Case("solve", "ab", p(linalg.solve, adjoint=True)),
        "inv": Case("inv", "a", linalg.inv),
        "inv adjoint": Case("inv", "a", p(linalg.inv, adjoint=True)),
        "det": Case("det", "a", linalg.det),
        "slogdet": Case("slogdet", "a", linalg.slogdet),
        "lu": Case("lu_factor", "a", linalg.lu),
        "lu int64": Case("lu_factor", "a", p(linalg.lu, output_idx_type=tf.int64)),
        "qr": Case("qr", "t", linalg.qr),
        "qr full": Case("qr", "w", p(linalg.qr, full_matrices=True)),
        "eigvalsh": Case("eigvalsh", "p", linalg.eigvalsh),
        "svdvals": Case("svdvals", "t", p(linalg.svd, compute_uv=False)),
    }


def _jax_cases(jax):
    jnp, lax, p = jax.numpy, jax.lax.linalg, functools.partial

    def triangle(letters, **flags):
        return Case("solve_triangular", letters, p(lax.triangular_solve, **flags))

    def products(a, b):
        a, b = (x.reshape(-1, *x.shape[-2:]) for x in (a, b))
        return (
            a @ b,
            jnp.einsum("sji,sjk->ski", a, b),
            jnp.einsum("jsi,sjk->sik", a.swapaxes(0, 1), b),
        )

    return {
        "products": Case("matmul", "gg", products),
        "cholesky": Case("cholesky", "p", jnp.linalg.cholesky),
        "triangle": triangle("db", left_side=True, lower=True),
        "triangle adjoint": triangle("db", left_side=True, transpose_a=True, conjugate_a=True),
        "triangle right": triangle("dr", transpose_a=True, unit_diagonal=True),
        "triangle right adjoint": triangle("dr", lower=True, transpose_a=True, conjugate_a=True),
        "lu": Case("lu_factor", "t", lax.lu),
        "solve": Case("lu_factor", "ab", jnp.linalg.solve),
        "qr": Case("qr", "t", jnp.linalg.qr),
        "eigh": Case("eigh", "p", jnp.linalg.eigh, has_signs=True),
        "svdvals": Case("svdvals", "w", jnp.linalg.svdvals),
        "svd": Case("svd", "t", jnp.linalg.svd, has_signs=True),
        "svd by gesvd": Case(
            "svd",
            "w",
            p(lax.svd, full_matrices=False, algorithm=lax.SvdAlgorithm.QR),
            has_signs=True,
        ),
        "eigvals": Case("eigvals", "g", jnp.linalg.eigvals, has_signs=True),
    }


class Framework:
    """Runs a call on NumPy's arrays, and gives a list of them."""

    def __init__(self, package):
        self.package, self.module = package, importlib.import_module(package)
        self.mark = {"tensorflow": "tf"}.get(package, package)
        makers = {"torch": _torch_cases, "tensorflow": _tensorflow_cases, "jax": _jax_cases}
        self.cases = makers[package](self.module)

    def tensor(self, array):
        module = self.module
        return {"torch": lambda: module.tensor, "tensorflow": lambda: module.constant}.get(
            self.package, lambda: module.numpy.asarray
        )()(array)

    def run(self, call, arrays):
        call = self.module.jit(call) if self.package == "jax" else call
        result = call(*map(self.tensor, arrays))
        parts = result if isinstance(result, tuple | list) else [result]
        return [x.numpy(force=True) if self.package == "torch" else np.asarray(x) for x in parts]


def calls_served(op, planner=None):
    """By our kernels. A call that went to the original after all does not count."""
    stats = (planner or linwise.planner).stats()
    return sum(
        x["calls"] for key, x in stats.items() if key.startswith(f"{op}(") and x["backend"] == "cpp"
    )
