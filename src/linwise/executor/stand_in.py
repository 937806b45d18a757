"""A callable with the contract of one of NumPy's or SciPy's functions, and a planner behind it."""

import functools
import weakref
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, Protocol

from linwise.core import native
from linwise.core.errors import Unplanned
from linwise.core.problem import Array, Problem
from linwise.executor.calls import Entry, told_apart
from linwise.executor.conformance import Conformance
from linwise.executor.duel import duel_for, start_duel
from linwise.executor.route import Route
from linwise.executor.turnstile import Turnstile
from linwise.ops.translation import Translate, translated
from linwise.tasks.base import Partial


class Source(Protocol):
    """Where a stand-in gets its routes."""

    @property
    def refusals(self) -> Array:
        """A meter that is retired when a call that got no route might get one."""

    def route(self, problem: Problem, operands: Sequence[Any]) -> Route | None: ...

    def refuse(self) -> None:
        """Hears of a call that poses no problem."""


def stand_in(
    original: Callable[..., Any],
    translate: Translate,
    source: Source,
    any_signs: bool,
    turnstile: Turnstile | None = None,
) -> Callable[..., Any]:
    """Whatever would raise or warn, and whatever is out of the ordinary, goes to `original`."""
    if native.load_failure:
        return functools.partial(original)

    conformance = Conformance(original, translate)

    def miss(*args: Any, **kwargs: Any) -> Any:
        given, named = told_apart(args, kwargs)
        refusal = Entry((), (), None, None, None, None, source.refusals)  # type: ignore[arg-type]
        try:
            translation, problem, arrays = translated(translate, given, dict(named), any_signs)
            translation = conformance.conformed(translation, given, dict(named))
        except Unplanned:
            route = None
            source.refuse()
        else:
            route = source.route(problem, translation.call.operands)
        if route is None:
            table.remember(refusal, *given, **named)
            return NotImplemented

        run, recover = (
            translation.on_operands(route.runner_with(translation.call_options)),
            translation.recovery(),
        )
        operands, dtypes = translation.call.operands, tuple(array.dtype for array in arrays)
        entry = Entry(
            operands, dtypes, None, run, recover, translation.finishing(), route.meter, route.review
        )
        # Taking turns would flip signs from one call to the next.
        duel = None if translation.has_free_signs else duel_for(route, arrays)
        if not table.remember(entry._replace(band=route.band, duel=duel), *given, **named):
            table.remember(refusal, *given, **named)
        route.count_call(arrays)

        def serve(converted: Sequence[Array]) -> Any:
            start, result = perf_counter(), run(*converted)
            start_duel(duel, perf_counter() - start)
            return result

        result = route.timed_if_first(serve, arrays)
        if result is None or type(result) is Partial:
            return recover(result, *arrays)
        return translation.finished(result)

    gate = (turnstile.counters,) if turnstile else ()
    dispatcher = native.extension.Dispatcher(miss, Partial, original, *gate)
    # With no cycle it is freed as it is uninstalled. Later in the exit its entries would be leaked.
    table = weakref.proxy(dispatcher)
    return dispatcher
