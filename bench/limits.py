"""What the machine can do at best, by the faster of NumPy's product and our own."""

import functools

import numpy as np
from timing import burst

from linwise import Planner


def _fastest(a, b):
    products = np.matmul, Planner(wisdom=":memory:", effort="estimate", backends=["cpp"]).matmul
    return min(burst(functools.partial(product, a, b)) for product in products * 5)


@functools.cache
def bandwidth(nbytes):
    """Bytes read a second, from whichever cache holds that many."""
    a = np.ones((nbytes // (8 * 1024), 1024))
    return a.nbytes / _fastest(a, a[0])


def flop_rate():
    a = np.ones((2000, 2000))
    return 2 * 2000**3 / _fastest(a, a)
