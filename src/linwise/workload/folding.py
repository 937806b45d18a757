"""Recorded calls as lines of a workload file, with runs of sizes folded into ranges."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from linwise.core.errors import Unplanned
from linwise.core.family import SIZE, Family, Template
from linwise.core.problem import Problem
from linwise.ops import op_named
from linwise.ops.lengths import length_of
from linwise.workload.reader import FUNCTION_LINE, FUNCTION_MARK

_COUNTED = re.compile(r"(\w+\([^#]*\)) \* (\d+)( for [kn] in range\(\d+, \d+\))?")
_FEWEST_LENGTHS = 5
# Matrix sizes are folded only if there are many, each within this factor of the next.
_FEWEST_SIZES, _WIDEST_GAP = 33, 1.25


class Tally:
    """Calls by problem's notation, and by range."""

    def __init__(self) -> None:
        self._problems: Counter[str] = Counter()
        self._ranges: Counter[Family] = Counter()
        self._functions: Counter[str] = Counter()

    def read(self, line: str) -> bool:
        """Whether it was a line that `lines` writes."""
        if found := FUNCTION_LINE.fullmatch(line):
            self._functions[f"{found[1]}({found[2]})"] += int(found[3])
            return True
        if not (found := _COUNTED.fullmatch(line)):
            return False
        if not found[3]:
            self._problems[found[1]] += int(found[2])
            return True
        try:
            family = Family.from_key(found[1] + found[3])
        except ValueError:
            return False
        if family:
            self._ranges[family] += int(found[2]) * len(family.sizes)
        return family is not None

    def add(self, calls: Mapping[Problem, int]) -> None:
        for problem, count in calls.items():
            (self._functions if problem.is_users else self._problems)[str(problem)] += count
        templates = dict.fromkeys(x for p in calls if not p.is_users for x in _templates(p))
        for template in templates:
            self._fold(template)

    def _fold(self, template: Template) -> None:
        sized = ((template.size_in(key), key) for key in self._problems)
        keys = {size: key for size, key in sized if size}
        families = [family for family in self._ranges if family.template == template]
        spans = [(size, size) for size in keys] + [(f.sizes[0], f.sizes[-1]) for f in families]
        for first, last, count in _runs(spans, is_length=template.name == "k"):
            inner = [family for family in families if first <= family.sizes[0] <= last]
            if inner or count >= (_FEWEST_LENGTHS if template.name == "k" else _FEWEST_SIZES):
                total = sum(self._problems.pop(keys[n]) for n in keys if first <= n <= last)
                total += sum(self._ranges.pop(family) for family in inner)
                self._ranges[Family(template, range(first, last + 1))] = total

    @property
    def ranges(self) -> list[Family]:
        return list(self._ranges)

    def lines(self) -> list[str]:
        """A range's count is for each of its members."""
        lines = [f"{key} * {count}" for key, count in self._problems.items()]
        lines += [f"{key} * {count}{FUNCTION_MARK}" for key, count in self._functions.items()]
        for family, total in self._ranges.items():
            each = max(round(total / len(family.sizes)), 1)
            lines.append(f"{family.template.text} * {each} {family.loop}")
        return sorted(lines)


def _templates(problem: Problem) -> Iterator[Template]:
    op, key = op_named(problem.op), str(problem)
    try:
        task = op.task(op.call_of(problem))
    except Unplanned:
        return
    if length := length_of(problem, task):
        yield length.template
    side = str(task.inputs[0].rows)
    resized = SIZE.sub(lambda size: "0" if size[0] == side else size[0], key)
    if (template := Template.between(key, resized)).name == "n":
        yield template


def _runs(spans: Iterable[tuple[int, int]], is_length: bool) -> list[tuple[int, int, int]]:
    """Each run's first and last size, and how many spans it joins."""
    runs: list[tuple[int, int, int]] = []
    for first, last in sorted(spans):
        if runs and (is_length or first <= _WIDEST_GAP * runs[-1][1] + 1):
            start, end, count = runs.pop()
            runs.append((start, max(end, last), count + 1))
        else:
            runs.append((first, last, 1))
    return runs
