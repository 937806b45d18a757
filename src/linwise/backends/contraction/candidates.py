"""What a backend offers for `einsum`, and where the prior puts it."""

import functools
import math
from collections.abc import Iterator

from linwise.backends.base import Candidate
from linwise.backends.contraction.order import Groups, Order, size
from linwise.backends.contraction.runner import Contraction, ProductFor
from linwise.core import references
from linwise.tasks.base import Task
from linwise.tasks.einsum import Einsum
from linwise.tasks.matmul import suits_blas

_order_of = functools.lru_cache(4)(Order)  # Each backend asks about the same task in turn.


def loop(task: Task, name: str) -> Candidate:
    assert isinstance(task, Einsum)
    run = functools.partial(references.einsum, task.subscripts)
    return Candidate(name, lambda: run, prior=3, takes_any_size=True)


def pairwise(task: Task, name: str, product_for: ProductFor, is_blas: bool) -> Iterator[Candidate]:
    """Nothing if no order fits in memory."""
    assert isinstance(task, Einsum)
    if not (order := _order_of(task)).steps:
        return
    pairs = (
        Groups.of(step.inputs[0], step.inputs[1], step.result)
        for step in order.steps
        if step.is_product
    )
    sides = [[size(group, task.lengths) for group in groups] for groups in pairs]
    prefers_blas = bool(sides) and suits_blas(*max(sides, key=math.prod))
    prior = 4 if not order.is_likely_to_gain else 1 if is_blas == prefers_blas else 2
    build = functools.partial(Contraction, task, order, product_for)
    yield Candidate(name, build, prior=prior, takes_any_size=True)
