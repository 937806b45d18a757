"""How often routed vectors differ from the original's, and how often those differ from themselves
when the input's last bits change: python tests/agreement.py [eigh svd general torch]
"""

import functools
import sys
from typing import NamedTuple

import numpy as np
import scipy.linalg
from oracle import gaussian, h

import linwise

EIGH = {
    "numpy": np.linalg.eigh,
    "numpy, upper": functools.partial(np.linalg.eigh, UPLO="U"),
    "evr": scipy.linalg.eigh,
    "evd, upper": functools.partial(scipy.linalg.eigh, driver="evd", lower=False),
    "ev": functools.partial(scipy.linalg.eigh, driver="ev"),
}
SVD = {
    "numpy": np.linalg.svd,
    "gesdd": functools.partial(scipy.linalg.svd, full_matrices=False),
    "gesvd": functools.partial(scipy.linalg.svd, lapack_driver="gesvd"),
}


def _in_torch(name, **flags):
    def function(a):
        import torch

        results = getattr(torch.linalg, name)(torch.tensor(a), **flags)
        return [x.numpy(force=True) for x in results]

    return function


TORCH = {
    "eigh": _in_torch("eigh"),
    "eigh, upper": _in_torch("eigh", UPLO="U"),
    "svd": _in_torch("svd"),
}


def _values_of(function):
    """As a row, whose columns are then compared as vectors are."""
    return lambda a: (a, function(a)[..., None, :])


GENERAL = {
    "numpy eig": np.linalg.eig,
    "numpy eigvals": _values_of(np.linalg.eigvals),
    "eig": scipy.linalg.eig,
    "eigvals": _values_of(scipy.linalg.eigvals),
    "schur": scipy.linalg.schur,
    "order in schur": _values_of(lambda a: scipy.linalg.schur(a)[0].diagonal(0, -2, -1)),
}


def _band(a, below, above):
    return np.triu(np.tril(a, above), -below)


def _in_blocks(random, a):
    rows, cols = (np.arange(side) * 3 // side for side in a.shape)
    return np.where(rows[:, None] == cols, a, 0)


def _of_half_rank(random, a):
    half = a[:, : (min(a.shape) + 1) // 2]
    return half @ h(half if a.shape[0] == a.shape[1] else a.T[:, : half.shape[1]])


def _one_entry_a_row(random, a):
    return np.where(random.integers(a.shape[1], size=(len(a), 1)) == np.arange(a.shape[1]), a, 0)


# Each makes its kind of matrix out of a Gaussian one.
FAMILIES = {
    "dense": lambda random, a: a,
    "diagonal": lambda random, a: _band(a, 0, 0),
    "diagonal with repeats": lambda random, a: _band(np.round(a), 0, 0),
    "block-diagonal": _in_blocks,
    "tridiagonal": lambda random, a: _band(a, 1, 1),
    "Toeplitz": lambda random, a: _band(a.flat[0] + 0 * a, 1, 1) + np.eye(*a.shape),
    "triangular": lambda random, a: np.triu(a),
    "small integers": lambda random, a: np.round(a),
    "sparse": lambda random, a: np.where(random.random(a.shape) < 0.2, a, 0),
    "sparse, with negative zeros": lambda random, a: -np.where(random.random(a.shape) < 0.2, a, 0),
    "one entry a row": _one_entry_a_row,
    "real entries": lambda random, a: a.real,
    "half rank": _of_half_rank,
    "symmetric": lambda random, a: a + h(a) if a.shape[0] == a.shape[1] else a,
    "skew": lambda random, a: a - h(a) if a.shape[0] == a.shape[1] else a,
    "graded": lambda random, a: a * np.outer(*(np.geomspace(1, 1e-3, side) for side in a.shape)),
}


def matrices(random, family, count, shape, dtype):
    each = [FAMILIES[family](random, gaussian(random, shape, dtype)) for _ in range(count)]
    return np.array(each, dtype)


def with_other_last_bits(random, a):
    """Zeros stay as they are."""
    parts = a.view(a.real.dtype)
    steps = random.integers(-1, 2, parts.shape) * np.finfo(a.dtype).eps
    return (parts * (1 + steps)).astype(parts.dtype).view(a.dtype)


def vectors_of(function, stack, is_stacked):
    """Those of every factor, as stacks of columns."""
    results = function(stack) if is_stacked else zip(*map(function, stack), strict=True)
    first, *others = map(np.array, results)
    return others if len(others) == 1 else [first, others[1].mT]


class Counts(NamedTuple):
    """Of matrices."""

    total: int
    routed: int  # That have some other vector when routed.
    own: int  # That have one when their last bits change.
    by_original: int  # Whose routed result has the original's very bits.

    def __add__(self, other):
        return Counts(*np.add(self, other).tolist())


def assert_promise(found):
    """Both counts are random, so the first may exceed the second by three standard deviations."""
    assert found.routed <= found.own + 3 * np.sqrt(2 * found.own + 1), found


def total(each):
    return functools.reduce(Counts.__add__, each)


def _differing(ours, theirs):
    """The number of vectors for each matrix."""
    apart = (np.linalg.norm(x - y, axis=-2) for x, y in zip(ours, theirs, strict=True))
    return sum((~(distances < 0.1)).sum(-1) for distances in apart)


def counts(random, function, stack, is_stacked=False):
    theirs = vectors_of(function, stack, is_stacked)
    own = _differing(vectors_of(function, with_other_last_bits(random, stack), is_stacked), theirs)
    with linwise.install():
        ours = vectors_of(function, stack, is_stacked)
    routed, same = _differing(ours, theirs), (ours[0] == theirs[0]).all((1, 2))
    found = len(stack), (routed > 0).sum(), (own > 0).sum(), same.sum()
    return Counts(*map(int, found))


def random_shape(random, low, high, is_square):
    n = int(np.exp(random.uniform(np.log(low), np.log(high + 1))))
    longer = n if is_square else int(n * random.choice([1, 1.3, 1.7, 2, 5]))
    return (longer, n)[:: random.choice([1, -1])]


def survey(random, function, family, dtypes, low, high, shapes, count):
    """Over random shapes, alone and stacked in turn."""
    found = Counts(*[0] * 4)
    for i in range(shapes):
        shape = random_shape(random, low, high, function not in (*SVD.values(), TORCH["svd"]))
        stack = matrices(random, family, count, shape, dtypes[i // 2 % len(dtypes)])
        found += counts(random, function, stack, is_stacked=i % 2)
    return found


def main():
    linwise.planner = linwise.Planner(wisdom=":memory:")
    random, bands = np.random.default_rng(0), [(2, 32, 40, 100), (33, 300, 12, 8)]
    structured = [name for name in FAMILIES if name != "dense"]
    print("Matrices with another vector, in percent: routed / with other last bits")
    groups = {"eigh": EIGH, "svd": SVD, "general": GENERAL, "torch": TORCH}
    for op in sys.argv[1:] or groups:
        for name, function in groups[op].items():
            cells = []
            for families, dtypes in [(["dense"], "dD"), (["dense"], "fF"), (structured, "dDfF")]:
                for low, high, shapes, count in bands:
                    size = (shapes, count) if len(families) == 1 else (8, count // 5 + 1)
                    each = (survey(random, function, x, dtypes, low, high, *size) for x in families)
                    whole, routed, own, _ = total(each)
                    cells.append(f"{100 * routed / whole:.1f} / {100 * own / whole:.1f}")
            print(f"| `{op}`, {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
