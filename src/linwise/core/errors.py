"""Everything linwise raises or warns of that its references do not."""

import re
from collections.abc import Iterable

_CIRCUMSTANCES = MemoryError, OSError, ImportError, RecursionError, FloatingPointError, Warning
_SHORTAGE = (
    r"^\w*(Memory|OS|Timeout|ResourceExhausted)Error|bad_alloc|allocate memory|out of memory"
    r"|No space left|start new thread|home directory|Killed"
)


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey. Wisdom files can hold them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class LinwiseError(Exception):
    """The base of linwise's own errors."""

    def __str__(self) -> str:
        return printable(super().__str__())


class UsageError(LinwiseError, ValueError):
    """A problem, workload or setting is mistyped, or does not fit its use."""


class Unplanned(UsageError):  # noqa: N818
    """The call is outside what is planned. The reference computes it, or raises its own error."""


class Invalid(Unplanned):
    """The call looks wrong; the reference has the last word, and its own wording."""


class TooLargeError(LinwiseError, MemoryError):
    """Tuning a problem would need more memory than the machine has."""


class ImpossibleShapeError(TooLargeError, UsageError):
    """An operand or a result is larger than any array can be."""


class NoBackendError(LinwiseError):
    """None of the permitted backends takes a problem."""


class WisdomError(LinwiseError):
    """A wisdom file cannot be read or written."""


class WisdomMiss(LinwiseError, LookupError):  # noqa: N818
    """A `wisdom_only` planner has no wisdom for a problem."""


class WisdomWarning(UserWarning):
    """Stored wisdom or a cache could not be used; the computation went on without it."""

    def __str__(self) -> str:
        return printable(super().__str__())


class TriangleWarning(UserWarning):
    """A lower-triangular matrix was given to a solve that reads the upper triangle by default."""


class Declined(Exception):  # noqa: N818
    """Raised by a backend that does not take a problem, with the reason."""


def unknown(what: str, name: object, choices: Iterable[str]) -> UsageError:
    return UsageError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")


def one_line(error: BaseException, limit: int = 200) -> str:
    """An exception's type and the start of its message."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def cause_of(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def sounds_transient(reason: str) -> bool:
    """Libraries report a shortage under any type."""
    return bool(re.search(_SHORTAGE, reason))


def may_pass(error: Exception) -> bool:
    return isinstance(error, _CIRCUMSTANCES) or sounds_transient(one_line(error))
