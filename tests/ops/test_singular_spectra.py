"""`cpp`'s singular vectors for the matrices that strain the QR iteration and divide and conquer."""

import numpy as np
import oracle
import pytest
import scipy.linalg
from support import DTYPES, candidates

from linwise.core.effort import Effort


def families(random, n, dtype):
    i, beside, epsilon = np.arange(n), np.eye(n, k=1), np.finfo(dtype).eps
    noise, other = oracle.gaussian(random, (2, n, n), np.result_type(dtype, float))
    left, right = np.linalg.qr([noise, other])[0]
    return {
        "Gaussian": noise,
        "zero": 0 * noise,
        "rank one": np.ones((n, n)),
        "orthogonal": left,
        "three clusters": left * (i % 3 + 10 * epsilon * random.random(n)) @ right,
        "down to rounding": left * np.geomspace(1, epsilon, n) @ right,
        "differences": np.eye(n) - beside,
        "a shift": beside,
        "zeros on the diagonal": np.diag(i % 4) + beside,
        "glued": np.diag(abs(i % 21 - 10) + 1) + beside * np.where(i % 21, 1, epsilon**0.5),
        "one value far below": np.eye(n) + 2 * beside,
        "kernel": np.exp(-((np.subtract.outer(i, i) / 7) ** 2)),
        "blocks": noise * (i // 5 == i[:, None] // 5),
        "graded": noise * 10 ** random.uniform(-3, 3, n),
    }


def errors(a, u, values, vh):
    """The residual and the loss of orthogonality."""
    a, u, vh = (x.astype(complex) for x in (a, u, vh))
    residual = abs(u * values @ vh - a).max() / (values[0] or 1)
    skews = (abs(oracle.h(x) @ x - np.eye(len(values))).max() for x in (u, vh.T))
    return np.array([residual, max(skews)])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 11, 25, 26, 52, 110])
def test_vectors_are_as_good_as_lapacks(n, dtype):
    for family, square in families(np.random.default_rng(n), n, dtype).items():
        for a in (square.astype(dtype), square[: n - n // 5].astype(dtype)):
            theirs = errors(a, *scipy.linalg.svd(a, False))
            allowed = np.maximum(4 * theirs, (8 + n) * np.finfo(dtype).eps)
            for function in candidates("cpp", "svd", a, False, effort=Effort.EXHAUSTIVE):
                found = errors(a, *function(a, False))
                assert (found <= allowed).all(), (family, function.candidate)
                assert not function.reruns, (family, function.candidate)


def test_dividing_blurs_neither_a_small_value_nor_a_zero():
    a = np.diag(np.geomspace(1, 1e-40, 60)) @ (np.eye(60) + np.eye(60, k=1) / 3)
    a[-1] = 0
    for function in candidates("cpp", "svd", a):
        np.testing.assert_allclose(function(a)[1], scipy.linalg.svdvals(a), rtol=1e-12)
