"""What a profile and a comparison share: sorting calls into the lines of a tally."""

import functools
import os
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from linwise.core import interlock
from linwise.core.caches import slots
from linwise.core.interruptions import unless_interrupted
from linwise.core.isolation import Isolation
from linwise.interpose.callers import caller
from linwise.interpose.tally import Count, Line, Tally
from linwise.interpose.targets import Function, Target

if TYPE_CHECKING:
    from linwise.core.problem import Array
    from linwise.interpose.call_lines import CallLines


class Observer:
    def __init__(
        self, folder: str, any_signs: bool, name_file: Callable[[str], str] = os.path.basename
    ) -> None:
        self._folder, self._any_signs, self._name_file = folder, any_signs, name_file
        self._process = 0

    def place_of_call(
        self, target: Target, original: Function, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[int | None, bool]:
        """Its place in the tally, if there can be one, and whether it is the first of its kind."""
        key = target.function, _outline(args), *kwargs, _outline((*kwargs.values(),))
        return self._place(key, lambda lines: lines.of_call(target, original, args, kwargs))

    def place_of_product(self, a: "Array", b: "Array", product: "Array") -> tuple[int | None, bool]:
        key = a.dtype, a.shape, a.strides, b.shape, b.strides, product.strides
        return self._place(key, lambda lines: lines.of_product(a, b, product))

    def place_of_line(self, line: Line) -> int | None:
        return self._place(line, lambda lines: line)[0]

    def _place(self, key: Hashable, line: Callable[["CallLines"], Line]) -> tuple[int | None, bool]:
        file, number, library = called_from = caller()
        try:
            if self._process != os.getpid():
                self._tally, self._places = Tally(self._folder), slots(1 << 14)
                self._process = os.getpid()
            if slot := self._places(key, called_from):
                return slot[0], False
            with Isolation():
                found = interlock.undisturbed(lambda: line(self._call_lines))
            where = [f"{self._name_file(file)}:{number}"] * bool(file) + [library] * bool(library)
            slot.append(self._tally.place_of(found._replace(caller=" via ".join(where))))
        except unless_interrupted(Exception):
            return None, False  # As when it has outlived its parent. The program goes on.
        return slot[0], True

    @functools.cached_property
    def _call_lines(self) -> "CallLines":
        from linwise.interpose.call_lines import CallLines  # It loads NumPy.

        return CallLines(self._any_signs)

    def add(self, place: int | None, count: Count) -> None:
        if place is not None:
            self._tally.add(place, count)


def _outline(value: Any) -> object:
    """Calls with the same outline belong on the same line."""
    kind = type(value)
    if kind is tuple or kind is list:
        return kind, len(value), *map(_outline, value[:8])
    if hasattr(kind, "__array_finalize__"):
        return kind, value.dtype, value.shape, value.strides
    return value if kind is bool or kind is str else kind
