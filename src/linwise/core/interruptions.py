"""Tells an exception that the caller threw in, such as a timeout, from a failure of our own.

Either may be of any type: a `TimeoutError` is an `OSError`.
"""

import sys
from types import FrameType
from typing import TypeVar

from linwise.core.isolation import Isolation

_Error = TypeVar("_Error", bound=BaseException)

# Python and its library raise these without a message.
_OFTEN_BARE = MemoryError, StopIteration, AssertionError, NotImplementedError, EOFError


def unless_interrupted(*kinds: type[_Error]) -> tuple[type[_Error], ...]:
    """For an `except` clause that must let an interruption through."""
    error = sys.exception()
    return () if isinstance(error, kinds) and _is_interruption(error) else kinds


def _is_interruption(error: BaseException) -> bool:
    frames, entry = [], error.__traceback__
    while entry:
        frames.append(entry.tb_frame)
        entry = entry.tb_next
    # The first frame is the one that is catching it.
    if _was_sent_by_a_thread(error) or (frames[1:] and _has_a_signal_handler(frames[1:])):
        return True
    # A library may wrap it. A context caught elsewhere is only what the caller was handling.
    inner = error.__context__
    catcher = inner and inner.__traceback__ and inner.__traceback__.tb_frame
    return inner is not None and catcher in frames and _is_interruption(inner)


def _was_sent_by_a_thread(error: BaseException) -> bool:
    """`PyThreadState_SetAsyncExc` takes only a class, so what it raises has no message."""
    is_ours = type(error).__module__.startswith("linwise.")
    return not (error.args or str(error) or is_ours or isinstance(error, _OFTEN_BARE))


def _has_a_signal_handler(frames: list[FrameType]) -> bool:
    if any(map(_was_given_its_caller, frames)):
        return True
    # One that has deleted or reused that argument can be known while it is installed.
    with Isolation():
        import signal
    usual = signal.SIGALRM, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2
    codes = {getattr(signal.getsignal(number), "__code__", None) for number in usual}
    return any(frame.f_code in codes for frame in frames)


def _was_given_its_caller(frame: FrameType) -> bool:
    """Python passes a handler the frame that it interrupted, which is also its caller's."""
    import inspect

    names, rest, _, values = inspect.getargvalues(frame)
    extra = values.get(rest or "")
    arguments = [*map(values.get, names), *(extra if type(extra) is tuple else ())]
    return frame.f_back is not None and any(argument is frame.f_back for argument in arguments)
