"""Tensors come back as tensors, with the framework's own gradients."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

from linwise import NoBackendError, Planner, UsageError
from linwise.ops import OPS
from linwise.problem import map_leaves

tf = pytest.importorskip("tensorflow")
torch = pytest.importorskip("torch")

RANDOM = np.random.default_rng(0)
A, B = oracle.conditioned(RANDOM, (2,), 4, "d", hermitian=True), RANDOM.random((2, 4, 3))
KINDS = {
    "tf": (tf.constant, tf.Tensor),
    "variable": (tf.Variable, tf.Tensor),
    "torch": (torch.tensor, torch.Tensor),
    "torch with gradients": (
        lambda x: torch.tensor(x, requires_grad=x.dtype.kind != "i"),
        torch.Tensor,
    ),
}


@pytest.fixture
def planner():
    return Planner(effort="estimate")


def to_numpy(x):
    return x.numpy(force=True) if torch.is_tensor(x) else np.asarray(x)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", OPS)
def test_each_op_returns_the_kind_it_was_given(planner, name, kind):
    make, expected_type = KINDS[kind]
    shapes = [((), 4, (4,), np.float32), ((3,), 3, (3, 3), np.complex128)]
    for flags in [flags for flags in oracle.FLAGS[name] if not flags.get("extra_rows")]:
        for shape in shapes:
            args, kwargs, judge = oracle.example(name, flags, RANDOM, *shape)
            tensors = map_leaves(lambda x: make(x) if hasattr(x, "shape") else x, args)
            result = getattr(planner, name)(*tensors, **kwargs)
            assert isinstance(result[0] if isinstance(result, tuple) else result, expected_type)
            if name == "eigh" and not flags["eigvals_only"]:
                assert_allclose(to_numpy(result[1]), planner.eigh(*args, **kwargs)[1], atol=1e-4)
            else:
                assert judge(tf.nest.map_structure(to_numpy, result)) < 30


def losses(linalg, own):
    """For each op, a function of a and b through the planner and through the framework."""
    pivots = np.array([[2, 1, 3, 3]] * 2, np.int32)
    return {
        "solve_triangular": lambda a, b: linalg.solve_triangular(a, b, lower=True),
        "matmul": linalg.matmul,
        "cholesky": lambda a, b: linalg.cholesky(a, lower=True),
        "cho_factor": lambda a, b: linalg.cho_factor(a, lower=True)[0],
        "cho_solve": lambda a, b: linalg.cho_solve((own["cholesky"](a, b), True), b),
        "lu_factor": lambda a, b: linalg.lu_factor(a)[0],
        "lu_solve": lambda a, b: linalg.lu_solve((a, pivots), b),
        "solve": linalg.solve,
        "inv": lambda a, b: linalg.inv(a),
        "det": lambda a, b: linalg.det(a),
        "slogdet": lambda a, b: linalg.slogdet(a)[1],
        "eigh": lambda a, b: linalg.eigh(a)[1] ** 4 * linalg.eigh(a)[0][..., None],
    }


TF_OWN = {
    "solve_triangular": tf.linalg.triangular_solve,
    "matmul": tf.matmul,
    "cholesky": lambda a, b: tf.linalg.cholesky(a),
    "cho_factor": lambda a, b: tf.linalg.cholesky(a),
    "cho_solve": lambda a, b: tf.linalg.cholesky_solve(tf.linalg.cholesky(a), b),
    "lu_solve": lambda a, b: tf.linalg.lu_solve(a, [[2, 1, 3, 0]] * 2, b),
    "solve": tf.linalg.solve,
    "inv": lambda a, b: tf.linalg.inv(a),
    "det": lambda a, b: tf.linalg.det(a),
    "slogdet": lambda a, b: tf.linalg.slogdet(a)[1],
    "eigh": lambda a, b: tf.linalg.eigh(a)[1] ** 4 * tf.linalg.eigh(a)[0][..., None],
}
TORCH_OWN = {
    "solve_triangular": lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
    "matmul": torch.matmul,
    "cholesky": lambda a, b: torch.linalg.cholesky(a),
    "cho_factor": lambda a, b: torch.linalg.cholesky(a),
    "cho_solve": lambda a, b: torch.cholesky_solve(b, torch.linalg.cholesky(a)),
    "lu_factor": lambda a, b: torch.linalg.lu_factor(a)[0],
    "lu_solve": lambda a, b: torch.linalg.lu_solve(a, torch.tensor([[3, 2, 4, 4]] * 2).int(), b),
    "solve": torch.linalg.solve,
    "inv": lambda a, b: torch.linalg.inv(a),
    "det": lambda a, b: torch.linalg.det(a),
    "slogdet": lambda a, b: torch.linalg.slogdet(a)[1],
    "eigh": lambda a, b: torch.linalg.eigh(a)[1] ** 4 * torch.linalg.eigh(a)[0][..., None],
}


def tf_gradients(function):
    a, b = tf.Variable(A), tf.Variable(B)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sin(function(a, b)))
    return tape.gradient(loss, [a, b], unconnected_gradients="zero")


@pytest.mark.parametrize("mode", ["tf_eager", "tf_function", "tf_xla", "traced"])
@pytest.mark.parametrize("name", TF_OWN)
def test_tensorflow_gradients(name, mode):
    planner = Planner(effort="estimate", backends=None if mode == "traced" else [mode])
    ours = losses(planner, TF_OWN)[name]
    try:
        gradients = tf_gradients(tf.function(ours, autograph=False) if mode == "traced" else ours)
    except NoBackendError:
        assert mode == "tf_xla"
        pytest.skip("XLA declines it")
    assert np.any(gradients[0])
    for got, expected in zip(gradients, tf_gradients(TF_OWN[name]), strict=True):
        assert_allclose(got, expected, rtol=1e-8, atol=1e-10)


def test_lu_factor_fails_under_a_tape_as_tensorflows_own_does(planner):
    for function in (losses(planner, TF_OWN)["lu_factor"], lambda a, b: tf.linalg.lu(a)[0]):
        with pytest.raises(LookupError, match="Lu"):
            tf_gradients(function)


@pytest.mark.parametrize("name", OPS)
def test_torch_gradients(planner, name):
    def gradients(function):
        inputs = [torch.tensor(x, requires_grad=True) for x in (A, B)]
        return torch.autograd.grad(function(*inputs).sin().sum(), inputs, materialize_grads=True)

    ours = gradients(losses(planner, TORCH_OWN)[name])
    torch.testing.assert_close(ours, gradients(TORCH_OWN[name]))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_torch_transforms_and_other_devices_stay_in_torch(planner):
    a, forward = torch.tensor(A), torch.autograd.forward_ad
    inverse = torch.linalg.inv(a)
    with forward.dual_level():
        tangent = forward.unpack_dual(planner.inv(forward.make_dual(a, a))).tangent
    torch.testing.assert_close(tangent, -inverse)
    torch.testing.assert_close(torch.vmap(planner.inv)(a), inverse)
    torch.testing.assert_close(torch.jit.trace(lambda x: planner.inv(x), 2 * a)(a), inverse)
    assert planner.solve(a.to("meta"), B).device.type == "meta"


def test_the_kind_is_part_of_the_problem_and_numpy_follows_it():
    planner = Planner()
    assert isinstance(planner.solve(A, torch.tensor(B)), torch.Tensor)
    assert isinstance(planner.solve(tf.constant(A), B.tolist()), tf.Tensor)
    keys = [f"solve(f64[2,4,4].{kind}, f64[2,4,3].{kind})" for kind in ("torch", "tf")]
    assert list(planner.stats()) == keys
    plan = planner.plan(keys[1])
    assert set(plan.timings) == {"tf_eager.tensors", "tf_function.tensors"}
    assert_allclose(A @ plan(tf.constant(A), B), B)
    assert_allclose(A @ planner.plan("solve", torch.tensor(A), B)(torch.tensor(A), B).numpy(), B)
    with pytest.raises(UsageError, match="this plan is for"):
        plan(A, B)


def test_what_cannot_be_done_is_refused_clearly(planner):
    for pair in [(tf.constant(A), torch.tensor(B)), (torch.tensor(A), tf.constant(B))] * 2:
        with pytest.raises(UsageError, match="cannot mix"):
            planner.solve(*pair)
    with pytest.raises(UsageError, match="would drop gradients"):
        planner.solve(tf.constant(A), B, assume_a="banded")
    with pytest.raises(NoBackendError, match="would drop TensorFlow's gradients"):
        Planner(backends=["cpp"]).inv(tf.constant(A))


@pytest.mark.parametrize("make", [tf.constant, torch.tensor])
def test_eager_cpu_tensors_get_scipys_errors(planner, make):
    singular = make(np.array([[1.0, 1.0], [0.0, 0.0]]))
    for call in (planner.solve_triangular, planner.solve):
        with pytest.raises(np.linalg.LinAlgError):
            call(singular, np.ones(2))
    with pytest.raises(np.linalg.LinAlgError):
        planner.cholesky(make(-A))
    with pytest.raises(ValueError, match="infs or NaNs"):
        planner.det(make(A * np.inf))


def test_tracing_with_an_unknown_stack_length(planner):
    signature = [tf.TensorSpec([None, 4, 4], tf.float64)]
    traced = tf.function(
        lambda a: planner.solve(a, B[0]), input_signature=signature, autograph=False
    )
    assert_allclose(A @ traced(A), [B[0]] * 2)
