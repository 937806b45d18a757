"""`numpy.linalg`, on the default planner.

    from linwise import linalg
    values, vectors = linalg.eigh(a)

It has every name of NumPy's module, with the same signatures, results and errors. Eigenvectors and
singular vectors have linwise's signs. Whatever no op can serve is NumPy's own.
"""

from linwise.api.numpy_functions import FUNCTIONS as _FUNCTIONS

__all__ = list(_FUNCTIONS)

globals().update(_FUNCTIONS)
