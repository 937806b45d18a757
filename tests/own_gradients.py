"""Each framework's own functions under SciPy's signatures, and its way to take a gradient."""

import functools
from types import SimpleNamespace

import numpy as np
from hard_gradients import adjoint


def torch_own():
    import torch

    linalg = torch.linalg
    return SimpleNamespace(
        **{x: getattr(linalg, x) for x in ("matmul", "solve", "inv", "det", "slogdet", "eigh")},
        **{x: getattr(linalg, x) for x in ("eigvalsh", "svd", "svdvals", "pinv", "lu_factor")},
        lu=linalg.lu,
        solve_triangular=lambda a, b, lower: linalg.solve_triangular(a, b, upper=False),
        cholesky=lambda a, lower: linalg.cholesky(a),
        cho_factor=lambda a, lower: [linalg.cholesky(a)],
        cho_solve=lambda pair, b: torch.cholesky_solve(b, pair[0].tril()),
        lu_solve=lambda pair, b: linalg.lu_solve(
            pair[0], torch.tensor(pair[1] + 1).expand(b.shape[:-1]).contiguous(), b
        ),
        qr=lambda a, mode: linalg.qr(a),
        lstsq=lambda a, b, cond: linalg.lstsq(a, b, cond, driver="gelsd"),
    )


def jax_own():
    import jax
    import jax.numpy as jnp
    import jax.scipy.linalg as linalg

    return SimpleNamespace(
        **{x: getattr(jnp.linalg, x) for x in ("matmul", "solve", "inv", "det", "slogdet", "eigh")},
        **{x: getattr(jnp.linalg, x) for x in ("eigvalsh", "svd", "svdvals", "pinv")},
        **{x: getattr(linalg, x) for x in ("solve_triangular", "cholesky", "cho_factor", "qr")},
        cho_solve=linalg.cho_solve,
        lu_factor=linalg.lu_factor,
        lu=jax.vmap(linalg.lu),
        lu_solve=lambda pair, b: jax.vmap(lambda a, b: linalg.lu_solve((a, pair[1]), b))(
            pair[0], b
        ),
        lstsq=lambda a, b, cond: jax.vmap(functools.partial(jnp.linalg.lstsq, rcond=cond))(a, b),
    )


def tensorflow_own():
    """It has no gradient for LU, nor a `pinv` for complex matrices."""
    import tensorflow as tf

    def svd(a, full_matrices):
        values, u, v = tf.linalg.svd(a)
        return u, values, adjoint(v)

    linalg = tf.linalg
    return SimpleNamespace(
        **{x: getattr(linalg, x) for x in ("matmul", "solve", "inv", "det", "slogdet", "eigh")},
        eigvalsh=linalg.eigvalsh,
        solve_triangular=linalg.triangular_solve,
        cholesky=lambda a, lower: linalg.cholesky(a),
        cho_factor=lambda a, lower: [linalg.cholesky(a)],
        cho_solve=lambda pair, b: linalg.cholesky_solve(pair[0], b),
        qr=lambda a, mode: linalg.qr(a),
        svd=svd,
        svdvals=lambda a: linalg.svd(a, compute_uv=False),
        pinv=lambda a, rtol: linalg.pinv(a, rtol),
        lstsq=lambda a, b, cond: [linalg.pinv(a, cond) @ b],
    )


# Each makes a function of NumPy arrays: a, b, weights and direction. It gives two gradients.


def torch_gradients(function):
    import torch

    def gradients(*arrays):
        a, b, weights, direction = map(torch.tensor, arrays)
        value = function(a.requires_grad_(), b.requires_grad_(), weights)
        loss = (value * direction.conj()).real.sum()
        found = torch.autograd.grad(loss, [a, b], materialize_grads=True)
        return [x.resolve_conj().numpy() for x in found]

    return gradients


def jax_gradients(function):
    import jax

    def loss(a, b, weights, direction):
        return (function(a, b, weights) * direction.conj()).real.sum()

    compiled = jax.jit(jax.grad(loss, (0, 1)))
    return lambda *arrays: [np.conj(x) for x in compiled(*arrays)]


def tensorflow_gradients(function):
    import tensorflow as tf

    def gradients(a, b, weights, direction):
        with tf.GradientTape() as tape:
            tape.watch(operands := [tf.constant(a), tf.constant(b)])
            value = function(*operands, tf.constant(weights))
            turned = direction.conj() if value.dtype.is_complex else direction.real
            loss = tf.reduce_sum(tf.math.real(value * turned.astype(value.dtype.name)))
        return [x.numpy() for x in tape.gradient(loss, operands, unconnected_gradients="zero")]

    return gradients


FRAMEWORKS = {
    "torch": (torch_own, torch_gradients),
    "jax": (jax_own, jax_gradients),
    "tensorflow": (tensorflow_own, tensorflow_gradients),
}
