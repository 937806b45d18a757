"""Backends, ops, dtypes, shapes, layouts and flags against the contract.

Every pair of backend, op, dtype and layout meets. With `--full`, every combination does.
"""

import itertools

import numpy as np
import oracle
import pytest
from support import DTYPES, LAYOUTS, candidates, installed_backends, takes

from linwise.core.effort import Effort
from linwise.core.problem import leaves, map_leaves
from linwise.ops import OPS

# The stack, the order and b's shape. They reach each kernel and the ragged edges of its blocks.
SHAPES = [((), 3, (3,)), ((11,), 5, (11, 5, 2)), ((3, 1), 4, (2, 4, 1)), ((), 37, (37, 19))]
MORE_SHAPES = [
    ((), 1, (1, 2)),
    ((21,), 2, (2,)),
    ((2, 9), 3, (9, 3, 3)),
    ((19,), 8, (19, 8, 1)),
    ((17,), 13, (17, 13, 1)),
    ((), 16, (5, 16, 4)),
    ((), 131, (131, 3)),
]


def laid_out(args, layout):
    return map_leaves(lambda x: LAYOUTS[layout](x) if isinstance(x, np.ndarray) else x, args)


def arrays_in(values):
    values = tuple(values) if isinstance(values, list | tuple) else values
    return [x for x in leaves((values,)) if isinstance(x, np.ndarray | np.generic)]


def check_call(function, args, kwargs, judge, expected):
    before = [array.copy() for array in arrays_in(args)]
    missed, result = function(*args, **kwargs), function(*args, **kwargs)
    assert judge(result) < 30
    assert all(map(np.array_equal, arrays_in(missed), arrays_in(result)))
    assert function.reruns == 0, "the candidate left a benign problem to the reference"
    for given, original in zip(arrays_in(args), before, strict=True):
        assert np.array_equal(given, original)
    for ours, theirs in zip(arrays_in(result), arrays_in(expected), strict=True):
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
        if isinstance(ours, np.ndarray):
            assert ours.flags.writeable
            assert not any(np.shares_memory(ours, given) for given in arrays_in(args))
            long_axes = (np.array(ours.shape) > 1) & (ours.size > 0)
            assert (np.array(ours.strides) == theirs.strides)[long_axes].all()


def table(backend, name, full):
    """Rows of a shape, flags and a layout."""
    flags, layouts = oracle.FLAGS[name], list(LAYOUTS)
    shapes = SHAPES + MORE_SHAPES * (backend in ("cpp", "scipy"))
    if backend in ("xla_aot", "tvm"):
        return list(itertools.product(SHAPES[1:2], flags, layouts))
    if full:
        return list(itertools.product(shapes, flags, layouts))
    turns = range(max(len(flags), len(layouts)))
    if backend in ("cpp", "scipy", "numpy"):
        # A Latin square: each shape meets each row of flags, and each layout.
        return [
            (shape, flags[turn % len(flags)], layouts[(turn + shift) % len(layouts)])
            for shift, shape in enumerate(shapes)
            for turn in sorted(turns, key=lambda turn: turn % len(flags))
        ]
    # Each new graph costs a compilation, so the shapes only rotate.
    rotating = map(itertools.cycle, (shapes, flags, layouts))
    return list(itertools.islice(zip(*rotating, strict=False), len(turns)))


def cases(full):
    """Each backend and op, with the dtypes that it takes. One that compiles takes them in turn."""
    for backend in installed_backends():
        offered = [(name, [t for t in DTYPES if takes(backend, name, t)]) for name in OPS]
        for turn, (name, dtypes) in enumerate(pair for pair in offered if pair[1]):
            rotates = not full and backend in ("tf_function", "tf_xla", "xla_aot")
            for dtype in [dtypes[(turn + 1) % len(dtypes)]] if rotates else dtypes:
                yield backend, name, dtype


def pytest_generate_tests(metafunc):
    if metafunc.function is test_contract:
        metafunc.parametrize("backend, name, dtype", list(cases(metafunc.config.option.full)))


def test_every_pair_meets():
    def pairs(full):
        return {
            pair
            for case in cases(full)
            for *_, layout in table(*case[:2], full)
            for pair in itertools.combinations((*case, layout), 2)
        }

    assert pairs(full=False) == pairs(full=True)


def test_contract(backend, name, dtype, pytestconfig):
    random, ran = np.random.default_rng(0), False
    rows = table(backend, name, pytestconfig.option.full)
    for (shape, flags), alike in itertools.groupby(rows, lambda row: row[:2]):
        plain, kwargs, judge = oracle.example(name, flags, random, *shape, dtype)
        plain = laid_out(plain, "C")
        expected = oracle.reference(name)(*plain, **kwargs)
        for *_, layout in alike:
            args = laid_out(plain, layout)
            expected = np.einsum(*args) if name == "einsum" else expected  # It follows the layout.
            # `exhaustive` adds each instruction set that this processor can run.
            effort = Effort.EXHAUSTIVE if layout in ("C", "transposed") else Effort.MEASURE
            for function in candidates(backend, name, *args, effort=effort, **kwargs):
                try:
                    check_call(function, args, kwargs, judge, expected)
                except AssertionError as error:
                    error.add_note(f"{function.candidate} {shape} {flags} {layout}")
                    raise
                ran = True
    assert ran


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *itertools.product(OPS, [np.float32, np.float64]),
        *itertools.product(
            ["solve_triangular", "cholesky", "solve", "inv", "eigh"], [np.complex128]
        ),
    ],
)
def test_threads_and_block_sizes_on_large_matrices(name, dtype):
    random = np.random.default_rng(1)
    flags = itertools.cycle(oracle.FLAGS[name])
    for n, columns, layout in [(403, 1, "C"), (403, 4, "F"), (290, 275, "C"), (200, 7, "block")]:
        plain, kwargs, judge = oracle.example(name, next(flags), random, (), n, (n, columns), dtype)
        args = laid_out(plain, layout)
        expected = oracle.reference(name)(*(args if name == "einsum" else plain), **kwargs)
        for function in candidates("cpp", name, *args, effort=Effort.EXHAUSTIVE, **kwargs):
            check_call(function, args, kwargs, judge, expected)


@pytest.mark.parametrize("shape", [(1001, 1001), (700, 170), (170, 700)])
def test_lu_in_place_and_of_large_oblongs(shape):
    a = oracle.gaussian(np.random.default_rng(5), shape, np.float64)
    expected = oracle.reference("lu_factor")(a)
    for function in candidates("cpp", "lu_factor", a):
        factors, pivots = function(a)
        assert np.array_equal(pivots, expected[1]) and function.reruns == 0
        np.testing.assert_allclose(factors, expected[0], atol=1e-9)


@pytest.mark.parametrize("backend", sorted({*installed_backends()} - {"xla_aot", "tvm"}))
@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_matmul_of_vectors_and_oblongs(backend, dtype):
    random = np.random.default_rng(2)
    shapes = [(7,), (7,), (7,), (2, 7, 5), (300, 2), (2, 3), (3, 70), (70, 301), (5, 900), (900, 6)]
    for shape_a, shape_b in zip(shapes[::2], shapes[1::2], strict=True):
        a, b = (oracle.gaussian(random, shape, dtype) for shape in (shape_a, shape_b))
        for layout in ("C", "F"):
            args = laid_out((a, b), layout)
            for function in candidates(backend, "matmul", *args):
                result, expected = function(*args), a @ b
                assert type(result) is type(expected) and function.reruns == 0
                np.testing.assert_allclose(
                    result, expected, 0, 2000 * np.finfo(dtype).eps, strict=True
                )


@pytest.mark.parametrize("name", OPS)
def test_the_planners_own_check_tells_right_from_wrong(name):
    op, random = OPS[name], np.random.default_rng(3)
    args, kwargs, _ = oracle.example(name, oracle.FLAGS[name][0], random, (), 40, (40, 2), "d")
    call = op.bound(args, kwargs)
    result = op.reference(*call.operands, **call.flags)
    task = op.task(call)
    assert task.error_of(result, *call.operands) < task.tolerance

    def nudge(x):
        return (
            x * (1 + 1e-9) if isinstance(x, np.ndarray | np.floating) and x.dtype.kind != "i" else x
        )

    wrong = tuple(map(nudge, result)) if isinstance(result, tuple) else nudge(result)
    assert task.error_of(wrong, *call.operands) > task.tolerance
