"""Replacements that compute each routed call both ways, and give the program the original's."""

import functools
import sys
import threading
from typing import TYPE_CHECKING, Any

from linwise.interpose import targets
from linwise.interpose.callers import unseen
from linwise.interpose.frameworks import gate
from linwise.interpose.observer import Observer
from linwise.interpose.routing import Routing
from linwise.interpose.run_clock import CallTimer
from linwise.interpose.tally import Count, Line
from linwise.interpose.targets import Function, Target

if TYPE_CHECKING:
    from linwise.core.problem import Array


def _timed(call: Function) -> tuple[Any, float]:
    timer = CallTimer()
    return call(), timer.seconds()


def _own(value: Any) -> Any:
    """A copy of an array that a call could leave its result in."""
    is_array = type(value) is sys.modules["numpy"].ndarray
    return value.copy("K") if is_array and value.flags.forc and value.flags.writeable else value


def _not_routed(*args: Any, **kwargs: Any) -> None:
    return None


class Comparer(Observer):
    """The first call of each kind is made twice by linwise, to tell planning from computing."""

    def __init__(self, folder: str, routing: Routing) -> None:
        super().__init__(folder, routing.any_signs)
        self._routing, self._planning = routing, list[float]()

    def start(self) -> None:
        targets.replace_all(self._compared)
        # The first sets what finds the routes, and the second then takes the loop's place.
        targets.extension().route_products(targets.matmul(), self._routing.serve_product)
        targets.extension().watch_products(targets.matmul(), self._compare_product)
        watcher = gate.Watcher(self._compare_framework_call, self._planning.append)
        gate.start(gate.Mode.COMPARE, self._routing.decider, self._routing.any_signs, watcher)

    def _compared(self, target: Target, original: Function) -> Function | None:
        if target.is_derived:  # The calls that it makes are compared.
            return self._routing.stand_in(target, original)
        if not (stand_in := self._routing.stand_in(target, original, _not_routed)):
            return None
        native = targets.extension()

        @unseen
        def compared(*args: Any, **kwargs: Any) -> Any:
            if not native.may_route():
                return original(*args, **kwargs)

            def routed() -> Function:
                own = _own if target.module == "scipy.linalg" else lambda value: value
                named = {name: own(value) for name, value in kwargs.items()}
                return functools.partial(stand_in, *map(own, args), **named)

            # Ours goes first, since the original may overwrite its operands.
            ours, seconds = first = _timed(routed())
            place, is_first = self.place_of_call(target, original, args, kwargs)
            if is_first and ours is not None:
                ours, seconds = _timed(routed())
            call, timer = functools.partial(original, *args, **kwargs), CallTimer()
            theirs = native.call_with_stack(call)
            if ours is not None:
                times = timer.seconds(), seconds, max(first[1] - seconds, 0)
                self._record(place, times, target.name, ours, theirs, [*args, *kwargs.values()][0])
            return theirs

        return compared

    def _compare_product(self, a: "Array", b: "Array", product: "Array", seconds: float) -> None:
        """NumPy's loop has filled in the product."""
        if a.dtype.char not in "fdFD" or targets.extension().why_not_routed(a, b, product):
            return
        ours = product.copy()
        routed = functools.partial(targets.extension().time_routed_product, a, b, ours)
        routed_seconds = first = routed()
        place, is_first = self.place_of_product(a, b, product)
        if is_first and first is not None:
            routed_seconds = routed()
        if routed_seconds is not None:
            times = seconds, routed_seconds, max(first - routed_seconds, 0)
            self._record(place, times, "matmul", ours, product, product)

    def _compare_framework_call(
        self, line: Line, seconds: float, routed_seconds: float, ours: Any, theirs: Any
    ) -> None:
        """Without results, the plan left the call to the original after all."""
        place, times = self.place_of_line(line), (seconds, routed_seconds, sum(self._planning))
        self._planning.clear()
        if line.problem and ours:
            matrices = max(theirs, key=lambda result: result.ndim)
            self._record(place, times, line.problem.op, ours, theirs, matrices, in_python=False)
        else:
            self.add(place, Count(1, *times))

    def _record(
        self,
        place: int | None,
        times: tuple[float, float, float],
        *results: Any,
        in_python: bool = True,
    ) -> None:
        from linwise.interpose.differences import differences  # It loads NumPy.

        in_thread = in_python and threading.current_thread() is not threading.main_thread()
        self.add(place, Count(1, *times, in_thread, *differences(*results)))
