"""What wisdom holds for one candidate, and how two accounts of a problem merge."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

Seconds: TypeAlias = Annotated[float, Meta(gt=0, le=1e9)]
EffortName: TypeAlias = Literal["measure", "patient", "exhaustive"]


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


def merged(first: Mapping[str, Record], second: Mapping[str, Record]) -> Entry:
    """The newest record of each candidate. Content breaks ties, so order does not matter."""
    entry = dict(first)
    for name, record in second.items():
        entry[name] = max(record, entry.get(name, record), key=_precedence)
    return entry


def _precedence(record: Record) -> tuple[datetime, bytes]:
    return record.date, msgspec.json.encode(record)
