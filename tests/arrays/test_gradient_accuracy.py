"""Each op's derivative against extended precision, beside the frameworks' own."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
from hard_gradients import CASES, cutoff_for, error_of, trial
from numpy.testing import assert_allclose
from own_gradients import FRAMEWORKS
from tensor_checks import WITH_PULLBACKS

from linwise import Planner
from linwise.ops import OPS

for framework in FRAMEWORKS:
    pytest.importorskip(framework)

# Naming the backend sends every size to our kernels, and so to our derivatives.
PLANNER = Planner(wisdom=":memory:", effort="estimate", backends=["cpp"])
DTYPES = ["f", *(pytest.param(x, marks=pytest.mark.full) for x in "dF"), "D"]


def errors(name, dtype, framework, is_ours):
    """By family. Infinite where the framework has no such derivative, or refuses the matrices."""
    make_own, differentiated = FRAMEWORKS[framework]
    library = SimpleNamespace(**{op: getattr(PLANNER, op) for op in OPS}) if is_ours else make_own()
    library.cutoff, case, found = cutoff_for(dtype), CASES[name], {}
    gradients = differentiated(functools.partial(case.function, library))
    for family in case.families:
        posed = trial(name, family, dtype)
        try:
            pair = gradients(*posed.operands, posed.weights, posed.direction)
        except Exception:
            if is_ours:
                raise
            found[family] = np.inf
        else:
            found[family] = error_of(pair[: len(posed.gradients)], posed)
    return found


def test_every_op_has_a_case():
    assert {case.op for case in CASES.values()} == set(WITH_PULLBACKS)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", CASES)
def test_a_gradient_is_within_ten_times_the_best_frameworks_error(jax, name, dtype):
    own = [errors(name, dtype, framework, is_ours=False) for framework in FRAMEWORKS]
    for framework in FRAMEWORKS:
        for family, error in errors(name, dtype, framework, is_ours=True).items():
            best = max(min(each[family] for each in own), 2 * np.finfo(dtype).eps)
            assert error <= min(10 * best, 0.1), (framework, family)


def gradient_in(framework, function, *operands):
    """Of a function of the planner's and two operands, by the first."""
    operands = [np.asarray(x) for x in (*operands, operands[0])][:2]
    one = np.ones((), operands[0].dtype)
    return FRAMEWORKS[framework][1](lambda a, b, _: function(a, b))(*operands, one, one)[0]


@pytest.mark.parametrize("stack", [(), (300,)])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_known_gradients_under_default_settings(jax, framework, stack):
    planner = Planner(wisdom=":memory:")
    tiled = lambda a: np.tile(a, (*stack, 1, 1))

    def leading(a, _):
        u, values, vh = planner.svd(a)
        return u[..., 0, 0] * vh[..., 0, 1] * values[..., 0]

    found = gradient_in(framework, leading, tiled([[3.0, 1], [0, 0]]))
    assert_allclose(found, tiled([[0, 1], [0, 0]]), atol=1e-14)

    def best_rotation(a, _=None, m=planner):
        u, _, vh = m.svd(a)
        last = u[..., 2:] @ vh[..., 2:, :] * m.det(u @ vh)[..., None, None]
        return (u[..., :2] @ vh[..., :2, :] + last)[..., 2, 1]

    flat, steps = np.array([[2, 1, 0.5], [-1, 3, 1], [0, 0, 0]]), 1e-6 * np.eye(9).reshape(9, 3, 3)
    ahead, behind = (best_rotation(flat + x, m=np.linalg) for x in (steps, -steps))
    found = gradient_in(framework, best_rotation, tiled(flat))
    assert_allclose(found, tiled((ahead - behind).reshape(3, 3) / 2e-6), atol=1e-8)

    points = np.linspace(0, 1, 20)
    fit = [tiled(x).astype("f") for x in (np.vander(points, 6, True), np.exp(points)[:, None])]
    slope = lambda a, b: planner.lstsq(a, b)[0][..., 1, 0]
    exact = gradient_in(framework, slope, *(x.astype("d") for x in fit))
    assert_allclose(gradient_in(framework, slope, *fit), exact, atol=2e-3 * abs(exact).max())

    a, corner = (
        tiled(np.random.default_rng(0).random((5, 3), "f")),
        lambda a, _: planner.pinv(a)[..., 0, 0],
    )
    exact = gradient_in(framework, corner, a)
    for scale in np.float32([1e-13, 1e13]):
        assert_allclose(gradient_in(framework, corner, a * scale) * scale**2, exact, atol=1e-4)


@pytest.mark.parametrize("op", ["pinv", "lstsq"])
def test_repeated_singular_values_do_no_harm_inside_a_graph_or_a_transform(jax, op):
    import tensorflow as tf
    import torch

    planner, a, b = Planner(wisdom=":memory:"), 2 * np.eye(3, 2), np.array([[1.0], [2], [3]])
    solved = lambda a, b: planner.pinv(a) @ b if op == "pinv" else planner.lstsq(a, b)[0]
    first = lambda a, b: solved(a, b)[0, 0]
    expected = [[-0.25, -0.5], [0, 0], [0.75, 0]]
    for compile_it in (False, True):
        graph = tf.function(first, jit_compile=compile_it)
        assert_allclose(gradient_in("tensorflow", graph, a, b), expected, atol=1e-12)
    assert_allclose(torch.func.grad(first)(*map(torch.tensor, (a, b))), expected, atol=1e-12)
    assert_allclose(gradient_in("jax", first, a, b), expected, atol=1e-12)

    def forward(a, direction):
        with tf.autodiff.ForwardAccumulator(a, direction) as accumulator:
            value = first(a, tf.constant(b))
        return accumulator.jvp(value)

    direction = np.arange(6.0).reshape(3, 2)
    for function in (forward, tf.function(forward)):
        assert_allclose(function(*map(tf.constant, (a, direction))), (direction * expected).sum())
