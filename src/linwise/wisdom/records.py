"""What wisdom holds for one candidate, and how two accounts of a problem merge."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from linwise.core.effort import Effort

Seconds: TypeAlias = Annotated[float, Meta(gt=0, le=1e9)]
EffortName: TypeAlias = Literal["measure", "patient", "exhaustive"]

_TOLERATED_STALL = 1.5e-4


class Record(Struct, frozen=True, omit_defaults=True):
    """One candidate's timing or rejection."""

    version: str  # Its backend's.
    effort: EffortName
    date: Annotated[datetime, Meta(tz=True)]
    seconds: Seconds | None = None  # The median.
    spread: Annotated[float, Meta(ge=0)] | None = None  # The interquartile range over the median.
    contended: Seconds | None = None  # The cost in a loop with a threaded NumPy product.
    rejected: str | None = None

    def __post_init__(self) -> None:
        if (self.seconds is None) == (self.rejected is None):
            raise ValueError("a record needs either `seconds` or `rejected`")


# By candidate name.
Entry: TypeAlias = dict[str, Record]


def backend_of(candidate: str) -> str:
    return candidate.partition(".")[0]


def collapses(seconds: float, contended: float | None) -> bool:
    """Losing a core or its cache to NumPy's threads can double a time; that is no collapse."""
    return contended is not None and contended > 3 * seconds + _TOLERATED_STALL


def cost_of(record: Record) -> float:
    """The time that a candidate is ranked by."""
    seconds = record.seconds or math.inf
    return (
        record.contended if record.contended and collapses(seconds, record.contended) else seconds
    )


def merged(first: Mapping[str, Record], second: Mapping[str, Record]) -> Entry:
    """The newest record of each candidate. Content breaks ties, so order does not matter."""
    entry = dict(first)
    for name, record in second.items():
        entry[name] = max(record, entry[name], key=_precedence) if name in entry else record
    return entry


def succeeding(old: Record, new: Record) -> Record:
    """A new measurement, dated to win a merge even if another machine's clock runs ahead of ours.

    It keeps the standing that a higher effort gave the candidate.
    """
    if new.date <= old.date and _is_credible(old.date):
        new = replace(new, date=old.date + timedelta(microseconds=1))
    if old.version == new.version:
        new = replace(new, effort=max(old.effort, new.effort, key=Effort.named))
    return new


def _is_credible(date: datetime) -> bool:
    """A record from the far future would otherwise outrank every real measurement."""
    return date <= datetime.now(UTC) + timedelta(days=1)


def _precedence(record: Record) -> tuple[bool, datetime, bytes]:
    return _is_credible(record.date), record.date, msgspec.json.encode(record)
