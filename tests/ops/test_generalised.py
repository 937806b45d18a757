"""`eigh` and `eigvalsh` with a second matrix."""

import numpy as np
import oracle
import pytest
import scipy.linalg
from support import DTYPES, LAYOUTS, candidates

from linwise import Planner

BACKENDS = ["cpp", "numpy", "scipy"]
RANDOM = np.random.default_rng(0)


def pair(stack, n, dtype, condition=10):
    noise = oracle.gaussian(RANDOM, (*stack, n, n), dtype)
    return noise + oracle.h(noise), oracle.conditioned(RANDOM, (), n, dtype, condition, 1, True)


def errors(a, b, values, vectors):
    a, b, x = map(oracle.wide, (a, b, vectors))
    residual = abs(a @ x - b @ x * values[..., None, :]).max() / abs(values).max()
    return np.array([residual, abs(oracle.h(x) @ b @ x - np.eye(len(b))).max()])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_it_is_as_accurate_as_scipys(backend, dtype):
    for stack, n, condition in [((), 1, 1), ((3,), 4, 10), ((2, 2), 13, 1e4), ((), 70, 1e3)]:
        a, b = pair(stack, n, dtype, condition)
        for lower, layout in zip((True, False) * len(LAYOUTS), LAYOUTS.values(), strict=False):
            given = [layout(oracle.with_noise_opposite(x, lower)) for x in (a, b)]
            theirs = scipy.linalg.eigh(a, b, lower=lower)
            allowed = np.maximum(10 * errors(a, b, *theirs), 8 * n * np.finfo(dtype).eps)
            for function in candidates(backend, "eigh", *given, lower=lower):
                values, vectors = function(*given, lower=lower)
                assert (errors(a, b, values, vectors) <= allowed).all(), function.candidate
                assert (values.dtype, vectors.dtype) == (theirs[0].dtype, theirs[1].dtype)
                assert vectors.mT.flags.c_contiguous and not function.reruns
                oracle.assert_sign_rule(vectors)
            for function in candidates(backend, "eigvalsh", *given, lower=lower):
                found = function(*given, lower=lower)
                assert abs(found - theirs[0]).max() <= allowed[1] * abs(found).max()
                assert not function.reruns


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_bad_matrix_is_named_or_gives_nan(backend):
    planner, (a, b) = Planner(effort="estimate", backends=[backend]), pair((), 5, "d")
    stack = np.array([b, -b, b])
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix \[1\].*not positive definite"):
        planner.eigh(a, stack)
    assert np.isnan(planner.eigh(a, stack, errors="nan")[0]).all(-1).tolist() == [0, 1, 0]
    for operands in [(a * np.nan, b), (a, b * np.inf)]:
        with pytest.raises(ValueError, match="infs or NaNs"):
            planner.eigh(*operands)
        with pytest.raises(np.linalg.LinAlgError, match="not finite"):
            planner.eigh(*operands, check_finite=False)
    with pytest.raises(ValueError, match="wrong b dimensions"):
        planner.eigh(a, b[:4, :4])


@pytest.mark.parametrize("name", ["eigh", "eigvalsh"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_candidate_passes_the_tuners_check(name, dtype):
    planner = Planner(wisdom=":memory:", effort="patient", backends=BACKENDS)
    planner.plan(name, *pair((2,), 6, dtype))
    report = planner.explain(name, *pair((2,), 6, dtype))
    assert all(f"{backend}." in report for backend in BACKENDS) and "wrong" not in report
