"""JAX's arrays come back as JAX's, eagerly and under its transformations."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from support import python
from tensor_checks import (
    CANCELLING,
    WITH_LOSSES,
    WITH_PULLBACKS,
    A,
    B,
    check_errors_nan,
    check_in_graph,
    check_kind_and_result,
    check_scipys_errors,
    losses,
)

from linwise import NoBackendError, Planner
from linwise.ops import OPS


@pytest.fixture
def planner():
    return Planner(wisdom=":memory:", effort="estimate", backends=["cpp"])


def has_our_call(jax, function, *args):
    return "@linwise" in jax.jit(function).lower(*args).as_text()


@pytest.mark.parametrize("name", OPS)
def test_each_op_returns_an_array(jax, planner, name):
    check_kind_and_result(planner, name, jax.device_put, jax.Array, np.asarray)


@pytest.mark.parametrize("backend", ["cpp", "jax"])
def test_eager_arrays_get_scipys_errors(jax, backend):
    check_scipys_errors(Planner(effort="estimate", backends=[backend]), jax.device_put)


def test_its_own_op_competes_for_its_own_arrays(jax):
    planner = Planner(wisdom=":memory:")
    plan = planner.plan("solve", jax.device_put(A), B)
    assert plan.problem == "solve(f64[2,4,4].jax, f64[2,4,3].jax)" and "jax.tensors" in plan.timings
    assert_allclose(A @ jax.jit(plan)(A, B), B)
    with pytest.raises(NoBackendError, match="only JAX's own arrays"):
        Planner(backends=["jax"]).inv(A)


@pytest.mark.parametrize("name", WITH_PULLBACKS)
def test_under_jit_each_op_is_served_by_a_kernel(jax, planner, name, monkeypatch):
    from linwise.arrays import jax_ffi

    # What the kernel doubts would be zeros.
    monkeypatch.setattr(jax_ffi, "_redone", lambda *given: [0 * x for x in given[3]])

    def run(function, *arrays):
        lowered = jax.jit(function).lower(*arrays)
        assert "@linwise" in lowered.as_text() and "callback" not in lowered.as_text()
        return lowered.compile()(*arrays)

    check_in_graph(planner, name, run)


@pytest.mark.parametrize("name", WITH_LOSSES)
def test_its_own_ops_have_our_conventions_and_gradients(jax, planner, name):
    """They serve on another device, where nothing has been timed, and in what is exported."""
    from linwise.arrays import jax_primitive

    def outcome():
        function = losses(planner, {"cholesky": lambda a, b: a})[name]
        loss = lambda a, b: jax.numpy.sin(function(a, b)).sum()
        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss, (0, 1)))(A, B))

    torch = pytest.importorskip("torch")
    leaves = [torch.tensor(x, requires_grad=True) for x in (A, B)]
    value = losses(planner, {"cholesky": lambda a, b: a})[name](*leaves).sin().sum()
    expected = value.detach(), *torch.autograd.grad(value, leaves, materialize_grads=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax_primitive, "_is_on_one_cpu", lambda tensor: False)
        for found, wanted in zip(outcome(), expected, strict=True):
            assert_allclose(found, wanted, atol=1e-9)


def test_vmap_makes_a_stack(jax, planner):
    def outcomes(solve):
        b, gradient = B[..., 0], jax.grad(lambda a, b: jax.numpy.sin(solve(a, b)).sum())
        yield jax.vmap(solve)(A, b)
        yield jax.vmap(solve, (None, 1))(A[0], b.T)
        yield jax.vmap(jax.vmap(solve, (0, None)), (None, 0))(A, b)
        yield jax.vmap(gradient)(A, b)
        yield jax.jacfwd(gradient)(A[0], b[0])

    def given(solve):
        return lambda a, b: solve(jax.numpy.asarray(a), b)

    ours, theirs = (
        jax.jit(lambda f=f: [*outcomes(given(f))])()
        for f in (planner.solve, jax.numpy.linalg.solve)
    )
    for found, wanted in zip(ours, theirs, strict=True):
        assert_allclose(found, wanted, atol=1e-12)
    assert "solve(f64[2,4,4].jax, f64[2,4,1].jax)" in planner.stats()


def test_doubtful_matrices_go_to_its_own_op(jax, planner):
    a = oracle.conditioned(np.random.default_rng(0), (2, 70), 3, "d")
    a[1, 2:45], a[0, 7] = np.diag([1, 1, 1e-300]), 0
    b = np.ones((70, 3, 1))
    assert has_our_call(jax, planner.solve, a, b)
    ours = jax.jit(planner.solve)(a, b)
    assert_allclose(ours, jax.numpy.linalg.solve(a, b))
    assert not np.isfinite(ours[0, 7]).any()


@pytest.mark.parametrize("name", ["cholesky", "solve", "eigh"])
def test_errors_nan(jax, planner, name):
    check_errors_nan(planner, name, lambda f, *arrays: jax.jit(f)(*arrays), jax.device_put)


def test_a_failed_matrix_adds_nothing_to_a_gradient(jax, planner):
    loss = lambda a, b: jax.numpy.nansum(planner.solve(a, b, errors="nan"))
    of_a, of_b = jax.grad(loss, (0, 1))(A * [[[1]], [[0]]], B[0])
    expected = jax.grad(lambda a, b: jax.numpy.linalg.solve(a, b).sum(), (0, 1))(A[0], B[0])
    assert_allclose(of_a, [expected[0], 0 * A[1]])
    assert_allclose(of_b, expected[1])


def test_without_64_bits_results_have_32(jax, planner):
    with jax.enable_x64(False):
        a = jax.device_put(CANCELLING)
        for transform in (lambda f: f, jax.jit):
            sign, logarithm = transform(planner.slogdet)(a)
            assert sign == -1 and abs(logarithm) < 1e-6
            det, (*_, rank, _) = transform(lambda a: (planner.det(a), planner.lstsq(a, B[0, 0])))(
                A[0, :3, :3].astype("f") + jax.numpy.zeros(())
            )
            assert (det.dtype, rank.dtype, rank) == (np.float32, np.int32, 3)
        assert_allclose(jax.grad(planner.det)(jax.numpy.eye(2)), np.eye(2))


def test_strict_promotion_lists_of_tracers_and_out(jax, planner):
    loss = lambda a: planner.eigh(a)[1].sum() + planner.solve(a, [a[0, 0], 1.0, 2.0, 3.0]).sum()
    expected = jax.grad(loss)(A[0])
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert_allclose(jax.jit(jax.vmap(jax.grad(lambda a: loss(a))))(A)[0], expected)
    out = np.empty_like(A)
    assert planner.matmul(jax.device_put(A), A, out) is out


def test_products_that_xla_can_fuse_and_exports_are_left_to_it(jax, planner):
    default, stack = Planner(wisdom=":memory:", effort="estimate"), np.ones((5000, 4, 4))
    assert has_our_call(jax, default.matmul, stack, stack)
    assert not has_our_call(jax, default.matmul, stack[0], stack[0])
    exported = jax.export.export(jax.jit(planner.inv))(A)
    assert "@linwise" not in exported.mlir_module()
    assert_allclose(exported.call(A), np.linalg.inv(A))


def test_wisdom_from_before_its_arrays_were_marked_still_serves(jax):
    Planner(wisdom="w.json").plan("inv", A)
    planner = Planner(wisdom="w.json", wisdom_only=True)
    assert isinstance(planner.inv(jax.device_put(A)), jax.Array)
    assert not has_our_call(jax, planner.cholesky, A)


def test_arrays_stay_on_their_devices(jax):
    script = """
        import jax, numpy as np
        from jax.sharding import NamedSharding, PartitionSpec as P
        jax.config.update("jax_num_cpu_devices", 2)
        from linwise import planner
        a = np.tile(4 * np.eye(3, dtype="f"), (4, 1, 1))
        second = jax.device_put(a, jax.devices()[1])
        for inv in (planner.inv, jax.jit(planner.inv)):
            assert inv(second).devices() == second.devices()
        mesh = jax.sharding.Mesh(jax.devices(), "x")
        spread = jax.device_put(a, NamedSharding(mesh, P("x")))
        mapped = jax.shard_map(planner.cholesky, mesh=mesh, in_specs=P("x"), out_specs=P("x"))
        for cholesky in (planner.cholesky, jax.jit(planner.cholesky), mapped):
            print(float(cholesky(spread).sum()))
    """
    assert python(script).stdout.split() == ["24.0"] * 3
