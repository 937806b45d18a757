"""PyTorch's tensors come back as tensors, with its own gradients and bookkeeping."""

import contextlib
import functools

import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose
from support import FALLIBLE, installed_backends
from tensor_checks import (
    CANCELLING,
    WITH_LOSSES,
    A,
    B,
    check_errors_nan,
    check_kind_and_result,
    check_scipys_errors,
    losses,
    polar,
)

from linwise import Planner, UsageError
from linwise.ops import OPS
from linwise.tasks.base import Task
from linwise.tasks.solve import Inv

torch = pytest.importorskip("torch")


@pytest.fixture
def planner():
    return Planner(effort="estimate")


@pytest.fixture
def named():
    """Naming a backend sends even small tensors with gradients to it."""
    return Planner(effort="estimate", backends=["cpp"])


@pytest.mark.parametrize("with_gradients", [False, True])
@pytest.mark.parametrize("name", OPS)
def test_each_op_returns_a_tensor(planner, name, with_gradients):
    def make(x):
        return torch.tensor(x, requires_grad=with_gradients and x.dtype.kind != "i")

    check_kind_and_result(planner, name, make, torch.Tensor, lambda x: x.numpy(force=True))


TORCH_OWN = {
    "solve_triangular": lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
    "matmul": torch.matmul,
    "cholesky": lambda a, b: torch.linalg.cholesky(a),
    "cho_factor": lambda a, b: torch.linalg.cholesky(a),
    "cho_solve": lambda a, b: torch.cholesky_solve(b, torch.linalg.cholesky(a)),
    "lu_factor": lambda a, b: torch.linalg.lu_factor(a)[0],
    "lu_solve": lambda a, b: torch.linalg.lu_solve(a, torch.tensor([[3, 2, 4, 4]] * 2).int(), b),
    "lu": lambda a, b: torch.matmul(*torch.linalg.lu(a)[:2]) + torch.linalg.lu(a)[2],
    "solve": torch.linalg.solve,
    "inv": lambda a, b: torch.linalg.inv(a),
    "det": lambda a, b: torch.linalg.det(a),
    "slogdet": lambda a, b: torch.linalg.slogdet(a)[1],
    "eigh": lambda a, b: torch.linalg.eigh(a)[1] ** 4 * torch.linalg.eigh(a)[0][..., None],
    "eigvalsh": lambda a, b: torch.linalg.eigvalsh(a),
    "qr": lambda a, b: torch.linalg.qr(a @ b)[0] @ torch.linalg.qr(b)[1],
    "svd": lambda a, b: polar(*torch.linalg.svd(a @ b, False)),
    "svdvals": lambda a, b: torch.linalg.svdvals(a @ b),
    "lstsq": lambda a, b: torch.linalg.lstsq(b, a)[0],
    "pinv": lambda a, b: torch.linalg.pinv(a @ b),
    "eigvals": lambda a, b: abs(torch.linalg.eigvals((a @ b)[:, 1:])),
    "expm": lambda a, b: torch.linalg.matrix_exp((a @ b)[:, 1:]),
    "einsum": lambda a, b: torch.einsum("nij,njk,nil->kl", a, b, b),
}


@pytest.mark.parametrize("backends", [None, ["cpp"]])
@pytest.mark.parametrize("name", WITH_LOSSES)
def test_torch_gradients(name, backends):
    planner = Planner(effort="estimate", backends=backends)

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
    if hasattr(torch.jit, "trace"):  # Until 2.16.
        torch.testing.assert_close(torch.jit.trace(lambda x: planner.inv(x), 2 * a)(a), inverse)
    assert planner.solve(a.to("meta"), B).device.type == "meta"


@pytest.mark.parametrize("name", ["solve", "matmul", "cholesky", "det"])
def test_tracers_follow_their_inputs(planner, name):
    from torch.fx.experimental.proxy_tensor import make_fx

    def ours(a, b):
        return losses(planner, TORCH_OWN)[name](a, b)

    a, b = torch.tensor(A), torch.tensor(B)
    ours(a, b)
    options = [{}, {"pre_dispatch": True}, {"tracing_mode": "symbolic"}]
    traced = [make_fx(ours, **option)(3 * a, b + 1) for option in options]
    for function in (*traced, torch.func.functionalize(ours)):
        torch.testing.assert_close(function(a, b), TORCH_OWN[name](a, b))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jacfwd_over_vmap(planner):
    ours, theirs = (torch.func.jacfwd(torch.vmap(f)) for f in (planner.inv, torch.linalg.inv))
    torch.testing.assert_close(ours(torch.tensor(A)), theirs(torch.tensor(A)))


def test_out_behaves_as_in_torch(planner):
    a = torch.tensor(A[0] + 1j * A[1])
    for out in (torch.zeros_like(a), torch.zeros_like(a).conj(), a.new_zeros(0), a.clone().T):
        assert planner.matmul(a, a, out=out) is out and planner.matmul(a, a, out) is out
        torch.testing.assert_close(out.resolve_conj(), a @ a)
    saved = a.clone()
    loss = (a.clone().requires_grad_() * saved).abs().sum()
    planner.matmul(a, a, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(TypeError, match="cannot cast"):
        planner.matmul(a, a, out=a.real.clone())
    with pytest.raises(ValueError, match="has the shape"):
        planner.matmul(a, a[:, :1], out=saved)
    with pytest.raises(UsageError, match="would drop gradients"):
        planner.matmul(a.clone().requires_grad_(), a, out=saved)


def test_the_kind_is_part_of_the_problem_and_numpy_follows_it():
    planner = Planner()
    with torch.device("cpu"):
        assert isinstance(planner.solve(A, torch.tensor(B)), torch.Tensor)
    assert list(planner.stats()) == ["solve(f64[2,4,4].torch, f64[2,4,3].torch)"]
    assert_allclose(A @ planner.plan("solve", torch.tensor(A), B)(torch.tensor(A), B).numpy(), B)


def test_plain_tensors_get_scipys_errors(planner):
    check_scipys_errors(planner, torch.tensor)


def test_slogdet_with_gradients_runs_in_double(planner):
    sign, logarithm = planner.slogdet(torch.tensor(CANCELLING, requires_grad=True))
    assert sign == -1 and abs(logarithm) < 1e-6 and logarithm.dtype == torch.float32


@pytest.mark.skipif("tf_eager" not in installed_backends(), reason="needs TensorFlow")
def test_the_frameworks_cannot_be_mixed(planner):
    import tensorflow as tf

    for pair in [(tf.constant(A), torch.tensor(B)), (torch.tensor(A), tf.constant(B))] * 2:
        with pytest.raises(UsageError, match="cannot mix"):
            planner.solve(*pair)


@pytest.mark.parametrize("with_gradients", [False, True])
@pytest.mark.parametrize("name", FALLIBLE)
def test_errors_nan(planner, name, with_gradients):
    def make(x):
        return torch.tensor(x, requires_grad=with_gradients and x.dtype.kind != "i")

    is_refused = with_gradients and name == "schur"
    with pytest.raises(UsageError, match="no schur") if is_refused else contextlib.nullcontext():
        check_errors_nan(planner, name, lambda f, *tensors: f(*tensors).numpy(force=True), make)


@pytest.mark.parametrize("backends", [None, ["cpp"]])
def test_a_failed_matrix_adds_nothing_to_a_gradient(backends):
    planner = Planner(effort="estimate", backends=backends)
    a, b = torch.tensor(A * [[[1]], [[0]]], requires_grad=True), torch.tensor(B[0]).requires_grad_()
    ours = torch.autograd.grad(planner.solve(a, b, errors="nan").nansum(), (a, b))
    torch.testing.assert_close(ours, torch.autograd.grad(torch.linalg.solve(a[0], b).sum(), (a, b)))


def test_an_overflow_is_a_failure_with_gradients_too(planner):
    a = torch.tensor([[1, 1], [1, 1e-40]], requires_grad=True).diag_embed()
    assert planner.inv(a, errors="nan").isnan().sum((1, 2)).tolist() == [0, 4]


def test_a_tensor_inside_a_tuple_decides_the_kind(planner):
    for b in ([1.0, 2, 3, 4], (1.0, torch.tensor(2.0, dtype=torch.float64), 3, 4)):
        assert isinstance(planner.solve(A[0], b), torch.Tensor) == (type(b) is tuple)


def test_gradients_of_a_truncated_inverse_and_at_repeated_values(planner):
    a = torch.tensor([[[3.0, 1], [1, 2], [0, 1]], [[2, 0], [0, 2], [0, 0]]]).double()
    a.requires_grad_()
    assert planner.pinv(a, rtol=0.6, return_rank=True)[1].tolist() == [1, 2]
    for function in (lambda x: planner.pinv(x, rtol=0.6), lambda x: planner.lstsq(x, x, 0.6)[0]):
        assert torch.autograd.gradcheck(function, a)
    assert torch.autograd.gradcheck(planner.pinv, a)


def test_empty_matrices_with_gradients(planner):
    a = torch.zeros(0, 3, requires_grad=True)
    assert [x.shape for x in planner.svd(a)] == [(0, 0), (0,), (3, 3)]
    assert planner.pinv(a).shape == (3, 0) and planner.lstsq(a, torch.zeros(0))[0].shape == (3,)


LONG = torch.tensor(A).repeat(8000, 1, 1)


def backends_of(planner, op):
    return {row["backend"] for key, row in planner.stats().items() if key.startswith(f"{op}(")}


def test_gradients_come_from_our_kernels_where_they_gain(planner):
    for a, expected in ((LONG[0], set()), (LONG, {"cpp"})):
        leaf = a.clone().requires_grad_()
        ours, theirs = (
            torch.autograd.grad(inv(leaf).sin().sum(), leaf)
            for inv in (planner.inv, torch.linalg.inv)
        )
        torch.testing.assert_close(ours, theirs)
        assert backends_of(planner, "inv") == backends_of(planner, "matmul") == expected


@pytest.mark.parametrize("backends", [None, ["cpp"]])
def test_tensors_with_gradients_get_scipys_errors_but_may_hold_nan(backends):
    planner = Planner(effort="estimate", backends=backends)
    make = lambda x: torch.tensor(x, requires_grad=True)
    assert planner.inv(make(A * float("nan"))).isnan().all()
    with pytest.raises(LinAlgError, match="singular"):
        planner.solve_triangular(make(A * 0), make(B), lower=True)
    with pytest.raises(LinAlgError, match=r"matrix \[0\] of the stack"):
        planner.cholesky(make(-A), check_finite=False)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_call_that_is_known_keeps_its_contract(planner):
    a, forward = torch.tensor(A), torch.autograd.forward_ad
    for _ in ("new", "known"):
        with forward.dual_level():
            assert forward.unpack_dual(planner.inv(forward.make_dual(a, a))).tangent is not None
        assert planner.inv(a.clone().requires_grad_()).requires_grad
        with pytest.raises(LinAlgError):
            planner.inv((0 * a).requires_grad_())
        with pytest.raises(ValueError, match="infs or NaNs"):
            planner.inv(a * float("nan"))


def test_autograd_keeps_its_books(named):
    from torch.utils.checkpoint import checkpoint

    a, b = torch.tensor(A, requires_grad=True), torch.tensor(B, requires_grad=True)
    residual = 2 * a
    residual += named.matmul(residual, a.detach())
    named.slogdet(residual)[1].add_(1).sum().backward()
    product = named.matmul(a, b).relu_()
    solution = named.solve(a, product)
    ours = torch.autograd.grad(solution.sum(), (a, b), retain_graph=True)
    expected = torch.autograd.grad(torch.linalg.solve(a, (a @ b).relu()).sum(), (a, b))
    torch.testing.assert_close(ours, expected)
    solution += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        solution.sum().backward()
    again = checkpoint(lambda: named.solve(a, named.matmul(a, b).relu()), use_reentrant=False)
    torch.testing.assert_close(torch.autograd.grad(again.sum(), (a, b)), expected)
    with torch.autocast("cpu"):
        assert named.matmul(a.float(), b.float()).dtype == torch.bfloat16


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_transforms_reach_our_kernels(named):
    func, a, b = torch.func, torch.tensor(A), torch.tensor(B[..., 0])

    def outcomes(solve):
        loss = lambda a, b: solve(a, b).sin().sum()
        yield torch.vmap(solve)(a, b)
        yield torch.vmap(solve, (None, 1))(a[0], b.T)
        yield torch.vmap(torch.vmap(solve, (0, None)), (None, 0))(a, b)
        yield torch.vmap(func.grad(loss, (0, 1)))(a, b)
        yield func.jacrev(func.jacrev(loss))(a[0], b[0])
        yield func.hessian(loss)(a[0], b[0])

    torch.testing.assert_close([*outcomes(named.solve)], [*outcomes(torch.linalg.solve)])
    assert "solve(f64[2,4,4].torch, f64[2,4,1].torch)" in named.stats()
    ranks = torch.vmap(lambda a, b: named.lstsq(a[:, :3], b))(a, b)
    assert [x.shape for x in ranks] == [(2, 3), (2,), (2,), (2, 3)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.full)])
def test_compiling_with_no_break_in_the_graph(planner, backend):
    plan = planner.plan("inv", LONG[:2])

    def function(a, b):
        factor = planner.cho_factor(a, lower=True)
        x = planner.cho_solve(factor, b) + planner.solve(a, b)
        return x.sum() + planner.slogdet(a).logabsdet.sum() + plan(a[:2]).sum()

    compiled = torch.compile(function, fullgraph=True, backend=backend)
    for length in (16000, 9000, 12000):  # The second makes the length symbolic.
        leaves = [x[:length].clone().requires_grad_() for x in (LONG, LONG[..., :2])]
        ours = torch.autograd.grad(value := compiled(*leaves), leaves)
        assert planner.stats()[f"solve(f64[{length},4,4].torch, f64[{length},4,2].torch)"]["calls"]
        expected = torch.autograd.grad(wanted := function(*leaves), leaves)
        torch.testing.assert_close((value, *ours), (wanted, *expected))


def test_compiled_calls_keep_their_errors_and_options(planner):
    compiled, a = functools.partial(torch.compile, backend="aot_eager"), torch.tensor(B[0])
    with pytest.raises(LinAlgError):
        compiled(lambda a: planner.cholesky(a), fullgraph=True)(-torch.eye(2))
    assert len(compiled(lambda a: planner.qr(a, pivoting=True))(a)) == 3
    rank = compiled(lambda a, r: planner.pinv(a, rtol=r, return_rank=True)[1], fullgraph=True)
    assert [rank(a, rtol) for rtol in (1e-3, 0.99)] == [3, 1]


def test_spare_columns_have_one_gradient_in_every_mode(planner):
    spare = lambda a: (lambda u: (u[:, 3:] @ u[:, 3:].T)[0, 1])(planner.svd(a)[0])
    a = torch.tensor(B[0], requires_grad=True)
    assert torch.autograd.gradcheck(spare, a)
    torch.testing.assert_close(torch.func.grad(spare)(a), *torch.autograd.grad(spare(a), a))


def test_a_compiled_function_may_still_pass_numpy_arrays(planner):
    result = torch.compile(lambda a: planner.inv(a), backend="eager")(A)
    assert type(result) is type(A) and abs(result @ A @ B - B).max() < 1e-12


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_needs_no_linwise(named, strict):
    class Inverse(torch.nn.Module):
        def forward(self, a):
            return named.inv(a)

    program = torch.export.export(Inverse(), (LONG,), strict=strict)
    assert all("linwise" not in str(node.target) for node in program.graph.nodes)
    torch.testing.assert_close(program.module()(2 * LONG), torch.linalg.inv(2 * LONG))


def test_gradients_need_no_wisdom():
    planner, a = Planner(wisdom=":memory:", wisdom_only=True), LONG.clone().requires_grad_()
    planner.eigh(a)[0].sum().backward()
    torch.testing.assert_close(a.grad[0], torch.eye(4).double())


def test_vmap_never_answers_for_a_singular_triangle_or_an_indefinite_matrix(planner):
    triangle, indefinite = torch.tensor([[[1.0, 0], [1, 0]], [[1, 2], [2, 1]]])[:, None]
    b = torch.zeros(1, 2, 2)
    for a, function in [
        (triangle, lambda a, b: planner.solve_triangular(a, b, lower=True)),
        (triangle, lambda a, b: planner.cho_solve((a, True), b)),
        (indefinite, lambda a, b: planner.solve(a, b, assume_a="pos")),
        (indefinite, lambda a, b: planner.inv(a, assume_a="pos")),
    ]:
        for run in (torch.vmap(function), lambda a, b, f=function: f(a.requires_grad_(), b)):
            with contextlib.suppress(LinAlgError):
                assert run(a.clone(), b).isnan().all()


def test_vmap_of_a_gradient_on_a_conjugate_view(planner):
    a, b = torch.randn(3000, 4, 4, dtype=torch.cdouble).mH, torch.randn(4, 2, dtype=torch.cdouble)
    slope = torch.func.grad(lambda a: planner.lstsq(a[..., :2], b)[0].abs().sum())
    torch.testing.assert_close(torch.vmap(slope)(a)[7], slope(a[7].resolve_conj()))


def test_autocasting_leaves_least_squares_alone(planner):
    a, b = torch.randn(2, 6, 3), torch.randn(6)
    solved = torch.vmap(lambda a: planner.lstsq(a, b, errors="nan")[0])
    with torch.autocast("cpu"), torch.autograd.forward_ad.dual_level():
        found = solved(a)
    torch.testing.assert_close(found, solved(a))


def test_a_determinant_on_apples_gpu_stays_in_single_precision(planner):
    with torch._subclasses.FakeTensorMode():
        a = torch.empty(3, 3, device="mps")
        assert planner.det(a).dtype == planner.slogdet(a)[1].dtype == torch.float32


def test_a_task_without_a_pullback_is_differentiated_through_its_formula(named, monkeypatch):
    monkeypatch.setattr(Inv, "pullback", Task.pullback)
    assert torch.autograd.gradcheck(named.inv, torch.tensor(A, requires_grad=True))
