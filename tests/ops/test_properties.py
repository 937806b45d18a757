"""Seeded properties over shape, stride, dtype, flags, conditioning and scale."""

import warnings

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import LinAlgWarning
from support import DTYPES, LAYOUTS, candidates, installed_backends, proven_candidates

from linwise.core.problem import map_leaves
from linwise.ops import OPS

QUICK_BACKENDS = ("cpp", "scipy", "numpy")
sizes = st.one_of(st.integers(1, 9), st.integers(1, 70))
stacks = st.sampled_from([(), (), (1,), (5,), (18,), (2, 3)])
seeds = st.integers(0, 2**16)


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize("name", OPS)
@settings(max_examples=60)
@given(data=st.data(), n=sizes, stack=stacks, dtype=st.sampled_from(DTYPES), seed=seeds)
def test_backward_error_is_small(name, data, n, stack, dtype, seed):
    limits = np.finfo(dtype)
    spectrum = {
        "condition": data.draw(st.sampled_from([2, limits.eps**-0.5, 0.01 / limits.eps / n + 1])),
        "scale": data.draw(
            st.sampled_from([1, float(limits.tiny) ** 0.4, float(limits.max) ** 0.4])
        ),
    }
    if name in ("det", "slogdet"):
        spectrum["condition"] = min(spectrum["condition"], 10)
    if name == "expm":
        spectrum["scale"] = min(spectrum["scale"], 1)  # A large one overflows.
    columns = data.draw(st.integers(1, 20))
    b_shape = data.draw(st.sampled_from([(n,), (*stack, n, columns), (3, *stack, n, columns)]))
    flags = data.draw(st.sampled_from(oracle.FLAGS[name]))
    if flags.keys() & {"cond", "atol", "rtol"}:
        # The judge expects that nothing falls under the cutoff, which is 1e-9.
        spectrum["condition"] = min(spectrum["condition"], 1e8)
    random = np.random.default_rng(seed)
    args, kwargs, judge = oracle.example(name, flags, random, stack, n, b_shape, dtype, **spectrum)

    def lay_out(x):
        return LAYOUTS[data.draw(st.sampled_from([*LAYOUTS]))](x) if hasattr(x, "shape") else x

    args = map_leaves(lay_out, args)
    for backend in QUICK_BACKENDS:
        for function in candidates(backend, name, *args, **kwargs):
            assert judge(function(*args, **kwargs)) < 30, function.candidate
            assert function.reruns == 0 or spectrum["condition"] > 10 or spectrum["scale"] != 1


@pytest.mark.parametrize("name", ["solve", "inv"])
@settings(max_examples=150)
@given(n=sizes, dtype=st.sampled_from(DTYPES), seed=seeds, how=st.integers(0, 3))
def test_a_numerically_singular_matrix_raises_or_warns(name, n, dtype, seed, how):
    random, n = np.random.default_rng(seed), n + 2
    a = oracle.gaussian(random, (n, n), dtype)
    i, j, k = random.permutation(n)[:3]
    if how == 0:
        a[i] = a[j]
    elif how == 1:
        a[:, i] = a[:, j] * 2
    elif how == 2:
        a = np.round(3 * a)
        a[i] = a[j] + a[k]
    else:
        a[i] *= np.finfo(dtype).eps ** 2
    args = (a, a @ np.ones(n, dtype))[: 2 if name == "solve" else 1]
    for backend in QUICK_BACKENDS:
        for function in proven_candidates(backend, name, *args):
            with warnings.catch_warnings(), pytest.raises((np.linalg.LinAlgError, LinAlgWarning)):
                warnings.simplefilter("error")
                function(*args)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_eigenvectors_do_not_depend_on_the_winner(dtype):
    # The second has eigenvectors whose entries tie in magnitude.
    laplacian = 2 * np.eye(5) - np.eye(5, k=1) - np.eye(5, k=-1)
    random = oracle.conditioned(np.random.default_rng(0), (), 5, dtype, hermitian=True)
    for a in (random, laplacian.astype(dtype)):
        functions = [f for backend in installed_backends() for f in candidates(backend, "eigh", a)]
        first, *others = (function(a)[1] for function in functions)
        assert others and not any(function.reruns for function in functions)
        for vectors in others:
            np.testing.assert_allclose(vectors, first, atol=1e-12)
