"""What a backend offers for `einsum`, and where the prior puts it."""

import functools
from collections.abc import Iterator

from linwise.backends.base import Candidate
from linwise.backends.contraction.order import Order
from linwise.backends.contraction.runner import Contraction
from linwise.backends.contraction.steps import Arithmetic
from linwise.core import references
from linwise.tasks.base import Task
from linwise.tasks.einsum import Einsum
from linwise.tasks.matmul import suits_blas

_order_of = functools.lru_cache(4)(Order)  # Each backend asks about the same task in turn.


def loop(task: Task, name: str) -> Candidate:
    assert isinstance(task, Einsum)
    run = functools.partial(references.einsum, task.subscripts)
    return Candidate(name, lambda: run, prior=3, takes_any_size=True)


def pairwise(task: Task, name: str, arithmetic: Arithmetic, is_blas: bool) -> Iterator[Candidate]:
    """Nothing if no order fits in memory."""
    assert isinstance(task, Einsum)
    if not (order := _order_of(task)).steps:
        return
    prefers_blas = suits_blas(*order.largest_product)
    prior = 4 if not order.is_likely_to_gain else 1 if is_blas == prefers_blas else 2
    build = functools.partial(Contraction, task, order, arithmetic)
    yield Candidate(name, build, prior=prior, takes_any_size=True)
