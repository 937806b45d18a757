"""Switches the gate that src/native/frameworks/gate.hpp puts in front of each framework's kernels.

A framework gets it when the program imports that framework, and keeps it for good: switched off,
it passes every call to the original. This module loads neither NumPy nor the planner.
"""

import atexit
import enum
import functools
import importlib
import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from _linwise_hook import FRAMEWORKS
from linwise.core import floors, isolation
from linwise.core.errors import one_line
from linwise.core.interruptions import unless_interrupted
from linwise.interpose import targets
from linwise.interpose.lazy import Lazy

if TYPE_CHECKING:
    from linwise.planning.decider import Decider

_KERAS_TRAINER = "keras.src.backend.tensorflow.trainer"


class Mode(enum.IntEnum):
    OFF = 0
    ROUTE = 1
    PROFILE = 2
    COMPARE = 3


class Watcher(NamedTuple):
    # Takes a call's line, the seconds of the original and of the plan, and both their results.
    note_call: Callable[..., None]
    note_planning: Callable[[float], None]  # The seconds that went before such a call.
    note_unrouted: Callable[[str, str], None] = lambda framework, reason: None


class Setting(NamedTuple):
    """For a program's own calls."""

    mode: Mode
    decider: Callable[[], "Decider"]
    any_signs: bool
    watcher: Watcher | None


setting: Setting | None = None
planners: "weakref.WeakValueDictionary[int, Decider]" = weakref.WeakValueDictionary()

_numbers, _attaching = itertools.count(1), threading.RLock()
_failures: dict[str, str | None] = {}  # For each framework that has been tried.


def start(
    mode: Mode, decider: Callable[[], "Decider"], any_signs: bool, watcher: Watcher | None = None
) -> None:
    _switch_to(Setting(mode, decider, any_signs, watcher))
    targets.when_restored(lambda: _switch_to(None))
    for name in FRAMEWORKS:
        targets.when_imported(name, functools.partial(_follow, name))
    if mode == Mode.ROUTE:
        targets.when_imported(_KERAS_TRAINER, functools.partial(_follow_keras, decider))


def scope_for(decider: "Decider") -> str:
    """The gate serves TensorFlow's ops under this name by that planner, whatever the setting."""
    with _attaching:
        _attach("tensorflow")
        number = next((n for n, known in planners.items() if known is decider), 0) or next(_numbers)
        planners[number] = decider
    return f"linwise_planner{number}"


def _switch_to(new: Setting | None) -> None:
    global setting
    setting = new
    if _extension.cache_info().currsize:
        _extension().set_mode(new.mode if new else Mode.OFF)
    if new is None and _failures.get("jax", "not tried") is None:
        _module("jax").forget_compilations()


def _follow(name: str) -> None:
    if (reason := _attach(name)) and setting and setting.watcher:
        setting.watcher.note_unrouted(name, reason)
    elif name == "jax" and not reason:
        _module(name).forget_compilations()


def _follow_keras(decider: Callable[[], "Decider"]) -> None:
    def are_wanted() -> Callable[[], bool]:
        from linwise.interpose.frameworks import keras_steps

        return functools.partial(keras_steps.are_wanted, decider())

    if Lazy(are_wanted, failure=False).call() and (reason := _attach("keras")):
        isolation.say(f"Keras's steps are not tuned: {reason}")


def _module(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{name}_hooks")


def _attach(name: str) -> str | None:
    """Why it cannot be routed, if it cannot."""
    with _attaching:
        if name not in _failures:
            try:
                _failures[name] = floors.why_too_old(name) or _module(name).attach(_extension())
            except unless_interrupted(Exception) as error:
                _failures[name] = str(error) if type(error) is RuntimeError else one_line(error)
        return _failures[name]


@functools.cache
def _extension() -> Any:
    extension = importlib.import_module("linwise._frameworks")
    decide = Lazy(functools.partial(_of_server, "decide"), failure=(None, None, None))
    observe = Lazy(functools.partial(_of_server, "observe"), failure=None)
    extension.set_callbacks(functools.partial(_timed, decide.call), observe.call)
    extension.set_mode(setting.mode if setting else Mode.OFF)
    atexit.register(_stop)
    return extension


def _timed(decide: Callable[..., Any], *call: Any) -> Any:
    start, verdict = perf_counter(), decide(*call)
    if setting and setting.watcher:
        setting.watcher.note_planning(perf_counter() - start)
    return verdict


def _of_server(name: str) -> Callable[..., Any]:
    server = importlib.import_module(f"{__package__}.server")
    function: Callable[..., Any] = getattr(server, name)
    return function


def _stop() -> None:
    _failures.pop("jax", None)  # There is no later call to compile again for.
    sys.modules["linwise._frameworks"].stop_callbacks()
