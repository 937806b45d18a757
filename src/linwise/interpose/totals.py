"""The tallies of all a run's processes, summed and gathered into the rows of a report."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from linwise.interpose.tally import Count, Line, tallies_in

_MOST_ROWS = 15
_MOST_SHAPES = 3  # For one calling line. More share a row.


def total(counts: Iterable[Count]) -> Count:
    return functools.reduce(Count.plus, counts, Count())


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (number != 1)}"


class Totals:
    def __init__(self, folder: Path) -> None:
        tallies, parts = list(tallies_in(folder)), defaultdict(list)
        for tally in tallies:
            for line, count in tally.items():
                parts[line].append(count)
        self.lines = _costliest_first((line, total(counts)) for line, counts in parts.items())
        self.processes, self.whole = len(tallies), total(count for _, count in self.lines)

    def rows(
        self, status: Callable[[Line], str], is_notable: Callable[[Count], bool] = lambda _: False
    ) -> list[tuple[Line, Count]]:
        """The costliest and the notable, and one for the rest. `reason` holds the status."""
        sites = defaultdict(list)
        for line, count in self.lines:
            line = line._replace(reason=status(line))
            sites[line.text.partition("(")[0], line.caller, line.reason].append((line, count))
        rows = _costliest_first(row for lines in sites.values() for row in _gathered(lines))
        shown = rows[:_MOST_ROWS] + [row for row in rows[_MOST_ROWS:] if is_notable(row[1])]
        rest = [count for _, count in rows[_MOST_ROWS:] if not is_notable(count)]
        return shown + [(Line(f"{len(rest):,} more"), total(rest))] * bool(rest)


def _costliest_first(rows: Iterable[tuple[Line, Count]]) -> list[tuple[Line, Count]]:
    return sorted(rows, key=lambda row: -row[1].seconds)


def _gathered(lines: list[tuple[Line, Count]]) -> list[tuple[Line, Count]]:
    if len(lines) <= _MOST_SHAPES:
        return lines
    (first, _), others = lines[0], counted(len(lines) - 1, "other")
    return [(first._replace(text=f"{first.text} and {others}"), total(n for _, n in lines))]
