"""A pytest plug-in that changes the last bits of what NumPy's and SciPy's own functions are given.

It routes nothing. $LAST_BITS is the seed.
"""

import os

import numpy as np

from linwise.interpose import targets

SEED = int(os.environ["LAST_BITS"])


def changed(a):
    """Zeros and symmetry stay, and the same array changes in the same way."""
    if type(a) is np.ndarray and a.dtype == int and a.ndim > 1:
        a = a.astype(float)  # As the function would.
    if type(a) is not np.ndarray or a.dtype.char not in "fdFD":
        return a
    steps = np.random.default_rng(SEED).integers(-1, 2, a.shape)
    if a.ndim > 1 and a.shape[-1] == a.shape[-2]:
        steps = np.tril(steps) + np.tril(steps, -1).mT
    with np.errstate(all="ignore"):
        return np.multiply(a, 1 + steps * np.finfo(a.dtype).eps, out=np.empty_like(a))


def replacement(target, original):
    def with_changed_operands(*args, **kwargs):
        if any(value for name, value in kwargs.items() if name.startswith("overwrite")):
            return original(*args, **kwargs)  # A copy would change where the result is.
        return original(*map(changed, args), **kwargs)

    return with_changed_operands if target.is_op else None


def pytest_configure():
    targets.replace_all(replacement)
