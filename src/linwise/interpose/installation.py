"""What is in place in this process: routing, a profile, or nothing."""

import atexit
import threading
from collections.abc import Callable
from types import TracebackType

from linwise.core import system
from linwise.interpose import children, targets

Setup = Callable[[], None]

_lock = threading.RLock()
_current: Setup | None = None
_is_fixed = False


class Installation:
    """As a context manager, it ends by putting back whatever was in place before it."""

    def __init__(self, setup: Setup) -> None:
        self._before = _switch_to(setup)

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        _switch_to(self._before)


def install_for_good(setup: Setup) -> None:
    """A program's own `install` and `uninstall` then change nothing."""
    global _is_fixed
    _is_fixed = False
    _switch_to(setup)
    _is_fixed = True


def uninstall() -> None:
    """Undoes `install`, or `linwise run`: NumPy and SciPy are then as they were."""
    if not _is_fixed:
        _switch_to(None)
        children.stop_passing_on()


def _switch_to(setup: Setup | None) -> Setup | None:
    global _current
    with _lock:
        if _is_fixed:
            return None
        targets.restore_all()
        before, _current = _current, setup
        if setup:
            setup()
        return before


def _start_afresh_in_child() -> None:
    global _lock
    _lock = threading.RLock()


system.after_fork(_start_afresh_in_child)
# The collector cannot see what swapped code holds. That may lead to a program's globals, whose open
# files would then never be flushed.
atexit.register(targets.restore_all)
