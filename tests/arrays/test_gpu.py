"""A tensor on a GPU stays there. These run only with --gpu."""

import numpy as np
import pytest
from derivative_cases import USUAL
from numpy.testing import assert_allclose

from linwise import Planner

pytestmark = pytest.mark.gpu


@pytest.fixture
def planner():
    return Planner(wisdom=":memory:", effort="estimate", backends=["cpp"])


def on_the_cpu(planner, case, dtype):
    """The results by our kernels, and the gradients of the sum of their squares."""
    torch = pytest.importorskip("torch")
    return in_torch(torch, planner, case, dtype, "cpu")


def in_torch(torch, planner, case, dtype, device):
    leaves = [torch.tensor(x, device=device, requires_grad=True) for x in case.operands(dtype)]
    results = case.function(planner, torch.adjoint, *leaves)
    results = results if isinstance(results, tuple) else (results,)
    loss = sum((x / 9).sin().real.sum() for x in results)
    everything = [*results, *torch.autograd.grad(loss, leaves)]
    assert {x.device.type for x in everything} == {device}
    return [x.numpy(force=True) for x in everything]


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("name", USUAL)
def test_pytorch(planner, name, dtype):
    found = in_torch(pytest.importorskip("torch"), planner, USUAL[name], dtype, "cuda")
    assert planner.stats() == {}
    for ours, expected in zip(found, on_the_cpu(planner, USUAL[name], dtype), strict=True):
        assert_allclose(ours, expected, atol=1e-9)


def test_pytorch_without_gradients_and_compiled(planner):
    torch = pytest.importorskip("torch")
    a = 4 * torch.eye(3, device="cuda").repeat(9000, 1, 1)
    function = lambda a: planner.solve(a, a) + planner.cholesky(a)
    for run in (function, torch.vmap(function), torch.compile(function, fullgraph=True)):
        torch.testing.assert_close(run(a), a * 0.75)
    assert planner.solve(a, np.ones(3, "f")).is_cuda and planner.stats() == {}
    with pytest.raises(np.linalg.LinAlgError):
        planner.cholesky(-a)


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("name", USUAL)
def test_jax(jax, planner, name, dtype):
    case, gpu = USUAL[name], jax.devices("gpu")[0]

    def loss(*arrays):
        results = jax.tree.leaves(case.function(planner, lambda a: a.mT.conj(), *arrays))
        return sum(jax.numpy.sin(x / 9).real.sum() for x in results), results

    arrays = jax.device_put(case.operands(dtype), gpu)
    gradients, results = jax.jit(jax.grad(loss, range(len(arrays)), has_aux=True))(*arrays)
    found = [*results, *(x.conj() for x in gradients)]
    assert all(x.devices() == {gpu} for x in (*found, *loss(*arrays)[1])) and planner.stats() == {}
    for ours, expected in zip(found, on_the_cpu(planner, case, dtype), strict=True):
        assert_allclose(ours, expected, atol=1e-9)


def test_a_jax_array_on_the_cpu_stays_there_too(jax, planner):
    cpu = jax.devices("cpu")[0]
    a = jax.device_put(4 * np.eye(3), cpu)
    assert planner.inv(a).devices() == (planner.inv(a) + 1).devices() == {cpu}
    assert list(planner.stats()) == ["inv(f64[3,3].jax)"]
    assert jax.jit(planner.inv)(a).devices() == {cpu}


def test_tensorflow():
    tf = pytest.importorskip("tensorflow")
    planner = Planner(wisdom=":memory:", graph_kernels=True)
    with tf.device("GPU"):
        a = 4 * tf.eye(3, batch_shape=[9000])
    for function in (planner.cholesky, tf.function(planner.cholesky)):
        factor = function(a)
        assert "GPU" in factor.device
        assert_allclose(factor, a / 2)
    assert planner.stats() == {}


@pytest.mark.parametrize("op", ["pinv", "lstsq"])
def test_jax_multiplies_in_full_precision(jax, planner, op):
    a, b = (np.random.default_rng(0).normal(size=(256, n)) for n in (64, 32))

    def loss(a, b):
        x = planner.pinv(a) if op == "pinv" else planner.lstsq(a, b)[0]
        return (x * x).sum(), x

    found, expected = (
        jax.grad(loss, has_aux=True)(*jax.device_put([a.astype(t), b.astype(t)], jax.devices(d)[0]))
        for t, d in (("f", "gpu"), ("d", "cpu"))
    )
    for ours, exact in zip(found, expected, strict=True):
        assert_allclose(ours, exact, atol=3e-5 * np.abs(exact).max())


@pytest.mark.parametrize("pivot", [-1, 3, 10**6])
def test_a_pivot_that_is_no_row_gives_no_answer(planner, pivot):
    torch = pytest.importorskip("torch")
    lu, b = torch.eye(3, device="cuda"), torch.ones(3, device="cuda")
    pivots = torch.tensor([pivot, 1, 2], dtype=torch.int32, device="cuda")
    try:
        assert planner.lu_solve((lu, pivots), b).isnan().all()
    except ValueError as error:
        assert "piv" in str(error)
    assert b.sum().item() == 3  # CUDA has survived.


def test_a_variant_is_timed_until_the_gpu_has_finished():
    torch = pytest.importorskip("torch")
    planner, served = Planner(wisdom=":memory:", effort="patient"), []

    @planner.tunable
    def double(a):
        torch.cuda._sleep(40_000_000)  # One launch, which returns at once.
        served.append("slow")
        return 2 * a

    @double.variant
    def many_launches(a):
        served.append("quick")
        return sum([a / 16] * 32)

    double(torch.ones(64, device="cuda"))
    served.clear()
    double(torch.ones(64, device="cuda"))
    assert served == ["quick"] and torch.cuda.get_device_name() in next(iter(planner.stats()))
