"""Tells an exception that the caller threw in, such as a timeout, from a failure of our own.

Either may be of any type: a `TimeoutError` is an `OSError`.
"""

import sys
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import TypeVar

_Error = TypeVar("_Error", bound=BaseException)


def unless_interrupted(*kinds: type[_Error]) -> tuple[type[_Error], ...]:
    """`except unless_interrupted(OSError):` is `except OSError:`, but lets an interruption through."""
    error = sys.exception()
    return () if isinstance(error, kinds) and _is_interruption(error) else kinds


def _is_interruption(error: BaseException) -> bool:
    steps = list(_steps(error))
    # The first frame is the one that is catching it.
    if steps[1:] and _has_a_signal_handler([step.tb_frame for step in steps[1:]]):
        return True
    if steps and _was_sent_by_a_thread(error, steps[-1]):
        return True
    # A library may wrap it. A context caught elsewhere is only what the caller was handling.
    inner = error.__context__
    catcher = inner and inner.__traceback__ and inner.__traceback__.tb_frame
    is_wrapped = any(step.tb_frame is catcher for step in steps)
    return inner is not None and is_wrapped and _is_interruption(inner)


def _steps(error: BaseException) -> Iterator[TracebackType]:
    step = error.__traceback__
    while step:
        yield step
        step = step.tb_next


def _has_a_signal_handler(frames: list[FrameType]) -> bool:
    if any(map(_was_given_its_caller, frames)):
        return True
    # One that has deleted or reused that argument can be known while it is installed.
    import signal

    codes = {getattr(signal.getsignal(n), "__code__", None) for n in range(1, signal.NSIG)}
    return any(frame.f_code in codes for frame in frames)


def _was_given_its_caller(frame: FrameType) -> bool:
    """Python passes a handler the frame that it interrupted, which is also its caller's."""
    import inspect

    names, rest, _, values = inspect.getargvalues(frame)
    extra = values.get(rest or "")
    arguments = [*map(values.get, names), *(extra if type(extra) is tuple else ())]
    return frame.f_back is not None and any(argument is frame.f_back for argument in arguments)


def _was_sent_by_a_thread(error: BaseException, origin: TracebackType) -> bool:
    """`PyThreadState_SetAsyncExc` makes a bare class appear where there is no `raise`."""
    from opcode import opname

    instruction = opname[origin.tb_frame.f_code.co_code[origin.tb_lasti]]
    is_bare = not error.args and not isinstance(error, MemoryError | StopIteration)
    return is_bare and "RAISE" not in instruction
