"""A table from call signature to ready callable. A miss asks for a route.

The table and the hit path are native (`Dispatcher`). This module is the miss path, and the whole
path for arguments that the table cannot key.
"""

import copy
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from linwise.arrays import kind_of, may_be_wrapped, unwrapped
from linwise.core import native
from linwise.core.errors import TriangleWarning, Unplanned
from linwise.core.problem import Array, DType, Problem, leaves, map_leaves
from linwise.executor import compiling
from linwise.executor.route import Band, Route, new_meter
from linwise.ops.base import Call, Flags, Op, ResultAdapter
from linwise.ops.recovery import recovery
from linwise.tasks.base import Partial, Runner

if TYPE_CHECKING:
    from linwise.executor.host import Host
    from linwise.executor.tensors import Entrance

_MOST_ADVISED = 4096


class Entry(NamedTuple):
    """How to serve a call. `serve` in dispatcher.cpp follows it as `Entry.serve` does."""

    operands: tuple[Any, ...]  # The very arguments; the table keeps their places.
    dtypes: tuple[DType, ...]  # To convert them to. With none they are passed as they are.
    out: Array | None  # For a kernel to write to.
    run: Runner
    recover: Runner  # Given what `run` returned, if that is None or a `Partial`, and the operands.
    adapter: ResultAdapter | None
    meter: Array
    review: Callable[[], None] | None = None  # Called when the meter reaches its limit.
    band: Band | None = None
    duel: Array | None = None  # For a stand-in; see duel.py.

    def serve(self, operands: Sequence[Any]) -> Any:
        result = self.run(*operands)
        if result is None or type(result) is Partial:
            result = self.recover(result, *operands)
        return (
            self.adapter(result) if self.adapter and type(result) in (np.ndarray, tuple) else result
        )


class Executor:
    """`function` has the op's signature. Tensors that their framework follows need a `host`."""

    def __init__(
        self, op: Op, route_for: Callable[[Problem], Route], host: "Host | None" = None
    ) -> None:
        self.op, self.route_for, self.host = op, route_for, host
        self._start("numpy", op.result_adapter)
        compiling.make_traceable(self.function, compiling.stand_in_for(self))

    def _start(self, kind: str, result_adapter: Callable[[Flags], ResultAdapter | None]) -> None:
        self._kind, self._result_adapter = kind, result_adapter
        self._entrances: dict[str, Entrance] = {}
        self._advised: set[tuple[Any, ...]] = set()
        self._table = None
        if not native.load_failure:
            self._table = native.extension.Dispatcher(self.miss, Partial)
        self.function: Callable[..., Any] = self._table or functools.partial(self.miss)

    def for_views(
        self, kind: str, result_adapter: Callable[[Flags], ResultAdapter | None]
    ) -> "Executor":
        """One that takes NumPy arrays for views of that kind's tensors."""
        twin = copy.copy(self)
        twin._start(kind, result_adapter)
        return twin

    def entrance(self, kind: str) -> "Entrance":
        from linwise.executor.tensors import Entrance

        if kind not in self._entrances:
            self._entrances[kind] = Entrance(self, kind)
        return self._entrances[kind]

    def bind(self, args: Sequence[Any], kwargs: Flags) -> Call:
        return self.op.bound(args, kwargs)

    def recovery(self, call: Call, reference: Runner) -> Runner:
        return recovery(self.op, call, reference)

    def unplanned(self, call: Call, reason: Unplanned) -> Runner:
        reference = functools.partial(self.op.reference, **call.flags)
        if not self.op.can_fail:
            return reference
        return functools.partial(self.recovery(call, reference), None)

    def miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if may_be_wrapped():
            args = map_leaves(unwrapped, args)
            kwargs = {name: map_leaves(unwrapped, value) for name, value in kwargs.items()}
        if (kind := kind_of(leaves((args, tuple(kwargs.values()))))) != "numpy":
            gate = self.entrance(kind).gate
            if self._table and args and kind_of(args[:1]) == kind:
                self._table.entrances[type(args[0])] = gate
            return gate.enter(*args, **kwargs)
        call = self.bind(args, kwargs)
        adapter = self._result_adapter(call.flags)
        try:
            problem, arrays = self.op.problem_of(call, self._kind)
        except Unplanned as reason:
            route, run = None, self.unplanned(call, reason)
        else:
            route = self.route_for(problem)
        if route is None:
            if call.out is not None:
                return run(*call.operands, out=call.out)
            entry = Entry((), (), None, run, _as_returned, adapter, new_meter())
            # The table hands on plain arrays, which would not do for a subclass.
            if all(type(operand) in (np.ndarray, list, tuple) for operand in call.operands):
                self._remember(args, kwargs, entry)
            return entry.serve(call.operands)

        self.advise(problem, call._replace(operands=tuple(arrays)), args, kwargs)
        run = route.runner_with(options := self.op.call_options(call))
        reference = functools.partial(route.reference, **dict(options.tolerances))
        dtypes, recover = tuple(x.dtype for x in arrays), self.recovery(call, reference)
        entry = Entry(
            (), dtypes, None, run, recover, adapter, route.meter, route.review, route.band
        )
        route.count_call(arrays)
        if call.out is None:
            self._remember(args, kwargs, entry)
        result = route.timed_if_first(entry.serve, arrays)
        if call.out is None:
            return result
        if call.out.shape != result.shape or call.out.dtype != result.dtype:
            # Casting and broadcasting into `out` have rules and errors of their own.
            return self.op.reference(*arrays, **call.flags, out=call.out)
        np.copyto(call.out, result)
        if call.out.flags.c_contiguous and call.out.flags.aligned:
            self._remember(args, kwargs, entry)
        return call.out

    def needs_advice(self, args: Sequence[Any], kwargs: Flags) -> bool:
        return self.op.needs_advice(args, kwargs)

    def advise(self, problem: Problem, call: Call, args: Sequence[Any], kwargs: Flags) -> None:
        if not self.needs_advice(args, kwargs):
            return
        if (spelling := (problem, len(args), *kwargs)) not in self._advised:
            if len(self._advised) >= _MOST_ADVISED:
                self._advised.clear()
            self._advised.add(spelling)
            if advice := self.op.advise(call):
                warnings.warn(advice, TriangleWarning, stacklevel=3)

    def _remember(self, args: Sequence[Any], kwargs: Flags, entry: Entry) -> None:
        if self._table is None:
            return
        args, kwargs = told_apart(args, kwargs)
        call = self.bind(args, kwargs)
        self._table.remember(entry._replace(operands=call.operands, out=call.out), *args, **kwargs)


def told_apart(args: Sequence[Any], kwargs: Flags) -> tuple[Sequence[Any], Flags]:
    """One array may be passed twice, so each place gets an object of its own to be known by."""
    return [*map(_own_object, args)], {name: _own_object(value) for name, value in kwargs.items()}


def _own_object(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.ndarray.view(value)
    if type(value) is tuple and len(value) <= 2:
        return tuple(map(_own_object, value))
    return type(value)([*value]) if type(value) in (list, tuple) else value


def _as_returned(result: None, *operands: Any) -> None:
    return result
