"""Finishes a call that a candidate could not: by the reference, and only where it must."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from linwise.core import captured_warnings, native
from linwise.core.captured_warnings import Captured
from linwise.core.errors import Invalid, Unplanned
from linwise.core.problem import Array
from linwise.ops.base import Call, Flags, Op
from linwise.ops.members import Members
from linwise.tasks.base import Partial, Runner, parts

_BAD_VALUES = re.compile("must not contain infs or NaNs|every pivot must be")
_MOST_NAMED = 5
# SciPy's message numbers only the bad matrices, not their positions in the stack.
_SLICES = re.compile(r": slice\(s\) \[0\] are singular|slice 0 has ")
_PACKAGE = f"{Path(__file__).parents[1]}/"


def recovery(op: Op, call: Call, reference: Runner) -> Runner:
    """A function of a runner's `Partial` or None, and then the operands."""
    return (_Raising if call.errors == "raise" else _Blanking)(op, call.flags, reference)


class _Recovery:
    def __init__(self, op: Op, flags: Flags, reference: Runner) -> None:
        self._op, self._flags, self._reference = op, flags, reference

    def _ask(self, operands: Sequence[Any]) -> tuple[Any, Captured]:
        captured: Captured = []
        result = native.call_with_stack(
            captured_warnings.capture, captured, self._reference, *operands
        )
        return result, captured

    def _members(self, operands: Sequence[Any]) -> Members:
        arrays = [np.asarray(operand) for operand in operands]
        arrays = [np.array(x.tolist()) if x.dtype == object else x for x in arrays]
        return Members(arrays, self._op.core_axes(arrays))


class _Raising(_Recovery):
    """The reference's errors and warnings, with the place of the matrix that they are about."""

    def __call__(self, outcome: Partial | None, *operands: Any) -> Any:
        if outcome is None:
            return self._answer(operands, operands, None)
        members = self._members(operands)
        where = members.index(outcome.doubtful)
        members.write(outcome.result, where, self._answer(members.at(where), operands, outcome))
        return outcome.result

    def _answer(self, chosen: Sequence[Any], operands: Sequence[Any], outcome: Any) -> Any:
        try:
            result, captured = self._ask(chosen)
        except ValueError as error:
            if not _is_failure(error):
                raise
            # A copy, since the error's traceback would keep this frame's results alive.
            kind, message = type(error), str(error)
        else:
            for category in {category for _, category in captured}:
                first = next(text for text, found in captured if found is category)
                warn_caller(self._naming(first, category, operands, outcome), category)
            return result
        raise kind(self._naming(message, kind, operands, outcome))

    def _naming(self, message: str, kind: type, operands: Sequence[Any], outcome: Any) -> str:
        try:
            members = self._members(operands)
        except Invalid:
            return message
        if not members.stack:
            return message
        numbers = outcome.doubtful if outcome else range(members.count)
        if len(numbers) == 1:
            found = [(numbers[0], message)]
        else:
            complaints = self._complaints(members, numbers, kind)
            found = list(islice(complaints, _MOST_NAMED + 1 if issubclass(kind, Warning) else 1))
        if not found:
            return message
        places = [str([int(i) for i in members.index([n])]) for n, _ in found[:_MOST_NAMED]]
        more = " and others" * (len(found) > _MOST_NAMED)
        subject = f"{'matrices' if found[1:] else 'matrix'} {', '.join(places)}{more}"
        return f"{subject} of the stack: {_SLICES.sub('', found[0][1])}"

    def _complaints(
        self, members: Members, numbers: Iterable[int], kind: type
    ) -> Iterator[tuple[int, str]]:
        for number in numbers:
            try:
                _, captured = self._ask(members.at(members.index([number])))
            except ValueError as error:
                if not _is_failure(error):
                    raise
                captured = [(str(error), type(error))]  # type: ignore[list-item]
            for message in islice((text for text, found in captured if found is kind), 1):
                yield number, message


class _Blanking(_Recovery):
    """NaN for each matrix that is not finite, or on which the reference raises. Nothing warns."""

    def __call__(self, outcome: Partial | None, *operands: Any) -> Any:
        # Only the reference knows whether it takes masked arrays and the like.
        is_unusual = outcome is None and not self._are_plain(operands)
        if is_unusual and (answer := self._answer_if_any(operands)) is not None:
            return answer
        members = self._members(operands)
        with np.errstate(all="ignore"):
            if outcome is None:
                if (whole := self._attempt(members.arrays)) is not None:
                    return whole
                result = members.blank(self._ask(members.benign())[0])
                if members.count <= 1:
                    return result
                outcome = Partial(result, np.arange(members.count))
            self._redo(members, outcome.result, outcome.doubtful)
        return outcome.result

    def _redo(self, members: Members, result: Any, numbers: Array) -> None:
        if len(numbers) > 1:
            members.write_nan(result, where := members.index(numbers))
            is_hopeless = self._op.surely_fails(*members.at(where), **self._flags)
            is_open = members.are_finite(where) & np.logical_not(is_hopeless)
            numbers = numbers[np.broadcast_to(is_open, numbers.shape)]
        if len(numbers) > 1 and self._try(members, result, numbers):
            return
        for number in numbers.tolist():
            if not self._try(members, result, [number]):
                members.write_nan(result, members.index([number]))

    def _try(self, members: Members, result: Any, numbers: Any) -> bool:
        values = self._attempt(members.at(where := members.index(numbers)))
        if values is not None:
            members.write(result, where, values)
        return values is not None

    def _attempt(self, arrays: Sequence[Array]) -> Any:
        """The reference's answer, or None if any matrix fails."""
        if not _all_finite(arrays) or (result := self._answer_if_any(arrays)) is None:
            return None
        is_sound = self._op.may_be_infinite or _all_finite(self._op.decisive(parts(result)))
        return result if is_sound else None

    def _answer_if_any(self, operands: Sequence[Any]) -> Any:
        try:
            return self._ask(operands)[0]
        except ValueError as error:
            if _is_failure(error):
                return None
            raise

    def _are_plain(self, operands: Sequence[Any]) -> bool:
        try:
            return bool([*map(self._op.as_array, operands)])
        except Unplanned:
            return False


def _is_failure(error: ValueError) -> bool:
    """Of a matrix, rather than of the call."""
    return isinstance(error, np.linalg.LinAlgError) or bool(_BAD_VALUES.search(str(error)))


def _all_finite(arrays: Iterable[Array]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def warn_caller(message: str, category: type[Warning]) -> None:
    """In the name of whoever called linwise."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
