"""The order of a contraction's steps, from NumPy's search, and the slices that it runs on."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linwise.backends.contraction import costs
from linwise.backends.contraction.costs import Groups, Lengths, distinct, size
from linwise.core import references
from linwise.tasks.einsum import Einsum

MOST_ROOM = 4  # For all intermediates and copies at once, over the operands and the result.
_MOST_FOR_FULL_SEARCH = 4  # Operands. The search takes their factorial.
_BYTES_IN_CACHE = 2**19  # An intermediate this small costs no page faults either.
_SHORTEST_SLICE = 8


class Step(NamedTuple):
    """Takes some operands off the list, and puts their contraction on its end."""

    places: tuple[int, ...]
    inputs: tuple[str, ...]
    result: str
    is_product: bool  # Otherwise NumPy's loop makes it.


def _needs_reordering(step: Step) -> bool:
    if not step.is_product:
        return False
    stack, rows, _, cols = Groups.of(step.inputs, step.result)
    groups = [next(x for x in (stack, rows, cols) if label in x) for label in step.result]
    runs = [group for group, _ in itertools.groupby(groups)]
    return len(runs) > len({*runs}) or stack in runs[1:]


class Slices(NamedTuple):
    label: str
    number: int

    def lengths(self, whole: Lengths) -> Lengths:
        """Those of the longest slice."""
        return {x: -(-n // self.number) if x == self.label else n for x, n in whole.items()}


class Order:
    """Axes of length 1 are left out, so a label has the same length wherever it stands."""

    def __init__(self, task: Einsum) -> None:
        self._lengths, self._dtype = task.lengths, task.dtype
        self.operands = tuple(
            "".join(x for x, length in zip(labels, block.shape, strict=True) if length > 1)
            for labels, block in zip(task.labels.operands, task.inputs, strict=True)
        )
        self.result = "".join(x for x in task.labels.result if task.lengths[x] > 1)
        pairs = zip(self.operands, task.are_by_columns, strict=True)
        self._in_memory = [labels[::-1] if by_columns else labels for labels, by_columns in pairs]

    @functools.cached_property
    def steps(self) -> list[Step]:
        """Empty if no order stays within the room."""
        given = self._given(self._lengths)
        for largest in (given**2, given, given // 3):
            steps = self._steps_within(largest)
            if len(steps) == 1 and not steps[0].is_product:
                # That is NumPy's own loop, so a race is better off with the other way.
                steps = [steps[0]._replace(is_product=True)] * (len(self.operands) == 2)
            if steps and self.slices(steps, self._lengths):
                return steps
        return []

    @functools.cached_property
    def is_likely_to_gain(self) -> bool:
        whole, slices = self._lengths, self.slices(self.steps, self._lengths)
        assert slices
        seconds = sum(self._seconds(step, slices.lengths(whole)) for step in self.steps)
        overhead = costs.overhead_seconds(self.operands, slices.number * len(self.steps), whole)
        loop = self._in_memory, self.result, whole, self._dtype.kind == "c", costs.QUICKEST_LOOP
        return slices.number * seconds + overhead < costs.loop_seconds(*loop)

    def slices(self, steps: Sequence[Step], lengths: Lengths) -> Slices | None:
        """Along the longest axis of the largest intermediate. None if it would not fit."""
        room = MOST_ROOM * self._given(lengths) - 2 * size(self.result, lengths)
        # A result that is made where it will stay would only be copied.
        temporary = steps if _needs_reordering(steps[-1]) else steps[:-1]
        made = max((x.result for x in temporary), key=lambda x: size(x, lengths), default="")
        label = max(made, key=lengths.__getitem__, default="")
        # Each slice reads again whatever lacks that axis, and adds to a result that does.
        repeated = sum(size(x, lengths) for x in (*self.operands, self.result) if label not in x)
        each = max(_BYTES_IN_CACHE // self._dtype.itemsize, 4 * repeated)
        number = min(size(made, lengths) // each, size(label, lengths) // _SHORTEST_SLICE)
        slices = Slices(label, max(number, 1))
        while self._most_held(steps, slices.lengths(lengths)) > room:
            if 4 * slices.number > size(label, lengths):
                return None
            slices = Slices(label, 2 * slices.number)
        return slices

    def _most_held(self, steps: Sequence[Step], lengths: Lengths) -> int:
        """Any step may copy its operands."""
        held, most = [0] * len(self.operands), 0
        for step in steps:
            copies, made = sum(size(x, lengths) for x in step.inputs), size(step.result, lengths)
            most = max(most, sum(held) + copies + made)
            held = [x for place, x in enumerate(held) if place not in step.places] + [made]
        return most

    def _given(self, lengths: Lengths) -> int:
        return sum(size(x, lengths) for x in (*self.operands, self.result))

    def _seconds(self, step: Step, lengths: Lengths) -> float:
        described = step.inputs, step.result, lengths, self._dtype.kind == "c"
        if step.is_product:
            return costs.product_seconds(*described)
        return costs.loop_seconds(*described, costs.SLOW_LOOP)

    def _steps_within(self, largest: int) -> list[Step]:
        terms, steps = list(self._in_memory), list[Step]()

        def add(places: Sequence[int]) -> None:
            inputs = tuple(terms[place] for place in places)
            terms[:] = [term for place, term in enumerate(terms) if place not in places]
            wanted = "".join(terms) + self.result
            by_size = sorted(inputs, key=lambda x: -size(x, self._lengths))
            kept = "".join(x for x in distinct("".join(by_size)) if x in wanted)
            ways = [Step(tuple(places), inputs, kept if terms else self.result, False)]
            if len(inputs) == 2:
                stack, rows, _, cols = Groups.of(inputs, kept)
                made = stack + rows + cols if terms else self.result
                ways.append(Step(tuple(places), inputs, made, True))
            steps.append(min(ways, key=lambda step: self._seconds(step, self._lengths)))
            terms.append(steps[-1].result)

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
        return list(path[1:])

    @property
    def largest_product(self) -> list[int]:
        """Its stack's length and its three sides."""
        pairs = (Groups.of(step.inputs, step.result) for step in self.steps if step.is_product)
        sides = ([size(group, self._lengths) for group in groups] for groups in pairs)
        return max(sides, key=math.prod, default=[1] * 4)
