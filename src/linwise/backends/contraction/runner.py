"""Runs an order of steps on operands of any sizes and strides.

Each entry of the result is the plain sum, regrouped, so its error is within that sum's bound
unless an intermediate underflows. A result that is not finite is doubted.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from linwise.backends.contraction.order import MOST_ROOM, Groups, Lengths, Order, Step, size
from linwise.core import references
from linwise.core.problem import Array, DType, Operand, Shape
from linwise.tasks.base import Runner
from linwise.tasks.einsum import Einsum
from linwise.tasks.matmul import Matmul

ProductFor = Callable[[Matmul], Runner]  # Its runner gives an array only if that is finite.

_MOST_LAYOUTS = 64
_SMALL_COPY = 2**26  # Bytes.


class _Term(NamedTuple):
    labels: str  # By its axes.
    in_memory: str  # From the slowest to the fastest.


def _in_memory(labels: str, strides: Shape) -> str:
    return "".join(sorted(labels, key=lambda x: -abs(strides[labels.index(x)])))


def _is_costly_to_copy(x: Array) -> bool:
    """As a broadcast array is, or a view of sliding windows."""
    span = sum(abs(stride) * (n - 1) for stride, n in zip(x.strides, x.shape, strict=True))
    return x.nbytes > max(MOST_ROOM * (span + x.itemsize), _SMALL_COPY)


class Contraction:
    def __init__(self, task: Einsum, order: Order, product_for: ProductFor) -> None:
        self._task, self._order, self._product_for = task, order, product_for
        self._runners: dict[tuple[Shape, ...], Runner] = {}

    def __call__(self, *operands: Array) -> Any:
        key = (*[x.shape for x in operands], *[x.strides for x in operands])
        if (run := self._runners.get(key)) is None:
            if len(self._runners) >= _MOST_LAYOUTS:
                self._runners.clear()
            run = self._runners[key] = self._runner_for(operands)
        return run(*operands)

    def _runner_for(self, operands: Sequence[Array]) -> Runner:
        task, order, dtype = self._task, self._order, self._task.dtype
        lengths = task.labels.lengths([x.shape for x in operands])
        if any(map(_is_costly_to_copy, operands)) or not order.fits(order.steps, lengths):
            return lambda *operands: None
        # NumPy lays out its result by the operands' strides, which their corners have too.
        corners = (x[(*[slice(2)] * x.ndim, ...)] for x in operands)
        model = np.asarray(references.einsum(task.subscripts, *corners))
        wanted = _in_memory(order.result, model.squeeze().strides)
        terms = [
            _Term(labels, _in_memory(labels, x.squeeze().strides))
            for labels, x in zip(order.operands, operands, strict=True)
        ]
        steps = []
        for step in order.steps:
            inputs = [terms[place] for place in step.places]
            terms = [term for place, term in enumerate(terms) if place not in step.places]
            if step.is_product:
                run, labels = self._product(inputs, step, "" if terms else wanted, lengths)
            else:
                labels = step.result if terms else wanted
                subscripts = f"{','.join(term.labels for term in inputs)}->{labels}"
                run = functools.partial(references.einsum, subscripts, dtype=dtype, order="C")
            steps.append((step.places[::-1], run))
            terms.append(_Term(labels, labels))
        shape = tuple(lengths[x] for x in task.labels.result)
        finish = _finishing(terms[0].labels, wanted, order.result, shape)
        may_underflow, ends_unchecked = len(operands) > 2, not order.steps[-1].is_product

        def contract(*operands: Array) -> Any:
            if may_underflow and _could_lose_digits(operands, dtype):
                return None
            arrays = [x.squeeze() for x in operands]
            for places, run in steps:
                if (made := run(*[arrays.pop(place) for place in places][::-1])) is None:
                    return None
                arrays.append(made)
            return None if ends_unchecked and not np.isfinite(made).all() else finish(made)

        return contract

    def _product(
        self, inputs: Sequence[_Term], step: Step, wanted: str, lengths: Lengths
    ) -> tuple[Runner, str]:
        """Each group of labels keeps the order of the largest array, which then needs no copy."""
        is_turned = bool(wanted) and wanted[-1] not in inputs[1].labels
        a, b = inputs[::-1] if is_turned else inputs
        orders = sorted((a.in_memory, b.in_memory, wanted), key=lambda x: -size(x, lengths))
        stack, rows, summed, cols = (
            "".join(sorted(group, key=next(x for x in orders if {*group} <= {*x}).index))
            for group in Groups.of(a.labels, b.labels, step.result)
        )
        axes_of_a = [*map(a.labels.index, stack + rows + summed)]
        axes_of_b = [*map(b.labels.index, stack + summed + cols)]
        m, k, n = (size(group, lengths) for group in (rows, summed, cols))
        outer, dtype = [lengths[x] for x in stack], self._task.dtype
        shape_of_a, shape_of_b = (*outer, m, k), (*outer, k, n)
        multiply = self._product_for(Matmul(Operand(dtype, shape_of_a), Operand(dtype, shape_of_b)))
        shape = [lengths[x] for x in stack + rows + cols]

        def run(x: Array, y: Array) -> Array | None:
            x, y = (y, x) if is_turned else (x, y)
            product = multiply(
                np.asarray(x.transpose(axes_of_a).reshape(shape_of_a), dtype),
                np.asarray(y.transpose(axes_of_b).reshape(shape_of_b), dtype),
            )
            return product.reshape(shape) if type(product) is np.ndarray else None

        return run, stack + rows + cols


def _finishing(made: str, wanted: str, result: str, shape: Shape) -> Runner:
    """From the last step's array in C order to the result, with the `wanted` order in memory."""
    if not shape:
        return lambda x: x[()]
    to_wanted, to_result = [*map(made.index, wanted)], [*map(wanted.index, result)]
    return lambda x: (
        np.asarray(x.transpose(to_wanted), order="C").transpose(to_result).reshape(shape)
    )


@np.errstate(all="ignore")
def _could_lose_digits(operands: Sequence[Array], dtype: DType) -> bool:
    """Whether a product could underflow, and a later factor bring that error into the normal range.

    In NumPy's order the large factor may come first.
    """
    limits = np.finfo(dtype)
    gain = math.prod(max(float(abs(x).max()), 1) for x in operands)
    if gain * float(limits.eps) <= 1:
        return False
    least = math.prod(float(np.min(abs(x), where=x != 0, initial=1)) for x in operands)
    return not least >= float(limits.tiny)
