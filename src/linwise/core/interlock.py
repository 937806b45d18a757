"""Makes a fork, or the exit, wait until other threads' planning is at a safe point.

Planning imports modules and wakes OpenBLAS's threads, though the caller may have asked for only a
3×3 inverse. A child forked during an import inherits its lock, held, and OpenBLAS hangs if it is
shut down in mid-call.
"""

import atexit
import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import Any, TypeVar

from _linwise_hook import ImportHook

_Result = TypeVar("_Result")

_LONGEST_WAIT = 5
_POLL = 2e-4

# Threads, by identity. With no lock, there is none for a signal or a fork to leave held.
_busy: set[int] = set()
_forking: set[int] = set()
_exiting: set[int] = set()


def _enter() -> None:
    me = get_ident()
    _busy.add(me)
    while _forking - {me}:
        _busy.discard(me)
        time.sleep(_POLL)
        _busy.add(me)


@contextlib.contextmanager
def holding_off_forks() -> Iterator[None]:
    if get_ident() in _busy:
        yield
        return
    try:
        _enter()
        yield
    finally:
        _busy.discard(get_ident())


@contextlib.contextmanager
def allowing_forks() -> Iterator[None]:
    """A stretch inside `holding_off_forks` where one does no harm."""
    was_busy = get_ident() in _busy
    _busy.discard(get_ident())
    try:
        yield
    finally:
        if was_busy:
            _enter()


@functools.cache
def _call_with_stack() -> Callable[..., Any]:
    with holding_off_forks():
        from linwise.core import native  # It loads NumPy.
    return native.call_with_stack


def undisturbed(step: Callable[[], _Result]) -> _Result:
    """With enough stack, no routing of its own calls, and no fork meanwhile."""

    def held() -> _Result:
        with holding_off_forks():
            return step()

    result: _Result = _call_with_stack()(held)
    return result


def safe_point() -> None:
    if get_ident() in _busy:
        _enter()


def another_thread_is_exiting() -> bool:
    return bool(_exiting - {get_ident()})


def _announcing(to: set[int]) -> Callable[[], None]:
    def wait_for_others() -> None:
        if (me := get_ident()) in to:
            return
        to.add(me)
        deadline = time.monotonic() + _LONGEST_WAIT
        while _busy - {me} and time.monotonic() < deadline:
            time.sleep(_POLL)

    return wait_for_others


def _forget_other_threads() -> None:
    _forking.clear()
    _busy.intersection_update({get_ident()})


atexit.register(_announcing(_exiting))
os.register_at_fork(
    before=_announcing(_forking),
    after_in_parent=lambda: _forking.discard(get_ident()),
    after_in_child=_forget_other_threads,
)
# The last handler to be registered runs first. That of `logging` takes a lock that planning needs.
ImportHook("logging", after=lambda: os.register_at_fork(before=_announcing(_forking))).watch()
