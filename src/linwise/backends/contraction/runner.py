"""Runs an order of steps on operands of any sizes and strides, a slice at a time.

Each entry of the result is the plain sum, regrouped, so its error is within that sum's bound
unless an intermediate underflows. That, and a result that is not finite, is doubted.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.backends.contraction.order import MOST_ROOM, Order, Slices
from linwise.backends.contraction.steps import Arithmetic, Steps, copied, in_memory
from linwise.core import references
from linwise.core.problem import Array, DType, Shape
from linwise.tasks.base import Runner
from linwise.tasks.einsum import Einsum

_MOST_LAYOUTS = 64
_SMALL_COPY = 2**26  # Bytes.


class Contraction:
    def __init__(self, task: Einsum, order: Order, arithmetic: Arithmetic) -> None:
        self._task, self._order, self._arithmetic = task, order, arithmetic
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
        slices = order.slices(order.steps, lengths)
        if not slices or any(map(_is_costly_to_copy, operands)):
            return lambda *operands: None
        # NumPy lays out its result by the operands' strides, which their corners have too.
        corners = (x[_cut([slice(2)] * x.ndim)] for x in operands)
        model = np.asarray(references.einsum(task.subscripts, *corners))
        wanted, like = in_memory(order.result, model.squeeze().strides), _squeezed(operands)
        if slices.number == 1:
            contract = self._whole(like, wanted)
        else:
            contract = self._sliced(like, wanted, slices, [lengths[x] for x in wanted])
        axes, shape = [*map(wanted.index, order.result)], [*map(lengths.get, task.labels.result)]

        def run(*operands: Array) -> Any:
            if len(operands) > 2 and _could_lose_digits(operands, dtype):
                return None
            if (made := contract(*_squeezed(operands))) is None:
                return None
            return made.transpose(axes).reshape(shape) if shape else made[()]

        return run

    def _whole(self, like: Sequence[Array], wanted: str) -> Runner:
        steps, arithmetic = Steps(self._order, self._arithmetic, like, wanted), self._arithmetic

        def contract(*operands: Array) -> Array | None:
            made = steps(*operands)
            return (
                made
                if made is None or made.flags.c_contiguous
                else copied(arithmetic, made.dtype, made)
            )

        return contract

    def _sliced(
        self, like: Sequence[Array], wanted: str, slices: Slices, shape: list[int]
    ) -> Runner:
        label, terms = slices.label, self._order.operands
        length = next(
            a.shape[x.index(label)] for x, a in zip(terms, like, strict=True) if label in x
        )
        ends = [length * number // slices.number for number in range(slices.number + 1)]
        parts, steps_by_length = [], dict[int, Steps]()
        for start, stop in itertools.pairwise(ends):
            *cuts, place = (
                _cut([slice(start, stop) if x == label else slice(None) for x in labels])
                for labels in (*terms, wanted)
            )
            if stop - start not in steps_by_length:
                pieces = [a[cut] for a, cut in zip(like, cuts, strict=True)]
                steps_by_length[stop - start] = Steps(self._order, self._arithmetic, pieces, wanted)
            parts.append((steps_by_length[stop - start], cuts, place))
        dtype, copy_into, is_summed = (
            self._task.dtype,
            self._arithmetic.copy_into,
            label not in wanted,
        )

        @np.errstate(all="ignore")
        def contract(*operands: Array) -> Array | None:
            result = (np.zeros if is_summed else np.empty)(shape, dtype)
            for steps, cuts, place in parts:
                if (
                    made := steps(*[a[cut] for a, cut in zip(operands, cuts, strict=True)])
                ) is None:
                    return None
                if is_summed:
                    result += made
                else:
                    copy_into(result[place], made)
            return None if is_summed and not np.isfinite(result).all() else result

        return contract


def _cut(slices: Sequence[slice]) -> Any:
    """An index that gives an array, even of one with no axes."""
    return *slices, ...


def _squeezed(operands: Sequence[Array]) -> list[Array]:
    return [x.squeeze() for x in operands]


def _is_costly_to_copy(x: Array) -> bool:
    """As a broadcast array is, or a view of sliding windows."""
    span = sum(abs(stride) * (n - 1) for stride, n in zip(x.strides, x.shape, strict=True))
    return x.nbytes > max(MOST_ROOM * (span + x.itemsize), _SMALL_COPY)


def _largest(x: Array) -> float:
    """Of its entries' parts."""
    if x.dtype.kind == "c":
        x = x[..., None].view(x.real.dtype)
    return max(float(x.max()), -float(x.min()))


def _could_lose_digits(operands: Sequence[Array], dtype: DType) -> bool:
    """Whether a product could underflow, and a later factor bring that error into the normal range.

    In NumPy's order the large factor may come first.
    """
    limits = np.finfo(dtype)
    if math.prod([max(_largest(x), 1) for x in operands]) * float(limits.eps) <= 1:
        return False
    with np.errstate(all="ignore"):
        least = [float(np.min(abs(x), where=x != 0, initial=1)) for x in operands]
    return not math.prod(least) >= float(limits.tiny)
