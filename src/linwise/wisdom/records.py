"""What wisdom holds for one candidate, and how two accounts of a problem merge."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from linwise.core.effort import Effort

Seconds: TypeAlias = Annotated[float, Meta(gt=0, le=1e9)]
EffortName: TypeAlias = Literal["measure", "patient", "exhaustive"]

# What was timed, if not samples: one call of a program, or a race on its calls.
Evidence: TypeAlias = Literal["call", "program"]

_TOLERATED_STALL = 1.5e-4


class Record(Struct, frozen=True, omit_defaults=True):
    """One candidate's timing or rejection."""

    version: str  # The backend's version.
    effort: EffortName
    date: Annotated[datetime, Meta(tz=True)]
    seconds: Seconds | None = None  # The time of a call.
    spread: Annotated[float, Meta(ge=0)] | None = None  # The interquartile range over the median.
    contended: Seconds | None = None  # The cost in a loop with a threaded NumPy product.
    rejected: str | None = None
    blas: str | None = None  # The library that it ran on.
    evidence: Evidence | None = None
    adopted: bool = False  # From another machine.

    def __post_init__(self) -> None:
        if (self.seconds is None) == (self.rejected is None):
            raise ValueError("a record needs either `seconds` or `rejected`")

    @property
    def strength(self) -> tuple[bool, Effort, int]:
        weight = {"call": 0, None: 1, "program": 2}[self.evidence]
        return not self.adopted, Effort.named(self.effort), weight

    def why_expired(self, version: str, blas: Callable[[], str | None] | None) -> str | None:
        """Given its backend's version now, and a way to tell its BLAS."""
        if self.version != version:
            return f"timed with version {self.version}, now {version}"
        if self.blas and blas and self.blas != blas():
            return f"timed on {self.blas}, now {blas()}"
        return None

    def is_outweighed_by(self, other: "Record") -> bool:
        """Only among timings of the same code. A rejection and its retrial go by their dates."""
        is_comparable = (self.version, self.blas or other.blas) == (
            other.version,
            other.blas or self.blas,
        )
        are_timings = self.seconds is not None and other.seconds is not None
        return is_comparable and are_timings and self.strength < other.strength


# By candidate name.
Entry: TypeAlias = dict[str, Record]


def backend_of(candidate: str) -> str:
    return candidate.partition(".")[0]


def cost_of(record: Record) -> float:
    """The time that it is ranked by. Sharing a core with NumPy's threads is no stall."""
    seconds = record.seconds or math.inf
    stalls = record.contended and record.contended > 3 * seconds + _TOLERATED_STALL
    return record.contended if record.contended and stalls else seconds


def tiers(entry: Mapping[str, Record]) -> dict[str, tuple[int, float]]:
    """Times taken in different ways cannot be compared, so the stronger evidence goes first.

    Of races on a program's own calls, the latest counts.
    """
    is_brief = all(r.effort == "measure" or r.adopted for r in entry.values() if r.seconds)

    def tier(record: Record) -> tuple[int, float]:
        if record.adopted or record.evidence == "call":
            return 2 + (record.evidence == "call"), 0
        return (0, -record.date.timestamp()) if is_brief and record.evidence else (1, 0)

    return {name: tier(record) for name, record in entry.items() if record.seconds}


def fastest(entry: Mapping[str, Record]) -> str | None:
    """By the records alone, whether or not it could serve here."""
    tier = tiers(entry)
    return min(tier, key=lambda name: (tier[name], cost_of(entry[name])), default=None)


def merged(first: Mapping[str, Record], second: Mapping[str, Record]) -> Entry:
    """Each candidate's strongest record, and among equals the newest. Content breaks ties."""
    entry = dict(first)
    for name, record in second.items():
        entry[name] = _better(record, entry[name]) if name in entry else record
    return entry


def covering(lower: Mapping[str, Record], upper: Mapping[str, Record]) -> Entry:
    """The upper layer's records, unless they are outweighed."""
    kept = {n: r for n, r in upper.items() if n not in lower or not r.is_outweighed_by(lower[n])}
    return {**lower, **kept}


def _better(one: Record, other: Record) -> Record:
    if one.is_outweighed_by(other) or other.is_outweighed_by(one):
        return max(one, other, key=lambda record: record.strength)
    return max(one, other, key=_precedence)


def succeeding(old: Entry, new: Entry) -> Entry:
    """New measurements, dated to come last even if another machine's clock runs ahead of ours."""
    dates = [record.date for record in old.values() if _is_credible(record.date)]
    if not dates or min(record.date for record in new.values()) > max(dates):
        return new
    date = max(dates) + timedelta(microseconds=1)
    return {name: replace(record, date=date) for name, record in new.items()}


def _is_credible(date: datetime) -> bool:
    """A record from the far future would otherwise outrank every real measurement."""
    return date <= datetime.now(UTC) + timedelta(days=1)


def _precedence(record: Record) -> tuple[bool, datetime, bytes]:
    return _is_credible(record.date), record.date, msgspec.json.encode(record)
