"""What SciPy's signatures have in common."""

from typing import Any

import numpy as np

from linwise.core.namesakes import scipy_linalg
from linwise.ops.base import Op
from linwise.tasks.matrices import plainly_stored

_TRANS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


class ScipyOp(Op):
    def reference(self, *operands: Any, **flags: Any) -> Any:
        return scipy_linalg(self.name)(*map(plainly_stored, operands), **flags)


def trans_code(trans: Any) -> int:
    if not isinstance(trans, str | int | np.integer | np.bool_) or trans not in _TRANS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANS[trans]


def trans_options(code: int) -> dict[str, bool]:
    return {"transpose": code > 0, "conjugate": code == 2}
