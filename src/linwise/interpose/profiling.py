"""Replacements that only time the original, and note whether it would be routed."""

import functools
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from linwise.core import native, system
from linwise.core.caches import slots
from linwise.core.errors import Unplanned
from linwise.core.problem import Array, Operand
from linwise.core.references import matmul
from linwise.interpose.conformance import Conformance
from linwise.interpose.products import operands_of, problem_of
from linwise.interpose.tally import Line, Tally
from linwise.interpose.targets import Target, replace_all
from linwise.ops.numpy.derived import Function, implementation_of
from linwise.ops.translation import FreeSigns, translated

_NO_OP = "linwise has no op for it; any op that it calls has a line of its own"
_OUT_OF_REACH = "it does not go through the loop of `@`; write `@` where you can"
_WRITTEN_IN_C, _WRITTEN_IN_PYTHON = ("dot", "vdot", "inner"), ("tensordot", "einsum")


class _Thread(threading.local):
    # The time of the calls that have ended so far, with what it cost to count them.
    accounted = 0.0


class Profiler:
    """A call inside another is counted apart, unless the outer one is what would be routed."""

    def __init__(self, any_signs: bool, folder: Path) -> None:
        self._any_signs, self._folder = any_signs, folder
        self._thread, self.overhead = _Thread(), 0.0
        self.sees_products = False
        self._start_counting()
        system.after_fork(self._start_counting)

    def _start_counting(self) -> None:
        self._places = slots(1 << 14)
        if self._folder.is_dir():
            self._tally = Tally(self._folder)

    def start(self) -> None:
        replace_all(
            self._timed,
            also=[
                Target("numpy", name, implementation_of(name, np), None)
                for name in _WRITTEN_IN_PYTHON
            ],
        )
        for name in _WRITTEN_IN_C:
            self._replace_by_name(name)
        if not native.load_failure:
            native.extension.watch_products(matmul, self._probe)
            matmul(np.ones(1), np.ones(1))
            native.extension.watch_products(matmul, self._note_product)

    def _probe(self, *seen: Any) -> None:
        self.sees_products = True

    def _replace_by_name(self, name: str) -> None:
        """Before the program has imported it, so handlers of `__array_function__` know ours."""
        original = getattr(np, name)
        inner = original._implementation
        timed = self._timed(Target("numpy", name, inner, None), inner)
        function = functools.update_wrapper(type(original)(_every_argument, timed), original)
        for module in [
            module for key, module in sys.modules.items() if key.split(".")[0] == "numpy"
        ]:
            if vars(module).get(name) is original:
                setattr(module, name, function)

    def _timed(self, target: Target, original: Function) -> Function:
        conformance = target.translate and Conformance(original, target.translate)

        def timed(*args: Any, **kwargs: Any) -> Any:
            entered = perf_counter()
            if not native.may_route():
                return original(*args, **kwargs)
            key = target.function, _outline(args), *kwargs, _outline(tuple(kwargs.values()))
            place = self._place(key, lambda: self._line(target, conformance, args, kwargs))
            call = functools.partial(original, *args, **kwargs)
            before, start = self._thread.accounted, perf_counter()
            try:
                return native.call_with_stack(call) if target.translate else call()
            finally:
                end = perf_counter()
                self._add(
                    place, end - start - (self._thread.accounted - before), start - entered, end
                )

        return timed

    def _note_product(self, a: Array, b: Array, product: Array, seconds: float) -> None:
        entered = perf_counter()
        key = a.dtype, a.shape, a.strides, b.shape, b.strides, product.strides
        self._add(self._place(key, lambda: _product_line(a, b, product)), seconds, 0, entered)

    def _place(self, key: Hashable, line: Callable[[], Line]) -> int:
        slot: list[int] = self._places(key)
        if not slot:
            slot.append(self._tally.place_of(line()))
        return slot[0]

    def _add(self, place: int, seconds: float, overhead: float, since: float) -> None:
        self._tally.add(place, seconds)
        overhead += perf_counter() - since
        self.overhead += overhead
        self._thread.accounted += seconds + overhead

    def _line(
        self,
        target: Target,
        conformance: Conformance | None,
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> Line:
        reason = _OUT_OF_REACH if target.module == "numpy" else _NO_OP
        try:
            if target.translate and conformance:
                translation, problem, _ = translated(
                    target.translate, args, kwargs, self._any_signs
                )
                conformance.conformed(translation, args, kwargs)
                return Line(str(problem), problem, native.load_failure)
        except FreeSigns as signs:
            return Line(str(signs.problem), signs.problem, str(signs))
        except Unplanned as error:
            reason = str(error)
        arrays = [x for x in (*args, *kwargs.values()) if isinstance(x, np.ndarray)]
        operands = ", ".join(repr(Operand.of(array)) for array in arrays)
        return Line(f"{target.module}.{target.name}({operands})", reason=reason)


def _product_line(a: Array, b: Array, product: Array) -> Line:
    problem = problem_of(*operands_of(a, b))
    if a.dtype.char not in "fdFD":
        return Line(str(problem), reason=f"{a.dtype} products go to NumPy")
    reason = native.extension.why_not_routed(a, b, product)
    return Line(str(problem), None if reason else problem, reason)


def _every_argument(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
    return (*args, *kwargs.values())


def _outline(value: Any) -> object:
    """Calls with the same outline belong on the same line."""
    kind = type(value)
    if isinstance(value, np.ndarray):
        return kind, value.dtype, value.shape, value.strides
    if kind is tuple or kind is list:
        return kind, len(value), *map(_outline, value[:8])
    return value if kind is bool or kind is str else kind
