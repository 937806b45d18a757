"""The planner of Keras's steps. Under `linwise run --tune` they race on the program's own calls."""

import atexit
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import _linwise_hook
from linwise.core import isolation
from linwise.core.effort import Effort
from linwise.planning.decider import Decider
from linwise.planning.explanation import duration

NEWS = "steps.txt"  # In the run's folder, a line for each step that `--tune` met.

_PACKAGE = "keras"
_MODES = {"tf_function": "a graph", "tf_xla": "XLA"}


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


def _leave_news(decider: Decider, file: Path) -> None:
    lines = []
    for _, route, _ in decider.served():
        times = ", ".join(
            f"{duration(x)} as {_MODES[n]}" for n, x in route.timings.items() if n in _MODES
        )
        declined = route.tuning.offer("tf_xla", Effort.MEASURE).declined
        if refusal := declined or route.tuning.failures.get("tf_xla"):
            outcome = f"stays a graph: {refusal}"
        elif route.source in ("measured", "wisdom"):
            outcome = f"runs as {_MODES[route.candidate]} ({times})"
        else:
            outcome = (
                "was not tuned: it was called too seldom, or has effects that cannot be undone"
            )
        lines.append(f"Keras's {route.problem.op.partition('.')[2]} {outcome}\n")
    if file.parent.is_dir():  # A child may outlive the run.
        with file.open("a", encoding="utf-8") as news:
            news.writelines(lines)
