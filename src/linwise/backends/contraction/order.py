"""The order of a contraction's steps, from NumPy's search, and what they should cost."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linwise.core import references
from linwise.tasks.einsum import Einsum

Lengths = Mapping[str, int]

MOST_ROOM = 4  # For all intermediates and copies at once, over the operands and the result.
_MOST_FOR_FULL_SEARCH = 4  # Operands. The search takes their factorial.

# Rough seconds. Those of NumPy's loop err low and the others high, so a doubtful gain is left.
_LOOP_CALL, _INNER_LOOP, _FACTOR, _FACTOR_OF_TWO = 1e-6, 3e-9, 3.5e-10, 1e-10
_PRODUCT_CALL, _MATRIX, _MULTIPLY_ADD, _ENTRY, _ENTRY_MOVED = 4e-6, 1e-8, 5e-11, 3e-10, 1.2e-9


class Step(NamedTuple):
    """Takes some operands off the list, and puts their contraction on its end."""

    places: tuple[int, ...]
    inputs: tuple[str, ...]
    result: str
    is_product: bool  # Otherwise NumPy's loop makes it.


class Groups(NamedTuple):
    """The labels of a pair, as those of a stack of matrix products."""

    stack: str
    rows: str
    summed: str
    cols: str

    @classmethod
    def of(cls, a: str, b: str, result: str) -> "Groups":
        return cls(
            "".join(x for x in a if x in b and x in result),
            "".join(x for x in a if x not in b),
            "".join(x for x in a if x in b and x not in result),
            "".join(x for x in b if x not in a),
        )


def size(labels: str, lengths: Lengths) -> int:
    return math.prod(map(lengths.__getitem__, labels))


def distinct(labels: str) -> str:
    return "".join(dict.fromkeys(labels))


def _loop_seconds(inputs: Sequence[str], result: str, lengths: Lengths, is_complex: bool) -> float:
    def innermost(labels: str) -> int:
        """NumPy joins neighbouring axes that the same arrays have."""
        owners = [[x in term for term in (*inputs, result)] for x in labels]
        run = next((i for i in range(len(labels), 0, -1) if owners[i - 1] != owners[-1]), 0)
        return size(distinct(labels[run:]), lengths)

    steps = size(distinct("".join(inputs)), lengths)
    each = len(inputs) * (_FACTOR if is_complex or inputs[2:] else _FACTOR_OF_TWO)
    return _LOOP_CALL + steps * (each + _INNER_LOOP / max(map(innermost, inputs)))


def _product_seconds(a: str, b: str, result: str, lengths: Lengths, is_complex: bool) -> float:
    groups = Groups.of(a, b, result)

    def pass_over(labels: str, first: str, second: str) -> float:
        is_as_needed = labels in (groups.stack + first + second, groups.stack + second + first)
        return size(labels, lengths) * (_ENTRY + _ENTRY_MOVED * (not is_as_needed))

    passes = pass_over(a, groups.rows, groups.summed) + pass_over(b, groups.summed, groups.cols)
    passes += pass_over(result, groups.rows, groups.cols)
    arithmetic = size("".join(groups), lengths) * _MULTIPLY_ADD * (4 if is_complex else 1)
    return _PRODUCT_CALL + size(groups.stack, lengths) * _MATRIX + passes + arithmetic


class Order:
    """Axes of length 1 are left out, so a label has the same length wherever it stands."""

    def __init__(self, task: Einsum) -> None:
        self._lengths, self._is_complex = task.lengths, task.dtype.kind == "c"
        self.operands = tuple(
            "".join(x for x, length in zip(labels, block.shape, strict=True) if length > 1)
            for labels, block in zip(task.labels.operands, task.inputs, strict=True)
        )
        self.result = "".join(x for x in task.labels.result if task.lengths[x] > 1)
        self.loop_seconds = self._seconds(Step((), self.operands, self.result, False))

    @functools.cached_property
    def steps(self) -> list[Step]:
        """Empty if no order stays within the room."""
        room = self._given(self._lengths)
        for largest in (2 * room, room, room // 3):
            if self.fits(steps := self._steps_within(largest), self._lengths):
                return steps if steps[1:] or steps[0].is_product else self._as_product(steps[0])
        return []

    @property
    def is_likely_to_gain(self) -> bool:
        return sum(map(self._seconds, self.steps)) < self.loop_seconds

    def fits(self, steps: Sequence[Step], lengths: Lengths) -> bool:
        """A product may copy both its operands, and the last step its result."""
        held, most = [0] * len(self.operands), 0
        for step in steps:
            copies = sum(size(x, lengths) for x in step.inputs) * step.is_product
            most = max(most, sum(held) + copies + (made := size(step.result, lengths)))
            held = [x for place, x in enumerate(held) if place not in step.places] + [made]
        return most < MOST_ROOM * self._given(lengths)

    def _given(self, lengths: Lengths) -> int:
        return sum(size(x, lengths) for x in (*self.operands, self.result))

    def _seconds(self, step: Step) -> float:
        if step.is_product:
            a, b = step.inputs
            return _product_seconds(a, b, step.result, self._lengths, self._is_complex)
        return _loop_seconds(step.inputs, step.result, self._lengths, self._is_complex)

    def _as_product(self, step: Step) -> list[Step]:
        """It would only repeat NumPy's loop, so a race is better off with the other way."""
        return [step._replace(is_product=True)] if len(step.inputs) == 2 else []

    def _steps_within(self, largest: int) -> list[Step]:
        terms, steps = list(self.operands), list[Step]()

        def add(places: Sequence[int]) -> None:
            inputs = tuple(terms[place] for place in places)
            terms[:] = [term for place, term in enumerate(terms) if place not in places]
            kept = [x for x in distinct("".join(inputs)) if x in "".join(terms) + self.result]
            if len(inputs) == 2:
                groups = Groups.of(*inputs, "".join(kept))
                kept = [*groups.stack, *groups.rows, *groups.cols]
            step = Step(tuple(places), inputs, "".join(kept) if terms else self.result, False)
            ways = [step, step._replace(is_product=True)] if len(inputs) == 2 else [step]
            steps.append(min(ways, key=self._seconds))
            terms.append(step.result)

        # Diagonals, and sums that concern one operand, go first.
        for place in reversed(range(len(terms))):
            others = "".join([*terms[:place], *terms[place + 1 :], self.result])
            if terms[place] != distinct(terms[place]) or not {*terms[place]} <= {*others}:
                add([place])
        for places in self._path(terms, largest):
            add(sorted(places))
        return steps

    def _path(self, terms: Sequence[str], largest: int) -> list[tuple[int, ...]]:
        if len(terms) == 2:
            return [(0, 1)]
        shaped = [np.broadcast_to(0.0, [self._lengths[x] for x in term]) for term in terms]
        search = "optimal" if len(terms) <= _MOST_FOR_FULL_SEARCH else "greedy"
        subscripts = f"{','.join(terms)}->{self.result}"
        path: list[tuple[int, ...]]
        path = references.einsum_path(subscripts, *shaped, optimize=(search, largest))[0]
        return path[1:]
