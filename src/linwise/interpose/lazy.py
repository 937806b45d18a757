"""Loads the planner with the first call that needs it, and keeps its failures from the program."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from linwise.core import interlock, isolation
from linwise.core.errors import LinwiseError, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.interpose import targets
from linwise.interpose.targets import Function


class Lazy:
    """A function that is made by its first call. If it fails, the call returns `failure`."""

    def __init__(self, make: Callable[[], Function], failure: object) -> None:
        self._make, self._failure = make, failure
        self._function: Function | None = None

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            call = self._untraced if "torch._dynamo" in sys.modules else self._call
            return call(args, kwargs)
        except RecursionError:  # There may be no room to ask who raised it.
            return self._failure
        except unless_interrupted(Exception):
            return self._failure

    @functools.cached_property
    def _untraced(self) -> Function:
        """Inside a function that it has compiled, PyTorch would trace the planner too."""
        untraced: Function = sys.modules["torch"].compiler.disable(self._call)
        return untraced

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._function = self._function or self._made()
        return self._function(*args, **kwargs)

    def _made(self) -> Function:
        try:
            with isolation.Isolation():
                return interlock.undisturbed(self._make)
        except (RecursionError, MemoryError):
            raise  # The next call may have more room.
        except unless_interrupted(Exception) as error:
            targets.restore_all()
            cause = error if isinstance(error, LinwiseError) else one_line(error)
            isolation.say(f"nothing is routed: {cause}")
            raise
