"""Each task's one derivative, under each framework's own checker, with our kernels serving."""

import numpy as np
import pytest
from derivative_cases import EVERY, USUAL
from numpy.testing import assert_allclose
from tensor_checks import WITH_PULLBACKS

from linwise import Planner

FULL = pytest.mark.full


@pytest.fixture
def planner():
    return Planner(wisdom=":memory:", effort="estimate", backends=["cpp"])


def served(planner, op, mark):
    return [key for key in planner.stats() if key.startswith(f"{op}(") and mark in key]


def dtypes(name):
    return "d" if EVERY[name].is_real_only else "dD"


def cases(quick, others=EVERY):
    """Compiling is slow, so most of the cross is left to the full run."""
    return [
        pytest.param(name, dtype, marks=() if quick(name, dtype) else FULL)
        for name in others
        for dtype in dtypes(name)
    ]


def test_every_op_has_a_case():
    assert {case.op for case in USUAL.values()} == set(WITH_PULLBACKS)


@pytest.mark.parametrize(("name", "dtype"), cases(lambda *_: True))
def test_pytorch_to_second_order(planner, name, dtype):
    torch, case = pytest.importorskip("torch"), EVERY[name]
    leaves = [torch.tensor(x, requires_grad=True) for x in case.operands(dtype)]

    def function(*tensors):
        return case.function(planner, torch.adjoint, *tensors)

    assert torch.autograd.gradcheck(function, leaves, fast_mode=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, leaves, fast_mode=True)
    assert served(planner, case.op, ".torch")


def tensorflow_loss(tf, planner, case, order):
    def total(tensors):
        return tf.add_n([tf.reduce_sum(tf.math.real(tf.sin(x / 9))) for x in tensors])

    def first(*tensors):
        return total(tf.nest.flatten(case.function(planner, tf.linalg.adjoint, *tensors)))

    def second(*tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            loss = first(*tensors)
        return total(tape.gradient(loss, tensors))

    return first if order == 1 else second


def check_in_tensorflow(tf, function, operands):
    for found, numeric in zip(*tf.test.compute_gradient(function, operands, 1e-5), strict=True):
        assert_allclose(found, numeric, rtol=1e-5, atol=1e-7)  # The differences have an error.
        assert np.abs(numeric).max() > 1e-5


@pytest.mark.parametrize(
    ("name", "dtype"), cases(lambda name, dtype: name in USUAL and dtype == "D")
)
def test_tensorflow_under_a_tape_to_second_order(planner, name, dtype):
    tf, case = pytest.importorskip("tensorflow"), EVERY[name]
    for order in (1, 2):
        check_in_tensorflow(tf, tensorflow_loss(tf, planner, case, order), case.operands(dtype))
    assert served(planner, case.op, ".tf")


# TensorFlow's own op, which stands behind the kernel, factors only square matrices.
IN_GRAPHS = [name for name in EVERY if name not in ("lu_factor, tall", "lu_factor, wide")]


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    ("name", "dtype"), cases(lambda *case: case in [("solve", "D"), ("cholesky", "d")], IN_GRAPHS)
)
def test_tensorflow_in_a_graph(name, dtype, order):
    tf, case = pytest.importorskip("tensorflow"), EVERY[name]
    planner = Planner(wisdom=":memory:", effort="estimate", backends=["cpp"], graph_kernels=True)
    function = tf.function(tensorflow_loss(tf, planner, case, order), autograph=False)
    check_in_tensorflow(tf, function, case.operands(dtype))


def check_in_jax(jax, planner, name, dtype, **options):
    from jax.test_util import check_grads

    def function(*arrays):
        return EVERY[name].function(planner, lambda a: a.mT.conj(), *arrays)

    check_grads(jax.jit(function), EVERY[name].operands(dtype), eps=1e-5, **options)
    assert served(planner, EVERY[name].op, ".jax")


@pytest.mark.parametrize(
    ("name", "dtype"), cases(lambda name, dtype: name in USUAL and dtype == "D")
)
def test_jax_in_reverse(jax, planner, name, dtype):
    """JAX reaches its reverse mode by way of the forward one, so this tests both."""
    check_in_jax(jax, planner, name, dtype, order=1, modes=["rev"])


@pytest.mark.parametrize(("name", "dtype"), cases(lambda *case: case == ("cholesky", "d"), USUAL))
def test_jax_in_both_modes_to_second_order(jax, planner, name, dtype):
    check_in_jax(jax, planner, name, dtype, order=2)


def gradient_of(function, *arrays):
    torch = pytest.importorskip("torch")
    leaves = [torch.tensor(x, requires_grad=True) for x in arrays]
    return [x.numpy() for x in torch.autograd.grad(function(*leaves).sum(), leaves)]


@pytest.mark.parametrize(
    ("matrix", "cofactors"),
    [
        ([[1.0, 2], [2, 4]], [[4, -2], [-2, 1]]),
        (np.arange(1.0, 10).reshape(3, 3), [[-3, 6, -3], [6, -12, 6], [-3, 6, -3]]),
        (np.zeros((3, 3)), np.zeros((3, 3))),
        ([[0.0]], [[1]]),
    ],
)
def test_a_singular_matrix_has_a_determinants_gradient(planner, matrix, cofactors):
    assert_allclose(gradient_of(planner.det, np.array(matrix))[0], cofactors, atol=1e-13)


def test_a_determinants_gradient_at_uneven_scales(planner):
    assert_allclose(
        gradient_of(planner.det, np.diag([1e10, 1, 0]))[0], np.diag([0, 0, 1e10]), atol=1e-5
    )
    found = gradient_of(planner.det, np.diag([1e-200, 1e-200, 1e100]))[0]
    assert_allclose(found, np.diag([1e-100, 1e-100, 0]))


@pytest.mark.parametrize("op", ["slogdet", "lu_factor", "qr", "eigh", "svd"])
def test_a_bad_matrix_adds_nothing_where_the_loss_leaves_it_out(planner, op):
    good = np.array([[3.0, 1], [1, 2]])
    bad = np.full((2, 2), np.inf if op in ("eigh", "svd") else 0)

    def loss(a):
        parts = getattr(planner, op)(a, errors="nan")
        return sum(x[0].sin().sum() for x in parts if x.is_floating_point())

    (found,), (expected,) = (gradient_of(loss, np.stack(x)) for x in ([good, bad], [good]))
    assert_allclose(found, [expected[0], 0 * good])


def test_at_repeated_values_a_gradient_is_right_or_nan(planner):
    for vectors in (lambda a: planner.eigh(a)[1], lambda a: planner.svd(a)[0]):
        assert not np.isfinite(gradient_of(vectors, np.eye(3))[0]).all()
    assert_allclose(gradient_of(lambda a: planner.eigh(a)[0], np.eye(3))[0], np.eye(3))
    assert_allclose(gradient_of(planner.pinv, np.eye(3))[0], -np.ones((3, 3)))


def test_the_triangle_that_is_not_read_may_hold_anything(planner):
    a = np.array([[2, np.nan], [1, 4]])
    found, _ = gradient_of(
        lambda a, b: planner.solve_triangular(a, b, lower=True, check_finite=False), a, np.ones(2)
    )
    assert_allclose(found, [[-3 / 16, 0], [-1 / 8, -1 / 32]])


def test_a_long_stack_is_pulled_back_in_pieces(planner):
    torch = pytest.importorskip("torch")
    a = np.random.default_rng(0).random((9001, 6, 6))
    a = a @ a.mT + np.eye(6)
    ours = gradient_of(lambda a: planner.cholesky(a, lower=True).sin(), a)
    assert_allclose(ours, gradient_of(lambda a: torch.linalg.cholesky(a).sin(), a), atol=1e-12)
    assert served(planner, "matmul", "[4501,6,6]")
