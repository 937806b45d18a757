"""What is above PyTorch's CPU kernels stays its own."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from framework_cases import Framework, calls_served, operands_for
from support import python

import linwise

torch = pytest.importorskip("torch", "2.10")
linalg = torch.linalg


@pytest.fixture
def routed(default_planner):
    planner = default_planner(backends=["cpp"])
    linwise.install()
    return planner


def tensors(letters, stack=(15,), n=3, dtype="d"):
    return [torch.tensor(x) for x in operands_for(letters, stack, n, dtype)]


def hermitian(function):
    return lambda a: function((a + a.mH) / 2)


DIFFERENTIABLE = {
    "matmul": ("gg", torch.bmm),
    "cholesky": ("p", hermitian(linalg.cholesky)),
    "cho_solve": ("bd", lambda b, a: torch.cholesky_solve(b, a.tril())),
    "solve_triangular": ("db", functools.partial(linalg.solve_triangular, upper=True)),
    "lu_factor": ("a", lambda a: linalg.lu_factor(a).LU),
    "solve": ("av", linalg.solve),
    "inv": ("a", linalg.inv),
    "det": ("a", linalg.det),
    "slogdet": ("a", lambda a: linalg.slogdet(a).logabsdet),
    "qr": ("t", linalg.qr),
    "lstsq": ("tt", lambda a, b: linalg.lstsq(a, b).solution),
    "eigh": ("p", hermitian(lambda a: linalg.eigh(a).eigenvectors.abs())),
    "svd": ("g", lambda a: linalg.svd(a).U.abs()),
    "expm": ("d", linalg.matrix_exp),
}


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("op", DIFFERENTIABLE)
def test_first_and_second_derivatives_in_both_modes(routed, op, dtype):
    letters, function = DIFFERENTIABLE[op]
    operands = [x.requires_grad_() for x in tensors(letters, dtype=dtype)]
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(function, operands, fast_mode=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, operands, fast_mode=True)
    assert calls_served(op)


def test_transforms_and_compilation_reach_our_kernels(routed):
    (a,) = tensors("a", (300,))
    expected = np.linalg.inv(a.numpy()).mT
    gradient = torch.vmap(torch.func.grad(lambda x: linalg.slogdet(x).logabsdet))
    for function in (gradient, torch.compile(gradient, backend="aot_eager", fullgraph=True)):
        before = calls_served("slogdet")
        np.testing.assert_allclose(function(a), expected, atol=1e-12)
        assert calls_served("slogdet") > before


def stack(*shape, dtype=torch.float64):
    return torch.ones(shape, dtype=dtype)


MISTAKES = [
    lambda: torch.bmm(stack(40, 3, 3), stack(1, 3, 3)),
    lambda: torch.bmm(stack(40, 3, 3), stack(40, 4, 3)),
    lambda: torch.bmm(stack(40, 3, 3), stack(40, 3, 3).float()),
    lambda: torch.bmm(stack(2, 40, 3, 3), stack(2, 40, 3, 3)),
    lambda: linalg.cholesky(stack(40, 3, 4)),
    lambda: linalg.cholesky(stack(400)),
    lambda: linalg.inv(stack(40, 3, 3, dtype=torch.int64)),
    lambda: linalg.inv(stack(40, 3, 3, dtype=torch.float16)),
    lambda: linalg.solve(stack(40, 3, 3), stack(39, 3, 1)),
    lambda: linalg.solve(stack(40, 3, 3), stack(40, 3), left=False),
    lambda: linalg.solve_triangular(stack(40, 3, 3), stack(3), upper=True),
    lambda: linalg.eigh(stack(40, 3, 3), "lower"),
    lambda: linalg.eigh(stack(40, 3, 3), ""),
    lambda: linalg.qr(stack(40, 3, 3), "completed"),
    lambda: linalg.svd(stack(40, 3, 3), driver="gesvd"),
    lambda: linalg.lstsq(stack(40, 5, 3), stack(5, 1)),
    lambda: linalg.lu_factor(stack(40, 3, 3), pivot=False),
    lambda: linalg.lu_solve(stack(40, 3, 3), 9 * stack(40, 3, dtype=torch.int32), stack(40, 3, 1)),
    lambda: linalg.cholesky_ex(
        torch.eye(3) * (torch.arange(40) != 17)[:, None, None], check_errors=True
    ),
]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_errors_are_pytorchs_own(default_planner, mistake):
    default_planner(backends=["cpp"])
    with pytest.raises(Exception) as plain:
        mistake()
    with linwise.install(), pytest.raises(plain.type) as raised:
        mistake()
    assert str(raised.value) == str(plain.value)


def test_only_the_doubtful_matrices_go_to_pytorch(default_planner):
    default_planner()
    (a,) = tensors("p", (500,), 6)
    sound, plain = a.clone(), linalg.cholesky(a)
    a[[3, 444], 2, 2] = -1
    linwise.install()
    factors, info = linalg.cholesky_ex(a)
    assert info.nonzero().flatten().tolist() == [3, 444] and info[3] == 3
    assert torch.equal(factors[info == 0], linalg.cholesky(sound)[info == 0])
    assert not torch.equal(factors[info == 0], plain[info == 0])


def test_lazy_signs_and_conjugates_are_heeded(routed):
    a, b = tensors("db", (50,), dtype="D")
    np.testing.assert_allclose(torch.bmm(a.mH, b), a.numpy().mT.conj() @ b.numpy())
    negated = a.conj().imag
    assert negated.is_neg()
    x = linalg.solve_triangular(negated, b.real, upper=True, unitriangular=True)
    np.testing.assert_allclose((np.eye(3) - np.triu(a.numpy().imag, 1)) @ x.numpy(), b.real)


def test_a_product_into_an_operand_or_another_shape_is_pytorchs(routed):
    a, b = tensors("gg", (50,))
    expected, out = a.numpy() @ b.numpy(), torch.empty(0, dtype=a.dtype)
    assert torch.bmm(a, b, out=out) is out and not any(
        "torch" in key for key in routed.stats() if routed.stats()[key]["calls"]
    )
    np.testing.assert_allclose(out, expected)
    version = out._version
    assert torch.bmm(b, a, out=out) is out and out._version > version
    assert sum(x["calls"] for key, x in routed.stats().items() if "torch" in key) == 1
    torch.bmm(out, a, out=out)
    assert sum(x["calls"] for key, x in routed.stats().items() if "torch" in key) == 1


@pytest.mark.skipif(not hasattr(torch.Tensor, "names"), reason="this PyTorch has no named tensors")
def test_names_are_kept(routed):
    a, b = tensors("gg", (50,))
    product = torch.bmm(a.refine_names("s", "i", "j"), b.refine_names("s", "j", "k"))
    assert product.names == ("s", "i", "k")


def test_a_result_is_an_ordinary_tensor(routed):
    inverse = linalg.inv(*tensors("a", (4000,)))
    assert calls_served("inv") and inverse.untyped_storage().resizable()


@pytest.mark.parametrize("n", [3, 4, 9, 20, 25, 26, 70])
def test_eigenvectors_have_the_signs_of_pytorchs_library(default_planner, n):
    default_planner()
    (a,) = tensors("g", (200 if n < 30 else 5,), n)
    plain = linalg.eigh(a).eigenvectors
    linwise.install()
    differing = ((linalg.eigh(a).eigenvectors - plain).abs() > 1e-6).flatten(1).any(1)
    assert calls_served("eigh") == 1 and differing.sum() <= len(a) // 100


@pytest.mark.parametrize("sides", [(9, 20), (4, 3), (12, 9), (40, 90)])
def test_a_shape_whose_signs_we_cannot_follow_is_left_alone(default_planner, sides):
    """MKL has its own methods for some."""
    default_planner()
    a = torch.tensor(np.random.default_rng(1).standard_normal((40, *sides)))
    plain = linalg.svd(a, full_matrices=False)
    with linwise.install():
        np.testing.assert_allclose(linalg.svd(a, full_matrices=False).U, plain.U, atol=1e-9)
    before = calls_served("svd")
    with linwise.install(any_signs=True):
        u, values, vh = linalg.svd(a, full_matrices=False)
    assert calls_served("svd") == before + 1
    np.testing.assert_allclose(u * values[:, None] @ vh, a, atol=1e-12)


def test_any_signs_routes_the_general_eigenproblem(default_planner):
    default_planner()
    (a,) = tensors("g", (60,), 4)
    with linwise.install():
        linalg.eig(a)
    assert not calls_served("eig")
    with linwise.install(any_signs=True):
        (values, vectors), alone = linalg.eig(a), linalg.eigvals(a)
    assert calls_served("eig") and calls_served("eigvals")
    np.testing.assert_allclose(a.numpy() @ vectors.numpy(), vectors * values[:, None], atol=1e-12)
    np.testing.assert_allclose(alone.sum(1), a.diagonal(0, 1, 2).sum(1), atol=1e-12)


def test_a_translation_that_the_installed_version_contradicts_never_serves(routed, monkeypatch):
    from linwise.core.caches import slots
    from linwise.interpose.frameworks import torch_calls, trials

    def with_other_strides(plan, a):
        plan.give(plan.compute("inv", a, assume_a="gen"), plan.zeros(a), by_columns=False)

    monkeypatch.setitem(torch_calls._BY_NAME, "linalg_inv_ex", with_other_strides)
    monkeypatch.setattr(trials, "_outcomes", slots())
    assert linalg.inv(*tensors("a", (90,))).mT.is_contiguous() and not calls_served("inv")


def test_stacks_of_a_size_class_share_one_question(default_planner, monkeypatch):
    from linwise.interpose.frameworks import server

    default_planner()
    asked, verdict = [], server._Server.verdict
    monkeypatch.setattr(server._Server, "verdict", lambda self: asked.append(1) or verdict(self))
    a, b = tensors("av", (1024,))
    expected = np.linalg.solve(a, b[..., None])[..., 0]
    linwise.install()
    for length in range(900, 1025):
        np.testing.assert_allclose(linalg.solve(a[:length], b[:length]), expected[:length])
    assert len(asked) == 1 and calls_served("solve") == 125


def test_threads_may_call_at_once(routed):
    framework = Framework("torch")
    work = [(x.call, operands_for(x.operands, (40,), 4, "d")) for x in framework.cases.values()]
    with ThreadPoolExecutor(4) as pool:
        first, second = (pool.map(lambda job: framework.run(*job), work) for _ in range(2))
        for ours, again in zip(first, second, strict=True):
            assert all(map(np.array_equal, ours, again))


def test_a_race_times_pytorchs_own_kernel(routed):
    planner = linwise.Planner(wisdom=":memory:", backends=["torch"])
    plan = planner.plan("inv", *tensors("a", (200,)))
    assert plan.backend == "torch" and not calls_served("inv", routed)


def test_an_interruption_while_planning_reaches_the_program(routed, monkeypatch):
    def interrupted(self):
        raise KeyboardInterrupt

    (a,) = tensors("a", (90,))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("linwise.interpose.frameworks.server._Server.verdict", interrupted)
        for _ in range(2):
            linalg.inv(a)
    linalg.inv(a)
    assert calls_served("inv") == 1


def test_it_keeps_a_programs_own_kernel_and_thread_limit():
    done = python(
        """
        import os, warnings
        import torch
        torch.set_num_threads(1)
        library = torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings(action="ignore"):
            library.impl("linalg_matrix_exp", lambda a: a + 7, "CPU")
        import linwise
        linwise.install()
        a = torch.eye(5).repeat(9000, 1, 1)
        before = len(os.listdir("/proc/self/task"))
        assert torch.linalg.matrix_exp(a)[0, 0, 0] == 8 and torch.linalg.inv(a)[0, 0, 0] == 1
        print(*linwise.planner.stats(), len(os.listdir("/proc/self/task")) - before)
    """,
        OPENBLAS_NUM_THREADS="2",
    )
    assert done.stdout.startswith("inv(") and done.stdout.endswith(" 0\n") and not done.stderr
