"""What is in place in this process: routing, a profile, a comparison, or nothing."""

import atexit
import os
import threading
from collections.abc import Callable
from types import TracebackType

import _linwise_hook
from linwise.interpose import targets

Setup = Callable[[], None]

_lock = threading.RLock()
_current: Setup | None = None
_requests: list["Installation"] = []  # Oldest first. The last is in place.
_is_fixed = False


class Installation:
    """As a context manager it ends by withdrawing itself, and what was asked for inside it.

    Blocks in other threads or tasks may end in any order.
    """

    def __init__(self, setup: Setup | None) -> None:
        self.setup, self.is_open = setup, False
        self._request()

    def _request(self) -> None:
        with _lock:
            if self not in _requests:
                _requests.append(self)
            _switch_to(_requests[-1].setup)

    def __enter__(self) -> None:
        self.is_open = True
        self._request()  # Another thread's block may have ended since.

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with _lock:
            self.is_open = False
            place = _requests.index(self) if self in _requests else len(_requests)
            _requests[place:] = [later for later in _requests[place:] if later.is_open]
            _switch_to(_requests[-1].setup if _requests else None)


def install_for_good(setup: Setup) -> None:
    """A program's own `install` and `uninstall` then change nothing."""
    global _is_fixed
    _is_fixed = False
    _switch_to(setup)
    _is_fixed = True


def uninstall() -> None:
    """Undoes `install`, or `linwise run`: NumPy and SciPy are then as they were."""
    if not _is_fixed:
        with _lock:
            if not any(request.is_open for request in _requests):
                _requests.clear()
            Installation(None)
        os.environ.pop(_linwise_hook.RUN, None)


def _switch_to(setup: Setup | None) -> None:
    global _current
    with _lock:
        if not _is_fixed and setup is not _current:
            targets.restore_all()
            _current = setup
            if setup:
                targets.when_numpy_is_ready(setup)


def _start_afresh_in_child() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_start_afresh_in_child)
# The collector cannot see what swapped code holds. That may lead to a program's globals, whose open
# files would then never be flushed.
atexit.register(targets.restore_all)
