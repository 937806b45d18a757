"""QR, the SVD and least squares at low rank, at extreme scales and at great heights."""

import pickle

import numpy as np
import oracle
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal
from support import DTYPES, candidates, general_backends, proven_candidates, stored

from linwise import Planner, UsageError
from linwise.core.effort import Effort

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BACKENDS = general_backends()
ITERATING = [name for name in BACKENDS if name != "tf_xla"]
LIGHT = ("cpp", "scipy", "numpy")
COUNT = 19


def dtypes_for(backend):
    return DTYPES if backend in LIGHT else DTYPES[1:2]


def served(backend, name, *args, **kwargs):
    """Each candidate's own result."""
    effort = Effort.EXHAUSTIVE if backend == "cpp" else Effort.MEASURE
    functions = candidates(backend, name, *args, effort=effort, **kwargs)
    assert functions or backend not in LIGHT
    for function in functions:
        yield function(*args, **kwargs)
        assert function.reruns == 0 or backend == "tf_eager", function.candidate


def alone_and_stacked(matrix, backend):
    for dtype in dtypes_for(backend):
        yield np.asarray(matrix, dtype)
        yield np.tile(np.asarray(matrix, dtype), (COUNT, 1, 1))


def close(ours, expected, dtype, scale=1):
    atol = 30 * np.finfo(dtype).eps * scale
    assert_allclose(ours, np.broadcast_to(expected, np.shape(ours)), rtol=0, atol=atol)


def low_rank(random, m, n, rank):
    return random.integers(-3, 4, (m, rank)) @ random.integers(-3, 4, (rank, n))


RANDOM = np.random.default_rng(0)
DEGENERATE = {
    "ones": np.ones((3, 5)),
    "zeros": np.zeros((4, 3)),
    "square ones": np.ones((6, 6)),
    "repeated values": np.linalg.qr(RANDOM.random((5, 5)))[0] * [2, 2, 2, 1, 1],
    "shift": np.eye(4, k=1),
    "zero row": np.vstack([RANDOM.random((4, 5)), np.zeros(5)]),
    "half rank": low_rank(RANDOM, 21, 18, 9),
}


@pytest.mark.parametrize("backend", ITERATING)
@pytest.mark.parametrize("case", DEGENERATE)
def test_singular_vectors_are_orthonormal_at_any_rank(backend, case):
    exact = np.linalg.svdvals(DEGENERATE[case])
    for a in alone_and_stacked(DEGENERATE[case], backend):
        for u, s, vh in served(backend, "svd", a):
            close(s, exact, a.dtype, exact[0])
            close(
                u[..., : len(exact)] * s[..., None, :] @ vh[..., : len(exact), :],
                a,
                a.dtype,
                exact[0],
            )
            assert max(oracle.skew(u), oracle.skew(vh)) < 10
            oracle.assert_sign_rule(u)


@pytest.mark.parametrize("backend", ITERATING)
@pytest.mark.parametrize("shape", [(8, 8), (30, 7), (9, 40), (300, 12)])
def test_small_singular_values_are_not_squared_away(backend, shape):
    random = np.random.default_rng(1)
    u, _, vh = np.linalg.svd(random.standard_normal(shape), full_matrices=False)
    exact = np.geomspace(1, 1e-15, min(shape))
    for s in served(backend, "svdvals", u * exact @ vh):
        assert_allclose(s, exact, rtol=0, atol=8 * np.finfo("d").eps)


@pytest.mark.parametrize("backend", ITERATING)
def test_singular_values_of_blocks_of_unequal_scale(backend):
    for large, small, dtype in [(1e9, 1, "f"), (1e30, 1e-30, "f"), (1e200, 1e-200, "d")]:
        a = scipy.linalg.block_diag(large, small * np.array([[1.0, 2], [2, 1]])).astype(dtype)
        floor = scipy.linalg.svdvals(a)[1:] == 0  # LAPACK may lose them to underflow.
        for given in (a, np.tile(a, (COUNT, 1, 1))):
            for function in candidates(backend, "svdvals", given):
                values = function(given) / [large, 3 * small, small]
                assert np.allclose(values, 1, rtol=1e-5) or floor.all()
                assert function.reruns == 0 or small < 1 or backend == "tf_eager"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "matrix",
    [[[0, 0], [-1, 0]], np.triu(np.ones((3, 3))), np.zeros((3, 2)), [[0, 1, 2], [0, 3, 4]]],
    ids=["zero pivot", "triangle", "zeros", "zero column"],
)
def test_qr_has_lapacks_signs_where_there_is_nothing_to_reflect(backend, matrix):
    for a in alone_and_stacked(matrix, backend):
        expected = scipy.linalg.qr(a, mode="economic")
        for factors in served(backend, "qr", a, mode="economic"):
            for ours, theirs in zip(factors, expected, strict=True):
                close(ours, theirs, a.dtype, 4)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("shape", [(COUNT, 5, 4), (40, 30)])
def test_extreme_scales_neither_overflow_nor_underflow(backend, shape):
    random = np.random.default_rng(2)
    for dtype in dtypes_for(backend):
        a, b = (oracle.gaussian(random, (*shape[:-1], n), dtype) for n in (shape[-1], 1))
        large = float(np.finfo(dtype).max) ** 0.8
        q, r = scipy.linalg.qr(a, mode="economic")
        columns = np.resize([large, 1 / large], shape[-1]).astype(a.real.dtype)
        for scale in (large, 1 / large, columns):
            for ours in served(backend, "qr", a * scale, mode="economic"):
                close(ours[0], q, dtype, 10), close(ours[1] / scale, r, dtype, 30)
        for scale in (large, 1 / large) * (not backend.startswith("tf_")):
            for x in served(backend, "pinv", a * scale):
                close(x * scale, np.linalg.pinv(a), dtype, 100)
            for x, _, rank, s in served(backend, "lstsq", a * scale, b * scale):
                close(x, np.linalg.pinv(a) @ b, dtype, 100)
                close(s / scale, np.linalg.svdvals(a), dtype, 10)
                assert np.all(rank == shape[-1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_tail_too_small_to_square_is_still_reflected(dtype):
    tiny = float(np.finfo(dtype).tiny) ** 0.8
    a = np.array([[1, 1, 2], [tiny, 3 * tiny, tiny], [tiny, -tiny, 5 * tiny]], dtype)
    for given in (a, np.tile(a, (COUNT, 1, 1))):
        for q, r in served("cpp", "qr", given):
            assert_allclose(r, scipy.linalg.qr(given)[1], rtol=1e-5)
            assert oracle.skew(q) < 10


@pytest.mark.parametrize("backend", BACKENDS)
def test_q_is_orthonormal_when_only_the_later_columns_tails_are_tiny(backend):
    for dtype in (np.float32, np.complex128):
        t = float(np.finfo(dtype).tiny) ** 0.52
        a = np.array([[1, 1, 1], [0, t, t], [0, 3 * t, t]], dtype)
        for function in proven_candidates(backend, "qr", a):
            assert oracle.skew(function(a)[0]) < 10


@pytest.mark.parametrize("dtype", DTYPES)
def test_pivoting_tells_apart_columns_too_small_to_square(dtype):
    a, t = np.eye(9, dtype=dtype), float(np.finfo(dtype).tiny) ** 0.8
    a[:3, :3] = [[2, 1, 1], [0, t, 0], [0, 0, 1000 * t]]
    for given in (a, np.tile(a, (COUNT, 1, 1))):
        for _, order in served("cpp", "qr", given, mode="r", pivoting=True):
            assert (order[..., -2:] == [2, 1]).all()


@pytest.mark.parametrize("backend", [name for name in ITERATING if name != "tf_eager"])
@pytest.mark.parametrize(
    "scales", [(1e-320, 1e-320), (1e-300, 1e-320), (1e200, 1e-150), (1e9, 1e-303)]
)
def test_least_squares_at_the_edge_of_underflow(backend, scales):
    a, b = np.array([[1, 2], [3, 4], [5, 7.0]]) * scales[0], np.array([1, 2, 4.0]) * scales[1]
    expected = scipy.linalg.lstsq(a, b)
    for function in proven_candidates(backend, "lstsq", a, b):
        for ours, theirs in zip(function(a, b)[:3], expected, strict=False):
            assert_allclose(ours, theirs, rtol=1e-9, err_msg=function.candidate)


@pytest.mark.parametrize("backend", ITERATING)
@pytest.mark.parametrize("name", ["svd", "svdvals", "pinv", "lstsq", "eigvalsh"])
def test_an_infinity_is_refused_and_never_iterated_on(backend, name):
    a = np.eye(4) + 0.1
    a[2, 1] = np.inf
    for given in (a, np.array([np.eye(4)] * 6 + [a])):
        args = (given, np.ones(4))[: 1 + (name == "lstsq")]
        for function in proven_candidates(backend, name, *args):
            with pytest.raises(ValueError, match="infs or NaNs"):
                function(*args)
        for function in proven_candidates(backend, name, *args, check_finite=False):
            with pytest.raises(LinAlgError, match="finite"):
                function(*args, check_finite=False)


@pytest.mark.parametrize("backend", ITERATING)
def test_one_matrix_without_full_rank(backend):
    for dtype in dtypes_for(backend):
        for a, expected, full in [
            (np.eye(3, k=1), [0, 1, 1], 2),
            (np.eye(3, 2) * [2, 0], [0.5, 0], 1),
        ]:
            for x, residues, rank, _ in served(
                backend, "lstsq", a.astype(dtype), np.ones(3, dtype)
            ):
                close(x, expected, dtype)
                assert type(rank) is int and rank == full
                assert (residues.shape, residues.dtype) == ((0,), dtype)


@pytest.mark.parametrize("backend", ITERATING)
@pytest.mark.parametrize("shape", [(9, 4), (5, 5), (4, 9)])
def test_each_matrix_of_a_stack_has_its_own_rank(backend, shape):
    random, ranks = np.random.default_rng(3), np.full(COUNT, min(shape))
    for dtype in dtypes_for(backend):
        sound, b = (oracle.gaussian(random, (COUNT, shape[0], n), dtype) for n in (shape[1], 2))
        a, is_full = sound.copy(), np.ones(COUNT, bool)
        for place, rank in ((2, 2), (7, 0), (18, 1)):
            a[place], ranks[place], is_full[place] = low_rank(random, *shape, rank), rank, False
        inverse = np.linalg.pinv(a, 1e-5)
        fits = (served(backend, "lstsq", given, b, cond=1e-5) for given in (a, sound))
        for (x, residues, rank, _), undisturbed in zip(*fits, strict=True):
            close(x, inverse @ b, dtype, 10 * abs(inverse).max() ** 2)
            assert_array_equal(rank, ranks)
            if shape[0] > shape[1]:
                assert np.isnan(residues[~is_full]).all() and (residues[is_full] > 0).all()
            assert_array_equal(x[is_full], undisturbed[0][is_full])
        for x, rank in served(backend, "pinv", a, rtol=1e-5, return_rank=True):
            close(x, inverse, dtype, 10 * abs(inverse).max() ** 2)
            assert_array_equal(rank, ranks)


@pytest.mark.parametrize("backend", ITERATING)
@pytest.mark.parametrize("rows", [12, 700, 9000])
def test_no_rank_is_higher_than_scipys(backend, rows):
    """Indicators of groups beside a constant: rounding decides the rank at SciPy's own cutoff."""
    random = np.random.default_rng(rows)
    for dtype in dtypes_for(backend):
        groups = random.integers(3, size=(COUNT, rows, 1)) == np.arange(3)
        a = np.concatenate([np.ones((COUNT, rows, 1)), groups], axis=-1).astype(dtype)
        b = random.random(rows).astype(dtype)
        expected = [scipy.linalg.lstsq(x, b)[2] for x in a]
        for function in proven_candidates(backend, "lstsq", a, b):
            assert (function(a, b)[2] <= expected).all(), function.candidate


@pytest.mark.parametrize("backend", LIGHT)
def test_a_failure_is_told_from_a_low_rank(backend):
    a = np.random.default_rng(4).random((COUNT, 5, 2))
    a[3, :, 1], a[8, 0, 0] = 0, np.nan
    for function in proven_candidates(backend, "lstsq", a, np.ones(5)):
        x, residues, rank, s = function(a, np.ones(5), errors="nan")
        assert rank[[2, 3, 8]].tolist() == [2, 1, -1]
        assert np.isnan(residues).nonzero()[0].tolist() == [3, 8]
        assert np.isnan(x).any(axis=1).nonzero()[0].tolist() == [8] and np.isnan(s[8]).all()
    x, residues, rank, _ = Planner().lstsq(a[8], np.ones(5), errors="nan")
    assert np.isnan(x).all() and np.isnan(residues) and rank == -1


@pytest.mark.parametrize("backend", LIGHT)
@pytest.mark.parametrize("shape", [(12, 4), (3, 7)])
def test_right_hand_sides_that_share_a_matrix(backend, shape):
    random = np.random.default_rng(5)
    a, b = random.random((2, 1, *shape)), random.random((40, shape[0], 3))
    expected = oracle.reference("lstsq")(a, b)
    for result in served(backend, "lstsq", a, b):
        for ours, theirs in zip(result, expected, strict=True):
            assert_allclose(ours, theirs, atol=1e-12, strict=True)
    b[17, 0, 1] = np.inf
    for function in candidates(backend, "lstsq", a, b):
        assert (function(a, b, errors="nan")[2] < 0).nonzero()[1].tolist() == [17, 17]
        assert function.redone == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(13_001, 5), (130_003, 19), (700, 410)], ids=str)
def test_chunks_and_borrowed_room_keep_lapacks_factors(dtype, shape):
    random = np.random.default_rng(6)
    a, b = (oracle.gaussian(random, (shape[0], n), dtype) for n in (shape[1], 2))
    tolerance = {"rtol": 0, "atol": 100 * np.finfo(dtype).eps}
    calls = [("qr", (a,), {"mode": "economic"}), ("qr", (a,), {"mode": "raw"})]
    calls += [("pinv", (a,), {}), ("pinv", (a.T,), {})]
    if shape[1] < 100:
        calls += [("qr", (a,), {"mode": "economic", "pivoting": True}), ("svdvals", (a.T,), {})]
        calls += [("lstsq", (a, b), {}), ("lstsq", (a.T, b[: shape[1]]), {})]
    for name, args, kwargs in calls:
        # SciPy 1.18 sums the residues with an error that grows with their number.
        given = [x.astype(np.promote_types(dtype, "d")) if name == "lstsq" else x for x in args]
        expected = _flat(getattr(scipy.linalg, name)(*given, **kwargs))
        for function in candidates("cpp", name, *args, **kwargs):
            for ours, theirs in zip(_flat(function(*args, **kwargs)), expected, strict=True):
                scale = np.linalg.norm(theirs) or 1
                assert_allclose(
                    ours / scale, theirs / scale, **tolerance, err_msg=f"{name} {kwargs}"
                )
            assert function.reruns == 0


def _flat(result):
    return [x for part in result for x in _flat(part)] if type(result) is tuple else [result]


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(6, 4), (4, 6)])
def test_singular_vectors_do_not_depend_on_the_winner(dtype, shape):
    a = oracle.gaussian(np.random.default_rng(7), shape, dtype)
    first, *others = (x for b in ITERATING for x in served(b, "svd", a, full_matrices=False))
    assert others
    for result in others:
        for ours, theirs in zip(result, first, strict=True):
            assert_allclose(ours, theirs, atol=1e-12)


def test_a_tolerance_is_no_part_of_the_problem():
    planner, a = Planner(wisdom="w.json"), np.diag([4, 2, 1, 0.1])
    for _ in range(40):
        for rank, rtol in enumerate([1.5, 0.6, np.float32(0.3), np.float64(0.1), 0]):
            assert planner.pinv(a, rtol=rtol, return_rank=True)[1] == rank
            assert planner.pinv(a, atol=4 * rtol, rtol=0, return_rank=True)[1] == rank
            assert planner.lstsq(a, a, rtol)[2] == scipy.linalg.lstsq(a, a, rtol)[2]
    keys = ["lstsq(f64[4,4], f64[4,4])", "pinv(f64[4,4], return_rank=True)"]
    assert sorted(planner.stats()) == keys
    planner.export_wisdom("out.json")
    assert sorted(stored("out.json")) == keys
    deployed = Planner(wisdom="out.json", wisdom_only=True)
    assert deployed.pinv(a, atol=1.234, return_rank=True)[1] == 2
    for plan in (planner.plan("pinv", a, rtol=0.3), planner.plan("pinv(f64[4,4], rtol=0.3)")):
        for function in (plan, pickle.loads(pickle.dumps(plan))):
            assert_allclose(function(a), np.diag([0.25, 0.5, 0, 0]))


def test_bad_flags_are_named():
    planner, a = Planner(), np.eye(2)
    with pytest.raises(ValueError, match="must be positive"):
        planner.pinv(a, atol=-1)
    with pytest.raises(TypeError, match="cond must be a real number"):
        planner.lstsq(a, a, cond="small")
    with pytest.raises(ValueError, match="'reduced'"):
        planner.qr(a, mode="reduced")
    with pytest.raises(UsageError, match="its flags are return_rank, check_finite, atol, rtol"):
        planner.plan("pinv(f64[2,2], rcond=0.1)")
    assert "goes to SciPy" in planner.explain("lstsq", a, a, lapack_driver="gelsy")
