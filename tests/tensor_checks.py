"""What must hold for the tensors of any framework."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

from linwise import UsageError
from linwise.core.problem import leaves, map_leaves
from linwise.ops import OPS

RANDOM = np.random.default_rng(0)
A, B = oracle.conditioned(RANDOM, (2,), 4, "d", hermitian=True), RANDOM.random((2, 4, 3))


FAIL_ON_ZEROS = (
    "solve_triangular",
    "cholesky",
    "cho_factor",
    "cho_solve",
    "lu_solve",
    "solve",
    "inv",
)

# The other ops have no derivative of their own, so a framework that follows them runs its own.
WITH_PULLBACKS = [name for name in OPS if name not in ("eig", "eigvals", "schur", "expm", "einsum")]
WITH_LOSSES = [*WITH_PULLBACKS, "eigvals", "expm", "einsum"]


def check_kind_and_result(planner, name, make, expected_type, to_numpy):
    shapes = [((), 4, (4,), np.float32), ((3,), 3, (3, 3), np.complex128)]
    for flags in [flags for flags in oracle.FLAGS[name] if not flags.get("extra_rows")]:
        for shape in shapes:
            args, kwargs, judge = oracle.example(name, flags, RANDOM, *shape)
            tensors = map_leaves(lambda x: make(x) if hasattr(x, "shape") else x, args)
            is_tracked = getattr(tensors[0], "requires_grad", False)
            if is_tracked and (kwargs.get("pivoting") or kwargs.get("mode") == "raw"):
                with pytest.raises(UsageError, match="would drop gradients"):
                    planner.qr(*tensors, **kwargs)
                continue
            if is_tracked and name == "schur":
                with pytest.raises(UsageError, match="would drop gradients"):
                    planner.schur(*tensors, **kwargs)
                continue
            result = getattr(planner, name)(*tensors, **kwargs)
            if not isinstance(result, tuple):
                assert isinstance(result, expected_type) and judge(to_numpy(result)) < 30
                continue
            assert isinstance(leaves(result[:1])[0], expected_type)
            parts = map_leaves(
                lambda x: to_numpy(x) if isinstance(x, expected_type) else x, (*result,)
            )
            if name == "eigh":
                assert_allclose(parts[1], planner.eigh(*args, **kwargs)[1], atol=1e-4)
            else:
                assert judge(type(result)(*parts) if name == "slogdet" else parts) < 30


def check_scipys_errors(planner, make):
    singular = make(np.array([[1.0, 1.0], [0.0, 0.0]]))
    for call in (planner.solve_triangular, planner.solve):
        with pytest.raises(np.linalg.LinAlgError):
            call(singular, np.ones(2))
    for indefinite in (-A, 0j - A):
        with pytest.raises(np.linalg.LinAlgError):
            planner.cholesky(make(indefinite))
    with pytest.raises(ValueError, match="infs or NaNs"):
        planner.det(make(A * np.inf))
    with pytest.warns(RuntimeWarning, match="exactly zero"):
        assert_allclose(planner.lu_factor(singular)[0], singular)
    with pytest.raises(ValueError, match="pivot"):
        planner.lu_solve((make(A[0]), np.array([0, 1, 4, 3])), B[0])


def check_errors_nan(planner, name, call, make):
    # TensorFlow compares complex pivots by another measure than LAPACK.
    for dtype in "d" if name in ("lu_factor", "lu") else "dD":
        _check_errors_nan(planner, name, call, make, dtype)


def _check_errors_nan(planner, name, call, make, dtype):
    """`call(function, *tensors)` runs it in the way under test. Matrices 1 and 2 are bad."""
    flags = {"lower": True} if name == "solve_triangular" else {}
    args, kwargs, _ = oracle.example(name, flags, RANDOM, (4,), 3, (4, 3, 2), dtype)
    arrays = [leaf for leaf in leaves(args) if hasattr(leaf, "shape")]
    arrays[0][1, 2, 0] = np.inf
    arrays[0][2] *= name not in FAIL_ON_ZEROS

    def function(*values):
        supply = iter(values)
        given = map_leaves(lambda x: next(supply) if hasattr(x, "shape") else x, args)
        result = getattr(planner, name)(*given, **kwargs, errors="nan")
        return result[0] if isinstance(result, tuple) else result

    # A framework's own eigenvalues come in another order.
    seen = (lambda x: np.sort(np.round(x, 9))) if name in ("eig", "eigvals") else np.asarray
    expected = seen(function(*arrays))
    assert np.isnan(expected[1]).all() and np.isfinite(expected[[0, 3]]).all()
    assert_allclose(seen(call(function, *map(make, arrays))), expected, atol=1e-12)


CANCELLING = np.float32([[10001, 10000], [10000, 9999]])


def polar(u, values, vh):
    """Not quite the matrix again, and free of the vectors' signs."""
    return u * values[..., None, :] ** 0.5 @ vh


def losses(linalg, own):
    """For each op, a function of a and b through the planner and through the framework."""
    pivots = np.array([[2, 1, 3, 3]] * 2, np.int32)
    return {
        "solve_triangular": lambda a, b: linalg.solve_triangular(a, b, lower=True),
        "matmul": linalg.matmul,
        "cholesky": lambda a, b: linalg.cholesky(a, lower=True),
        "cho_factor": lambda a, b: linalg.cho_factor(a, lower=True)[0],
        "cho_solve": lambda a, b: linalg.cho_solve((own["cholesky"](a, b), True), b),
        "lu_factor": lambda a, b: linalg.lu_factor(a)[0],
        "lu_solve": lambda a, b: linalg.lu_solve((a, pivots), b),
        "lu": lambda a, b: linalg.lu(a, permute_l=True)[0] + linalg.lu(a)[2],
        "solve": linalg.solve,
        "inv": lambda a, b: linalg.inv(a),
        "det": lambda a, b: linalg.det(a),
        "slogdet": lambda a, b: linalg.slogdet(a)[1],
        "eigh": lambda a, b: linalg.eigh(a)[1] ** 4 * linalg.eigh(a)[0][..., None],
        "eigvalsh": lambda a, b: linalg.eigvalsh(a),
        "qr": lambda a, b: linalg.qr(a @ b, mode="economic")[0] @ linalg.qr(b, mode="r")[:, :3],
        "svd": lambda a, b: polar(*linalg.svd(a @ b, full_matrices=False)),
        "svdvals": lambda a, b: linalg.svdvals(a @ b),
        "lstsq": lambda a, b: linalg.lstsq(b, a)[0],
        "pinv": lambda a, b: linalg.pinv(a @ b),
        "eigvals": lambda a, b: abs(linalg.eigvals((a @ b)[:, 1:])),
        "expm": lambda a, b: linalg.expm((a @ b)[:, 1:]),
        "einsum": lambda a, b: linalg.einsum("nij,njk,nil->kl", a, b, b),
    }


def check_in_graph(planner, name, run):
    """`run(function, *arrays)` compiles the function and calls it. One stack is broadcast."""
    flags = next(flags for flags in oracle.FLAGS[name] if not flags.get("extra_rows"))
    for shape in [((3, 5), 3, (3, 1, 3, 2), np.float32), ((), 20, (20,), np.complex128)]:
        args, kwargs, _ = oracle.example(name, flags, RANDOM, *shape)

        def function(*values, args=args, kwargs=kwargs):
            supply = iter(values)
            given = map_leaves(lambda x: next(supply) if hasattr(x, "shape") else x, args)
            result = leaves((getattr(planner, name)(*given, **kwargs),))
            return result[:1] if name in ("cho_factor", "lstsq") else leaves((tuple(result),))

        arrays = [leaf for leaf in leaves(args) if hasattr(leaf, "shape")]
        for ours, expected in zip(run(function, *arrays), function(*arrays), strict=True):
            assert np.asarray(ours).dtype == np.asarray(expected).dtype
            assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
