"""Seeded stacks of matrices that tame random samples never resemble."""

import numpy as np
import oracle
from support import record_field

COUNT = 19  # More than a vector has lanes, and no multiple of them.


def _grades(random, n, dtype):
    """Sizes as far apart as lets a two-sided grading stay clear of a warning."""
    spread = np.finfo(dtype).eps ** -0.25
    sizes = np.geomspace(spread**0.5, spread**-0.5, n)
    return random.permuted(np.tile(sizes, (COUNT, 1)), axis=1)


def integers(random, shape, dtype, most=4):
    values = random.integers(-most, most + 1, (*shape, 2)) @ [1, 1j]
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def regular(family, random, n, dtype, definite=False):
    a = oracle.conditioned(random, (COUNT,), n, dtype, condition=4, hermitian=definite)
    grades, limits = _grades(random, n, dtype), np.finfo(dtype)
    match family:
        case "graded rows" | "graded columns" if not definite:
            a = a * grades[..., None] ** 2
            a = a if family == "graded rows" else a.mT
        case "graded rows" | "graded columns":
            grades = grades if family == "graded rows" else -np.sort(-grades)
            a = a * (grades[..., None] * grades[:, None])
        case "small integers":
            a = integers(random, (3 * COUNT, n, n), dtype)
            a = a[np.linalg.cond(a).argsort()[:COUNT]]
            a = a @ oracle.h(a) + np.eye(n) if definite else a
        case "tiny" | "huge":
            a = a * float(limits.tiny if family == "tiny" else limits.max) ** 0.8
        case "record field":
            return record_field(a)
    return np.ascontiguousarray(a, dtype)


REGULAR = ("graded rows", "graded columns", "small integers", "tiny", "huge", "record field")


def singular(family, random, count, n, dtype, definite=False):
    """Of small integers, so exactly singular in any precision."""
    rank = {"rank one": 1, "half rank": (n + 1) // 2}.get(family, n - 1)
    left = integers(random, (count, n, rank), dtype, 9 if rank == 1 else 3)
    if definite and family != "repeated row":
        return left @ oracle.h(left)
    if family != "repeated row":
        return left @ integers(random, (count, rank, n), dtype, 3)
    a = integers(random, (count, n, n), dtype, 9)
    a[:, -1] = a[:, 0]
    return a @ oracle.h(a) if definite else a


SINGULAR = ("repeated row", "rank one", "half rank", "one short of full rank")
