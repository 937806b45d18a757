"""`cpp`'s eigenvectors for the spectra that strain the QL iteration and divide and conquer."""

import functools

import numpy as np
import oracle
import precise
import pytest
import scipy.linalg
from support import DTYPES, candidates

from linwise.core.effort import Effort
from linwise.tasks.base import parts


def hermitian(family, random, n, dtype):
    i, beside, epsilon = np.arange(n), np.eye(n, k=1), np.finfo(dtype).eps
    noise = oracle.gaussian(random, (n, n), np.result_type(dtype, float))
    basis = np.linalg.qr(noise)[0]
    a = {
        "Gaussian": lambda: noise,
        "zero": lambda: 0 * noise,
        "rank one": lambda: np.ones((n, n)),
        "three clusters": lambda: (
            basis * (i % 3 + 10 * epsilon * random.random(n)) @ oracle.h(basis)
        ),
        "down to rounding": lambda: basis * np.geomspace(1, epsilon, n) @ oracle.h(basis),
        "Laplacian": lambda: np.eye(n) - beside,
        "glued Wilkinson": lambda: (
            np.diag(abs(i % 21 - 10)) + 2 * beside * np.where(i % 21, 1, epsilon**0.5)
        ),
        "kernel": lambda: np.exp(-((np.subtract.outer(i, i) / 7) ** 2)),
        "blocks": lambda: noise * (i // 5 == i[:, None] // 5),
        "graded": lambda: noise * np.outer(*[10 ** random.uniform(-3, 3, n)] * 2),
    }[family]()
    return ((a + oracle.h(a)) / 2).astype(dtype)


FAMILIES = [
    "Gaussian",
    "zero",
    "rank one",
    "three clusters",
    "down to rounding",
    "Laplacian",
    "glued Wilkinson",
    "kernel",
    "blocks",
    "graded",
]


def errors(a, values, vectors):
    """The residual and the loss of orthogonality."""
    a, vectors = a.astype(complex), vectors.astype(complex)
    residual = np.abs(a @ vectors - vectors * values).max() / (np.linalg.norm(a, 2) or 1)
    return np.array([residual, np.abs(oracle.h(vectors) @ vectors - np.eye(len(a))).max()])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [4, 13, 29, 190])
def test_vectors_are_as_good_as_lapacks(n, dtype):
    random = np.random.default_rng(n)
    stack = np.array([hermitian(family, random, n, dtype) for family in FAMILIES])
    theirs = np.max([errors(a, *scipy.linalg.eigh(a, driver="evd")) for a in stack], axis=0)
    functions = candidates("cpp", "eigh", stack, effort=Effort.EXHAUSTIVE)
    assert any(("tridiagonal" if n < 48 else "blocked") in f.candidate for f in functions)
    results = [(f, zip(*f(stack), strict=True)) for f in functions]
    results += [(f, map(f, stack)) for f in candidates("cpp", "eigh", stack[0])]
    for function, decompositions in results:
        for family, a, (values, vectors) in zip(FAMILIES, stack, decompositions, strict=True):
            about = f"{function.candidate} on {family}"
            assert (np.diff(values) >= 0).all(), about
            assert (errors(a, values, vectors) <= 10 * theirs).all(), about
        assert function.reruns == 0


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_matrix_of_a_stack_gets_the_bits_that_it_would_get_among_others(dtype):
    random = np.random.default_rng(0)
    stack = np.array([hermitian(family, random, 9, dtype) for family in FAMILIES])
    for function in candidates("cpp", "eigh", stack):
        together = function(stack)
        for number, a in enumerate(stack):
            among_copies = function(np.tile(a, (len(stack), 1, 1)))
            for mixed, same in zip(together, among_copies, strict=True):
                assert np.array_equal(mixed[number], same[0]), (function.candidate, number)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [12, 70])
def test_a_small_block_keeps_its_digits_beside_a_large_one(n, dtype):
    random, epsilon = np.random.default_rng(n), np.finfo(dtype).eps
    small, large = (oracle.conditioned(random, (), n, dtype, hermitian=True) for _ in "ab")
    a = scipy.linalg.block_diag(large * (100 / epsilon), small).astype(dtype)
    for function in candidates("cpp", "eigh", a):
        values, vectors = function(a)
        assert (errors(small, values[:n], vectors[n:, :n]) < 50 * epsilon).all()
        assert function.reruns == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("structure", ["blocks", "weakly coupled blocks", "valley", "slope"])
def test_graded_matrices_with_structure_keep_their_small_values(structure, lower, dtype):
    n, random, epsilon = 24, np.random.default_rng(0), np.finfo(dtype).eps
    i = np.arange(n)
    if "blocks" in structure:
        coupling = np.where(i // 4 == i[:, None] // 4, 1, epsilon**2 * ("weakly" in structure))
        shape, depths = (
            oracle.conditioned(random, (), n, dtype, hermitian=True) * coupling,
            i % 4 / 3,
        )
    else:
        shape = np.eye(n) + 0.3 * (np.eye(n, k=1) + np.eye(n, k=-1))
        depths = 1 - abs(2 * i / (n - 1) - 1) if structure == "valley" else i / (n - 1)
    a = (shape * np.outer(*[epsilon ** (0.6 * depths)] * 2)).astype(dtype)
    a = a if lower else np.flip(a)
    exact = precise.eigenvalues(a[None])[0]
    for keywords in ({"lower": lower}, {"lower": lower, "eigvals_only": True}):

        def error(function, keywords=keywords):
            return np.abs(parts(function(a, **keywords))[0] / exact - 1).max()

        theirs = error(functools.partial(scipy.linalg.eigh, driver="evd"))
        # Where LAPACK keeps no digit, the size of its error is chance.
        limit = max(10 * theirs, n * epsilon) if theirs < 1 else np.finfo(float).max
        for function in candidates("cpp", "eigh", a, **keywords):
            assert error(function) <= limit and function.reruns == 0, keywords
