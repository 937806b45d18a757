"""An order's steps, made ready for operands of given sizes and strides."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from linwise.backends.contraction.costs import Groups, Lengths, size
from linwise.backends.contraction.order import Order, Step
from linwise.core import references
from linwise.core.problem import Array, DType, Operand, Shape
from linwise.tasks.base import Runner
from linwise.tasks.matmul import Matmul


class Arithmetic(NamedTuple):
    """What a backend supplies."""

    product_for: Callable[[Matmul], Runner]  # Its runner gives an array only if that is finite.
    copy_into: Callable[[Array, Array], object]  # The target comes first.


class _Term(NamedTuple):
    labels: str  # By its axes.
    in_memory: str


def in_memory(labels: str, strides: Shape) -> str:
    """From the slowest to the fastest."""
    return "".join(sorted(labels, key=lambda x: -abs(strides[labels.index(x)])))


class Steps:
    """It takes operands with no axis of length 1, and gives None unless the result is finite.

    The result's axes are in the order `wanted`, and lie so in memory if that costs no copy.
    """

    def __init__(
        self, order: Order, arithmetic: Arithmetic, like: Sequence[Array], wanted: str
    ) -> None:
        self._arithmetic, self._dtype = arithmetic, np.result_type(*like)
        pairs = [*zip(order.operands, like, strict=True)]
        lengths = {x: n for labels, a in pairs for x, n in zip(labels, a.shape, strict=True)}
        terms = [_Term(labels, in_memory(labels, a.strides)) for labels, a in pairs]
        self._steps: list[tuple[Sequence[int], Runner]] = []
        for step in order.steps:
            inputs = [terms[place] for place in step.places]
            terms = [term for place, term in enumerate(terms) if place not in step.places]
            if step.is_product:
                run, labels = self._product(inputs, step, "" if terms else wanted, lengths)
            else:
                labels = step.result if terms else wanted
                subscripts = f"{','.join(term.labels for term in inputs)}->{labels}"
                run = functools.partial(references.einsum, subscripts, dtype=self._dtype)
            self._steps.append((step.places[::-1], run))
            terms.append(_Term(labels, labels))
        self._axes, self._is_checked = [*map(labels.index, wanted)], step.is_product

    def __call__(self, *operands: Array) -> Array | None:
        arrays = list(operands)
        for places, run in self._steps:
            if (made := run(*[arrays.pop(place) for place in places][::-1])) is None:
                return None
            arrays.append(made)
        is_sound = self._is_checked or np.isfinite(made).all()
        return np.asarray(made).transpose(self._axes) if is_sound else None

    def _product(
        self, inputs: Sequence[_Term], step: Step, wanted: str, lengths: Lengths
    ) -> tuple[Runner, str]:
        """Each group of labels keeps the order of the largest array, which then needs no copy."""
        is_turned = bool(wanted) and wanted[-1] not in inputs[1].labels
        a, b = inputs[::-1] if is_turned else inputs
        orders = sorted((a.in_memory, b.in_memory, wanted), key=lambda x: -size(x, lengths))
        stack, rows, summed, cols = (
            "".join(sorted(group, key=next(x for x in orders if {*group} <= {*x}).index))
            for group in Groups.of((a.labels, b.labels), step.result)
        )
        outer, (m, k, n) = (
            [lengths[x] for x in stack],
            (size(x, lengths) for x in (rows, summed, cols)),
        )
        left, right = Operand(self._dtype, (*outer, m, k)), Operand(self._dtype, (*outer, k, n))
        as_left = self._as_matrices(a, stack, rows, summed, left.shape)
        as_right = self._as_matrices(b, stack, summed, cols, right.shape)
        multiply = self._arithmetic.product_for(Matmul(left, right))
        shape = [lengths[x] for x in stack + rows + cols]

        def run(x: Array, y: Array) -> Array | None:
            x, y = (y, x) if is_turned else (x, y)
            product = multiply(as_left(x), as_right(y))
            return product.reshape(shape) if type(product) is np.ndarray else None

        return run, stack + rows + cols

    def _as_matrices(self, term: _Term, stack: str, rows: str, cols: str, shape: Shape) -> Runner:
        axes, dtype = [*map(term.labels.index, stack + rows + cols)], self._dtype
        are_joined = rows in term.in_memory and cols in term.in_memory
        if are_joined and (not rows + cols or term.in_memory[-1] in rows + cols):
            return lambda x: np.asarray(x.transpose(axes).reshape(shape), dtype)
        copy = functools.partial(copied, self._arithmetic, dtype)
        return lambda x: copy(x.transpose(axes)).reshape(shape)


def copied(arithmetic: Arithmetic, dtype: DType, x: Array) -> Array:
    """In C order."""
    arithmetic.copy_into(copy := np.empty(x.shape, dtype), x)
    return copy
