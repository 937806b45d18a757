"""A table from call signature to ready callable, and the one path that a miss takes.

The table and the hit path are native (`Dispatcher`).
"""

import functools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from linwise.core import isolation, native
from linwise.core.errors import Unplanned
from linwise.core.problem import Array, DType, Problem
from linwise.executor.route import Members, Route, new_meter
from linwise.ops.base import Call, Flags, ResultAdapter
from linwise.tasks.base import Partial, Runner

if TYPE_CHECKING:
    from linwise._native import Dispatcher


class Steps(NamedTuple):
    run: Runner | None  # With none, the original serves.
    # Given what `run` returned, if that is None or a `Partial`, and the operands.
    recover: Runner | None = None
    adapter: ResultAdapter | None = None


class Posed(NamedTuple):
    """A call in the planner's terms."""

    call: Call  # Its operands and `out` are the very arguments.
    problem: Problem
    arrays: Sequence[Array]  # The operands, converted.
    steps: Callable[[Route], Steps]
    may_share: bool = True  # Whether its entry may serve its whole size class.


class Entry(NamedTuple):
    """What `remember` in dispatcher.cpp reads."""

    operands: tuple[Any, ...]  # The very arguments; the table keeps their places.
    dtypes: tuple[DType, ...]  # To convert them to. With none they are passed as they are.
    out: Array | None
    run: Runner | None
    recover: Runner | None
    adapter: ResultAdapter | None
    meter: Array
    review: Callable[[], None] | None = None  # Called when the meter reaches its limit.
    is_first: bool = True  # Of its route's problems. The others are counted by their sizes.
    is_for_class: bool = True
    members: Members | None = None


class CallTable(ABC):
    """A subclass says what a call means. With an `original`, that takes each call for which
    anything returns NotImplemented.
    """

    def __init__(self, route_for: Callable[[Problem], Route]) -> None:
        self.route_for, self._has_original = route_for, False
        self._table: Dispatcher | None = None

    def dispatcher(self, *original: Callable[..., Any]) -> Callable[..., Any]:
        """The function to call. It owns this object, so with no cycle both are freed with it."""
        if native.load_failure:
            return functools.partial(original[0] if original else self.miss)
        self.fill(dispatcher := native.extension.Dispatcher(self.miss, *original), bool(original))
        return dispatcher

    def fill(self, dispatcher: "Dispatcher", has_original: bool) -> None:
        """Its misses must be sent here."""
        dispatcher.partial_type = Partial
        self._has_original, self._table = (
            has_original,
            cast("Dispatcher", weakref.proxy(dispatcher)),
        )

    @abstractmethod
    def pose(self, args: Sequence[Any], kwargs: Flags) -> Posed:
        """Raises `Unplanned`."""

    @abstractmethod
    def serve_unplanned(self, reason: Unplanned, args: Sequence[Any], kwargs: Flags) -> Any: ...

    def miss(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.prepared(args, kwargs)()

    def prepared(self, args: Sequence[Any], kwargs: Flags) -> Callable[[], Any]:
        """Plans and remembers the call, and returns what computes it."""
        try:
            posed: Posed | Unplanned = self.pose(args, kwargs)
        except Unplanned as reason:
            posed = reason.with_traceback(None)
        if isinstance(posed, Unplanned):
            return functools.partial(self.serve_unplanned, posed, args, kwargs)
        route = self.route_for(posed.problem)
        steps = posed.steps(route)
        self._remember(posed, route, steps, args, kwargs)
        route.count_call(posed.problem)
        serve = functools.partial(self.serve, steps, posed.arrays, posed.call.out)
        first_call, route.on_first_call = route.on_first_call, None
        return functools.partial(isolation.carried_over(first_call), serve) if first_call else serve

    def serve(self, steps: Steps, operands: Sequence[Any], out: Array | None = None) -> Any:
        """As `serve` in dispatcher.cpp does."""
        run, recover, adapter = steps
        if run is None:
            return NotImplemented
        result = run(*operands)
        if recover and (result is None or type(result) is Partial):
            result = recover(result, *operands)
            if self._has_original:
                return result
        if out is not None:
            np.copyto(out, result)
            return out
        is_adapted = self._has_original or type(result) in (np.ndarray, tuple)
        return adapter(result) if adapter and is_adapted else result

    def _remember(
        self, posed: Posed, route: Route, steps: Steps, args: Sequence[Any], kwargs: Flags
    ) -> None:
        call, out = posed.call, posed.call.out
        if self._table is None or not (
            out is None or (out.flags.c_contiguous and out.flags.aligned)
        ):
            return
        if len({*map(id, call.operands), id(out)}) <= len(call.operands):
            # One array is passed twice, so each place needs an object of its own to be known by.
            args, kwargs = [*map(_own_object, args)], {k: _own_object(x) for k, x in kwargs.items()}
            call = self.pose(args, kwargs).call
        members = route.members if posed.may_share else None
        dtypes, is_first = tuple([x.dtype for x in posed.arrays]), posed.problem == route.problem
        review = isolation.carried_over(route.review_if_due)
        entry = Entry(
            *(call.operands, dtypes, call.out, *steps, route.meter, review),
            *(is_first, members is not None, members),
        )
        self._table.remember(entry, *args, **kwargs)

    def remember_unplanned(
        self, steps: Steps, args: Sequence[Any], kwargs: Flags, operands: tuple[Any, ...] = ()
    ) -> None:
        """For every size of its class."""
        if self._table:
            self._table.remember(Entry(operands, (), None, *steps, new_meter()), *args, **kwargs)


def _own_object(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.ndarray.view(value)
    if type(value) is tuple and len(value) <= 2:
        return tuple(map(_own_object, value))
    return type(value)([*value]) if type(value) in (list, tuple) else value
