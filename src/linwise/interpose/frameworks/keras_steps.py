"""The planner of Keras's steps. Under `linwise run --tune` they race on the program's own calls."""

import atexit
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import _linwise_hook
from linwise.core import isolation
from linwise.core.effort import Effort
from linwise.executor.route import Route
from linwise.planning.decider import Decider
from linwise.planning.explanation import duration

NEWS = "steps.txt"  # In the run's folder, a line for each step that `--tune` met.

_PACKAGE = "keras"
_XLA = "tf_xla"
_MODES = {"tf_function": "a graph", _XLA: "XLA"}


def _measures(decider: Decider) -> bool:
    return "tune" in _linwise_hook.options or decider.routed.measures


def are_wanted(decider: Decider) -> bool:
    decider.store.refresh()
    view = decider.view
    keys = (key for profile in view.profiles for key in view.store.keys(profile))
    return _measures(decider) or any(key.startswith(f"{_PACKAGE}.") for key in keys)


def tuned(
    decider: Decider, name: str, step: Callable[..., Any], options: Mapping[str, Any]
) -> Callable[..., Any]:
    with isolation.Isolation():
        from linwise.functions.tensorflow_function import TunedFunction

    step.__module__, step.__qualname__ = _PACKAGE, name  # Its name in wisdom.
    return TunedFunction(_decider_beside(decider), step, None, options)


@functools.cache
def _decider_beside(programs: Decider) -> Decider:
    """With the same wisdom. Keras never runs a step eagerly by default, so neither does this."""
    effort = Effort.MEASURE if _measures(programs) else Effort.ESTIMATE
    settings = programs.settings._replace(
        effort=effort, backends=tuple(_MODES), is_wisdom_named=False
    )
    decider = Decider(settings, store=programs.store)
    if "tune" in _linwise_hook.options and _linwise_hook.folder:
        atexit.register(_leave_news, decider, Path(_linwise_hook.folder, NEWS))
    return decider


def _outcome(route: Route) -> str:
    if route.source == "untuned":
        return "stays a graph: it has an effect that a trial could not undo, such as a seeded draw"
    declined = route.tuning.offer(_XLA, Effort.MEASURE).declined
    if refusal := declined or route.tuning.failures.get(_XLA):
        return f"stays a graph: {refusal}"
    if route.source == "estimate":
        return "stays a graph: it was called too seldom to be tuned"
    times = (f"{duration(x)} as {_MODES[n]}" for n, x in route.timings.items() if n in _MODES)
    return f"runs as {_MODES[route.candidate]} ({', '.join(times)})"


def _leave_news(decider: Decider, file: Path) -> None:
    routes = (route for _, route, _ in decider.served())
    lines = [f"Keras's {x.problem.op.partition('.')[2]} {_outcome(x)}\n" for x in routes]
    if file.parent.is_dir():  # A child may outlive the run.
        with file.open("a", encoding="utf-8") as news:
            news.writelines(lines)
