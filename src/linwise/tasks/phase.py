"""The rule that settles the sign, or the phase, of an eigenvector or a singular vector."""

from typing import Any

import numpy as np

from linwise.tasks.library import Library

# A vector is scaled so that its first entry above this share of the largest is real and positive.
# Taking the largest itself would let rounding decide vectors such as (1, -1).
LEADING_SHARE = 0.37


def _fixed(library: Library, vectors: Any) -> tuple[Any, Any]:
    """The columns under the rule, and a row of the phases that were taken out of them."""
    xp, dtype, sizes = library.xp, library.dtype_of(vectors), abs(vectors)
    is_large = sizes >= LEADING_SHARE * xp.amax(sizes, axis=-2, keepdims=True)
    is_leader = is_large & (xp.cumsum(library.cast(is_large, np.dtype(np.int32)), axis=-2) == 1)
    leaders = xp.sum(xp.where(is_leader, vectors, 0), axis=-2, keepdims=True)
    phases = leaders / library.cast(abs(leaders), dtype)
    turned = vectors * library.turned(phases, False, True)
    if dtype.kind == "c":
        turned = xp.where(is_leader, library.real_part(turned), turned)
    return turned, phases


def with_fixed_phase(library: Library, vectors: Any) -> Any:
    return _fixed(library, vectors)[0]


def with_fixed_phases(library: Library, u: Any, vh: Any) -> tuple[Any, Any]:
    """Each row of `vh` follows its column of `u`, if it has one."""
    if 0 in tuple(u.shape):
        return u, vh
    u, phases = _fixed(library, u)
    shifts = library.turned(phases, True, False)[..., : library.length(vh, -2), :]
    has_column = library.indices(vh, -2)[:, None] < library.length(u, -1)
    return u, vh * library.xp.where(has_column, library.with_zero_rows(shifts, vh), 1)
