"""Replacements that only time the original."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linwise.core.code_swap import implementation_of
from linwise.interpose import targets
from linwise.interpose.callers import unseen
from linwise.interpose.frameworks import gate
from linwise.interpose.observer import Observer
from linwise.interpose.routing import Routing
from linwise.interpose.run_clock import CallTimer, now, spent
from linwise.interpose.tally import Count, Line
from linwise.interpose.targets import Function, Target

if TYPE_CHECKING:
    from linwise.core.problem import Array

SEES_PRODUCTS = "products"  # A file in the folder, once the loop behind `@` is known to be ours.
UNROUTED = ".unrouted"  # After a framework's name, a file with the reason.

_WRITTEN_IN_C, _WRITTEN_IN_PYTHON = ("dot", "vdot", "inner"), ("tensordot",)
# These make matrices, find routines, look at each entry once, or only call another that is counted.
_LEFT_OUT_MODULES = "scipy.linalg._special_matrices", "scipy.linalg.blas", "scipy.linalg.lapack"
_LEFT_OUT = {
    *("norm", "vector_norm", "matrix_norm", "trace", "diagonal", "matrix_transpose", "diagsvd"),
    *("cross", "outer", "vecdot", "bandwidth", "issymmetric", "ishermitian", "matmul"),
}


class Profiler(Observer):
    """A call inside another is counted apart, unless the outer one is what would be routed.

    `np.dot` can be replaced only by name, which is safe only before the program has seen it.
    """

    def __init__(
        self,
        folder: str,
        routing: Routing,
        counts_dot: bool,
        name_file: Callable[[str], str] = os.path.basename,
    ) -> None:
        super().__init__(folder, routing.any_signs, name_file)
        self._routing, self._counts_dot = routing, counts_dot

    def start(self) -> None:
        np, native, matmul = sys.modules["numpy"], targets.extension(), targets.matmul()
        also = [Target("numpy", x, implementation_of(getattr(np, x))) for x in _WRITTEN_IN_PYTHON]
        targets.replace_all(self._timed_unless_left_out, also)
        for name in _WRITTEN_IN_C if self._counts_dot else ():
            self._replace_by_name(name, getattr(np, name))
        native.watch_products(matmul, lambda *seen: Path(self._folder, SEES_PRODUCTS).touch())
        matmul(np.ones(1), np.ones(1))
        native.watch_products(matmul, self._note_product)
        watcher = gate.Watcher(self._note_framework_call, self._note_planning, self._note_unrouted)
        gate.start(gate.Mode.PROFILE, self._routing.decider, self._routing.any_signs, watcher)

    def _replace_by_name(self, name: str, original: Any) -> None:
        """By a function of its own type, so handlers of `__array_function__` know ours."""
        inner = implementation_of(original)
        timed = self._timed(Target("numpy", name, inner), inner)
        function = functools.update_wrapper(type(original)(_every_argument, timed), original)
        for key, module in list(sys.modules.items()):
            if key.partition(".")[0] == "numpy" and vars(module).get(name) is original:
                setattr(module, name, function)

    def _timed_unless_left_out(self, target: Target, original: Function) -> Function | None:
        is_left_out = target.name in _LEFT_OUT or target.function.__module__ in _LEFT_OUT_MODULES
        return None if is_left_out else self._timed(target, original)

    def _timed(self, target: Target, original: Function) -> Function:
        native = targets.extension()

        @unseen
        def timed(*args: Any, **kwargs: Any) -> Any:
            if not native.may_route():
                return original(*args, **kwargs)
            entered = now()
            place, _ = self.place_of_call(target, original, args, kwargs)
            call, timer = functools.partial(original, *args, **kwargs), CallTimer()
            try:
                return native.call_with_stack(call) if target.is_op else call()
            finally:
                self._count(place, timer.seconds(), entered)

        return timed

    def _note_product(self, a: "Array", b: "Array", product: "Array", seconds: float) -> None:
        entered = now() - seconds
        self._count(self.place_of_product(a, b, product)[0], seconds, entered)

    def _note_framework_call(self, line: Line, seconds: float, *comparison: Any) -> None:
        entered = now() - seconds
        self._count(self.place_of_line(line), seconds, entered)

    def _note_planning(self, seconds: float) -> None:
        spent.watching += seconds

    def _note_unrouted(self, framework: str, reason: str) -> None:
        Path(self._folder, framework + UNROUTED).write_text(reason, "utf-8")

    def _count(self, place: int | None, seconds: float, entered: float) -> None:
        """The rest of the time since then went on watching."""
        self.add(place, Count(1, seconds))
        spent.in_calls += seconds
        spent.watching += now() - entered


def _every_argument(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
    return (*args, *kwargs.values())
