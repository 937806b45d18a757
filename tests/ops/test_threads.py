"""The number of threads changes no bit of a result."""

import itertools

import numpy as np
import oracle
import pytest
from support import DTYPES, LAYOUTS, candidates

from linwise.backends import kernels
from linwise.core.effort import Effort
from linwise.core.problem import map_leaves
from linwise.ops import OPS
from linwise.tasks.base import Partial, parts
from linwise.timing.op_problem import OpProblem

THREADS = 1, 2, 7, 64
KERNELS = [name for name in OPS if name != "einsum"]  # That one is made of products.


def assert_same_bits(name, args, kwargs):
    op = OPS[name]
    problem, arrays = op.problem_of(op.bound(args, kwargs))
    tuning = OpProblem(problem, 1)
    for candidate in tuning.offer("cpp", Effort.MEASURE).candidates.values():
        kernel, found = candidate.kernel, set()
        for threads in THREADS:
            settings = dict(kernel.tuning) | {"threads": threads}
            run = kernels.bind(tuning.task, kernel.name, kernel.instruction_set, settings)
            result = tuning.posed.adapt(run)(*arrays)
            assert result is not None and type(result) is not Partial
            found.add(b"".join(np.asarray(part).tobytes() for part in parts(result)))
        assert len(found) == 1, f"{candidate.algorithm} on {problem}"


def check_at_random(name, dtype, seed, largest):
    random = np.random.default_rng([seed, list(OPS).index(name), DTYPES.index(dtype)])

    def between(low, high):
        return round(np.exp(random.uniform(np.log(low), np.log(high))))

    def arranged(x):
        layout = LAYOUTS[random.choice(["C", "C", "transposed", "transposed", "block"])]
        return layout(x) if isinstance(x, np.ndarray) else x

    shapes = [((), between(largest / 4, largest)), ((between(2, 5),), between(60, 160))]
    shapes.append(((between(30, 400),), between(2, 24)))
    for stack, n in shapes:
        flags = oracle.FLAGS[name][random.integers(len(oracle.FLAGS[name]))]
        b = (*stack, n, int(random.choice([1, 3, between(5, 40), between(5, 2 * n + 5)])))
        args, kwargs, _ = oracle.example(name, flags, random, stack, n, b, dtype)
        if name in ("matmul", "qr", "svd", "svdvals", "lstsq", "pinv", "lu_factor", "lu"):
            args = oblong(name, args, between(1, n), random)
        assert_same_bits(name, map_leaves(arranged, tuple(args)), kwargs)


def oblong(name, args, side, random):
    a, *others = args
    if random.random() < 0.4 or name == "lstsq":
        return args if name == "matmul" else (a[..., :side], *others)
    return args if random.random() < 0.5 else (a[..., :side, :], *others)


@pytest.mark.parametrize(("name", "dtype"), list(itertools.product(KERNELS, DTYPES)))
def test_random_problems(name, dtype):
    check_at_random(name, dtype, 0, 450)


@pytest.mark.full
@pytest.mark.parametrize(("name", "dtype"), list(itertools.product(KERNELS, DTYPES)))
def test_many_random_problems(name, dtype):
    for seed in range(1, 7):
        check_at_random(name, dtype, seed, 900)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("few", "more"), [(2, 7), (3, 45), (4, 250), (9, 45)])
def test_a_long_sum_with_a_small_result(few, more, dtype):
    a, b = (oracle.gaussian(np.random.default_rng(0), (20011, x), dtype) for x in (few, more))
    assert_same_bits("matmul", (a.T, b), {})
    assert_same_bits("matmul", (b.T, a), {})


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("lower", [False, True])
def test_a_large_solve_with_one_column(order, lower):
    random = np.random.default_rng(0)
    a = np.asarray(random.random((1500, 1500)) + 1500 * np.eye(1500), order=order)
    assert_same_bits("solve_triangular", (a, random.random(1500)), {"lower": lower})


@pytest.mark.parametrize("name", ["qr", "lstsq", "svd", "matmul"])
def test_a_tall_matrix(name):
    random = np.random.default_rng(0)
    a = random.random((20_000, 23))
    args = {"lstsq": (a, a[:, :2] ** 2), "matmul": (a.T, a + 1)}.get(name, (a,))
    economic = {"qr": {"mode": "economic"}, "svd": {"full_matrices": False}}
    assert_same_bits(name, args, economic.get(name, {}))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(700, 330), (3000, 50)])
def test_a_matrix_times_its_own_adjoint(shape, dtype):
    a = oracle.gaussian(np.random.default_rng(0), shape, dtype)
    assert_same_bits("matmul", (oracle.h(a), a), {})
    assert_same_bits("matmul", (a.T, a), {})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("structure", ["general", "definite", "triangular"])
def test_an_inverse_whose_blocks_are_cut_again(structure, dtype):
    a = oracle.gaussian(np.random.default_rng(0), (645, 645), dtype)
    a = {"general": a, "definite": a + oracle.h(a), "triangular": np.triu(a)}[structure]
    assert_same_bits("inv", (a + 200 * np.eye(645, dtype=dtype),), {})


def test_a_matrix_too_large_to_be_copied_is_factored_where_it_lies():
    a = oracle.gaussian(np.random.default_rng(0), (2070, 2070), np.complex128)
    for function in candidates("cpp", "solve", a, a[:, 0]):
        assert np.allclose(function(a, a[:, 0]), np.eye(1, 2070)) and function.reruns == 0
