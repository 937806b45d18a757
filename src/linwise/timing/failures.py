"""How a candidate can fail, and whether that says anything about it tomorrow."""

import re

from linwise.core.errors import one_line

_CIRCUMSTANCES = MemoryError, OSError, ImportError, RecursionError, FloatingPointError, Warning
# Libraries report a shortage under any type, and release 0.1.0 stored these as text.
_TELLTALE = re.compile(
    r"^\w*(Memory|OS|Timeout|ResourceExhausted)Error|bad_alloc|allocate memory|out of memory"
    r"|No space left|start new thread|home directory|Killed"
)


class Rejected(Exception):  # noqa: N818
    """A candidate is wrong or does not run, with the reason."""


class Crash(Rejected):
    """A candidate took its worker down."""


class TransientFailure(Rejected):
    """A candidate did not run this time. That is never stored."""


class OutOfTime(Exception):  # noqa: N818
    """The time limit ran out. That says nothing about the candidate."""


def sounds_passing(reason: str) -> bool:
    return bool(_TELLTALE.search(reason))


def may_pass(error: Exception) -> bool:
    return isinstance(error, _CIRCUMSTANCES) or sounds_passing(one_line(error))
