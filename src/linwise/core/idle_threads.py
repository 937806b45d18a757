"""Keeps OpenBLAS's idle threads from spinning on the cores that the next call needs."""

import os

# As a power of two of cycles: about 0.1 ms, for the default's 0.1 s. That still bridges the gaps
# inside one factorisation.
_TIMEOUT = "18"


def shorten_spinning() -> None:
    """Each OpenBLAS reads this as it loads: NumPy's, and later SciPy's."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _TIMEOUT)
