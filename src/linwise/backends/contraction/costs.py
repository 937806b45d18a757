"""Rough times of NumPy's loop and of a pairwise product, for the prior.

Labels stand in the order of their axes in memory, the fastest last.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Lengths = Mapping[str, int]


class Groups(NamedTuple):
    """The labels of a pair, as those of a stack of matrix products."""

    stack: str
    rows: str
    summed: str
    cols: str

    @classmethod
    def of(cls, inputs: Sequence[str], result: str) -> "Groups":
        a, b = inputs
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


class LoopRates(NamedTuple):
    """Seconds for each inner loop, and for each factor of each term."""

    inner_loop: float
    factor: float
    vector_factor: float  # NumPy has vector code for one or two real operands.


# The loop's speed varies several times with the strides. Only a gain that is sure is taken.
QUICKEST_LOOP = LoopRates(5e-9, 2.5e-10, 6e-11)
SLOW_LOOP = LoopRates(1.5e-8, 7e-10, 4e-10)
_CALL, _MATRIX, _MULTIPLY_ADD, _ENTRY, _ENTRY_MOVED = 4e-6, 1e-8, 5e-11, 2.5e-10, 8e-10


def _innermost(inputs: Sequence[str], result: str) -> str:
    """The labels of NumPy's inner loop. It sorts axes where the operands agree on a pair."""
    order: list[str] = []
    for label in reversed(distinct(result + "".join(sorted("".join(inputs))))):
        place = len(order)
        for other in reversed(order):
            votes = [x.rfind(label) > x.rfind(other) for x in inputs if label in x and other in x]
            if not all(votes):
                break
            place = order.index(other) if votes else place
        order.insert(place, label)
    run = "".join(order[:1])
    for label in order[1:]:
        is_joined = all(label + run in x or not {label, run[0]} & {*x} for x in inputs)
        if not is_joined or (label in result) != (run[0] in result):
            break
        run = label + run
    return run


def loop_seconds(
    inputs: Sequence[str], result: str, lengths: Lengths, is_complex: bool, rates: LoopRates
) -> float:
    each = len(inputs) * (rates.factor if is_complex or inputs[2:] else rates.vector_factor)
    each += rates.inner_loop / size(_innermost(inputs, result), lengths)
    return each * size(distinct("".join(inputs)), lengths)


def product_seconds(
    inputs: Sequence[str], result: str, lengths: Lengths, is_complex: bool
) -> float:
    stack, rows, summed, cols = groups = Groups.of(inputs, result)

    def pass_over(labels: str, first: str, second: str) -> float:
        is_as_needed = labels in (stack + first + second, stack + second + first)
        return size(labels, lengths) * (_ENTRY + _ENTRY_MOVED * (not is_as_needed))

    passes = pass_over(inputs[0], rows, summed) + pass_over(inputs[1], summed, cols)
    passes += pass_over(result, rows, cols)
    arithmetic = size("".join(groups), lengths) * _MULTIPLY_ADD
    return size(stack, lengths) * _MATRIX + (passes + arithmetic) * (2 if is_complex else 1)


def overhead_seconds(operands: Sequence[str], calls: int, lengths: Lengths) -> float:
    """Of the steps' calls and copies, and of the look at each of three or more operands' sizes."""
    looks = [_CALL + size(x, lengths) * _ENTRY for x in operands if operands[2:]]
    return (2 * calls + 1) * _CALL + sum(looks)
