"""Says who serves a problem and why, without measuring anything."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import UNSET, Struct, UnsetType

from linwise.core.errors import printable
from linwise.core.family import Family
from linwise.executor.route import Route
from linwise.planning import measuring, reasons
from linwise.planning.chooser import Chooser
from linwise.planning.ranking import Ranking
from linwise.timing.problem import TuningProblem
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import backend_of


class Standing(Struct, omit_defaults=True):
    candidate: str
    seconds: float | None = None
    spread: float | None = None
    ratio: float | None = None  # Its time over the winner's.
    note: str | None = None


class Row(NamedTuple):
    candidate: str
    time: str
    spread: str
    ratio: str
    note: str


class Stretch(Struct):
    """Members of a range that one candidate serves."""

    first: int
    last: int
    candidate: str | None
    timed: list[int]


class Explanation(Struct):
    problem: str
    winner: str | None
    backend: str | None
    source: str | None
    reason: str | None  # Why its own wisdom does not serve it.
    candidates: list[Standing]
    is_complete: bool = True  # Nothing that the effort includes is left to time.
    profile: Profile | None = None  # If it is not this machine's.
    stretches: list[Stretch] | UnsetType = UNSET  # For a range.

    @property
    def verdict(self) -> str:
        if self.stretches and self.winner:
            timed = sum(len(stretch.timed) for stretch in self.stretches)
            return f"served throughout, by the timings of {timed} sizes ({self.source})"
        served = f"served by {self.winner} ({self.source})" if self.winner else "not served"
        return f"{served}: {self.reason}" if self.reason else served

    def rows(self) -> list[Row]:
        return [
            Row(
                s.candidate,
                duration(s.seconds) if s.seconds else "",
                "" if s.spread is None else f"{s.spread:.0%}",
                f"{s.ratio:.2f}" if s.ratio else "",
                s.note or "",
            )
            for s in self.candidates
        ]

    def __str__(self) -> str:
        width = max((len(standing.candidate) for standing in self.candidates), default=0)
        lines = [f"  {r[0]:{width}} {r[1]:>9} {r[2]:>5} {r[3]:>8}  {r[4]}" for r in self.rows()]
        return "\n".join(map(printable, [self.problem, self.verdict, *map(str.rstrip, lines)]))


class Text(str):
    """A notebook or a prompt shows it as it would be printed."""

    __repr__ = str.__str__


def duration(seconds: float) -> str:
    if seconds >= 999.5:
        return f"{seconds:,.0f} s"
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def explain(
    chooser: Chooser, tuning: TuningProblem, measured: bool = False, route: Route | None = None
) -> Explanation:
    """`route` is the one that has served it in this process."""
    ranking = chooser.ranking(tuning)
    choices = chooser.choices(ranking, chooser.view, "measured" if measured else "wisdom")
    winner, source, basis = next(choices, (None, None, None))
    reason, first = None, winner
    if source not in ("wisdom", "measured"):
        reason = chooser.why_missing(ranking) + (f"; going by {basis}" if basis else "")
    elif basis:
        reason = f"going by {basis}"
    if route and not route.is_retired and route.source != "untuned":
        if winner and winner != route.candidate:
            reason = f"it keeps its algorithm; a new process would take {winner}"
        if winner != route.candidate or route.source == "measured":
            winner, source = route.candidate, route.source

    best = ranking.entry[winner].seconds if winner in ranking.entry else None
    standings, objections = [], reasons.objections(ranking)
    for name, record in sorted(ranking.entry.items(), key=lambda item: item[1].seconds or 1e18):
        ratio = record.seconds / best if record.seconds and best else None
        note = "winner" if name == winner else objections.get(name)
        if note is None and ratio and ratio < 1 and winner == first:
            note = reasons.why_passed_over(ranking, name)
        if record.evidence == "call":
            note = "; ".join(filter(None, (note, "a guess, never raced")))
        standings.append(Standing(name, record.seconds, record.spread, ratio, note))
    untried = [candidate.name for candidate in measuring.untried(chooser.settings, ranking)]
    notes = dict.fromkeys(untried, "not timed yet")
    notes |= {name: f"failed this time: {why}" for name, why in tuning.failures.items()}
    standings += [Standing(n, note=note) for n, note in notes.items() if n not in ranking.entry]
    standings += [
        Standing(n, note=f"declined: {why}")
        for n, why in reasons.declined(ranking, chooser.settings.effort).items()
    ]
    backend = winner and backend_of(winner)
    return Explanation(tuning.key, winner, backend, source, reason, standings, not untried)


def explain_range(
    chooser: Chooser, family: Family, timed: Mapping[int, Ranking], measured: bool
) -> Explanation:
    """Each member goes by the nearest size that was timed. The winner is the largest one's."""
    sizes = sorted(timed)
    ends = [*(math.isqrt(low * high) for low, high in itertools.pairwise(sizes)), sizes[-1]]
    stretches: list[Stretch] = []
    for size, end in zip(sizes, ends, strict=True):
        winner = next(timed[size].serving_order(), None)
        if not stretches or stretches[-1].candidate != winner:
            stretches.append(Stretch(stretches[-1].last + 1 if stretches else size, 0, winner, []))
        stretches[-1].last = end
        stretches[-1].timed.append(size)
    winner = stretches[-1].candidate if all(each.candidate for each in stretches) else None
    source = winner and ("measured" if measured else "wisdom")
    is_complete = not any(
        measuring.untried(chooser.settings, ranking) for ranking in timed.values()
    )
    backend = winner and backend_of(winner)
    return Explanation(str(family), winner, backend, source, None, [], is_complete, None, stretches)


def unplanned(problem: str, reason: Exception) -> Explanation:
    return Explanation(problem, "the original function", None, "unplanned", str(reason), [])
