"""A stand-in: a callable with the contract of a NumPy or SciPy function, served by a planner."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from linwise.core.errors import Unplanned
from linwise.core.isolation import Isolation
from linwise.core.problem import Problem
from linwise.executor.route import Route
from linwise.executor.table import CallTable, Posed, Steps
from linwise.interpose.conformance import Conformance
from linwise.interpose.routes import routed
from linwise.interpose.targets import Target
from linwise.ops.base import Flags
from linwise.ops.translation import Translate, translated
from linwise.planning.decider import Decider

if TYPE_CHECKING:
    from linwise._native import Dispatcher


class _Table(CallTable):
    def __init__(
        self,
        original: Callable[..., Any],
        translate: Translate,
        route_for: Callable[[Problem], Route],
        any_signs: bool,
    ) -> None:
        super().__init__(route_for)
        self._translate, self._any_signs = translate, any_signs
        self._conformance = Conformance(original, translate)

    def pose(self, args: Sequence[Any], kwargs: Flags) -> Posed:
        given, problem, arrays = translated(self._translate, args, kwargs, self._any_signs)
        translation = self._conformance.conformed(given, args, kwargs)

        def steps(route: Route) -> Steps:
            if (run := route.runner_with(translation.call_options)) is None:
                return Steps(None)
            return Steps(*translation.steps(run))

        call = translation.call._replace(operands=translation.arguments)
        return Posed(call, problem, arrays, steps)

    def serve_unplanned(self, reason: Unplanned, args: Sequence[Any], kwargs: Flags) -> Any:
        self.remember_unplanned(Steps(None), args, kwargs)
        return NotImplemented


class _IsolatedTable(_Table):
    def prepared(self, args: Sequence[Any], kwargs: Flags) -> Callable[[], Any]:
        with Isolation():
            return super().prepared(args, kwargs)


def stand_in(
    original: Callable[..., Any],
    translate: Translate,
    route_for: Callable[[Problem], Route],
    any_signs: bool,
) -> Callable[..., Any]:
    """Whatever would raise or warn, and whatever is out of the ordinary, goes to `original`."""
    return _Table(original, translate, route_for, any_signs).dispatcher(original)


def miss_for(
    target: Target,
    original: Callable[..., Any],
    dispatcher: "Dispatcher",
    decider: Decider,
    any_signs: bool,
) -> Callable[..., Any]:
    """What takes the misses of a routed function's dispatcher."""
    if target.is_derived:
        from linwise.ops.numpy.derived import derived_from

        return derived_from({})[target.name]
    if not (translate := target.translator()):
        return lambda *args, **kwargs: NotImplemented
    table = _IsolatedTable(original, translate, functools.partial(routed, decider), any_signs)
    table.fill(dispatcher, has_original=True)
    return table.miss
