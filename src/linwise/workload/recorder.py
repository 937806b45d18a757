"""`LINWISE_RECORD`: writes the problems that a program meets to a workload file."""

import os
import re
import warnings
from collections import Counter
from pathlib import Path

from linwise.core import system
from linwise.core.errors import WisdomWarning, cause_of
from linwise.core.interruptions import own
from linwise.core.problem import Problem
from linwise.core.textfile import read_text
from linwise.executor.route import Route
from linwise.ops import OPS
from linwise.wisdom.files import BRIEF_WAIT, NO_WAIT, BusyError, locked, replace_contents
from linwise.workload.reader import LARGEST_FILE

_COUNTED = re.compile(r"(\w+\([^#]*\)) \* (\d+)")
_TYPED = re.compile(r"\s*(#|$|[(\[]?\s*[\w.]+\s*\()")  # A comment, a blank or the start of a call.


class Recorder:
    """A problem is written down when first met, so a killed process loses only its counts."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).expanduser().absolute()
        self._routes: dict[Problem, Route] = {}
        self._adjustments: Counter[Problem] = Counter()  # To each route's own count.
        self._unwritten: Counter[Problem] = Counter()
        self._owner: int | None = None
        self._has_failed = False

    def meet(self, problem: Problem) -> None:
        if self._owner != os.getpid():
            # Calls made before a fork are the parent's to report.
            self._owner = os.getpid()
            self._adjustments = Counter({p: -route.calls for p, route in self._routes.items()})
            self._unwritten.clear()
            system.at_exit(self._report)
        if problem not in self._adjustments and problem.op in OPS:
            self._adjustments[problem] = -1
            self._write({problem: 1}, NO_WAIT)

    def follow(self, route: Route) -> None:
        if route.problem.op in OPS:
            if old := self._routes.get(route.problem):
                self._adjustments[route.problem] += old.calls - route.calls
            self._routes[route.problem] = route

    def _report(self) -> None:
        if self._owner == os.getpid():
            self._owner = None
            calls = {p: max(r.calls + self._adjustments[p], 0) for p, r in self._routes.items()}
            self._write(calls, BRIEF_WAIT)

    def _write(self, calls: dict[Problem, int], patience: float) -> None:
        self._unwritten.update(calls)
        try:
            if not self._has_failed:
                self._has_failed = not record_calls(self._path, self._unwritten, patience)
        except BusyError:
            return
        self._unwritten.clear()


def record_calls(path: Path, calls: dict[Problem, int], patience: float = BRIEF_WAIT) -> bool:
    """Warns of trouble, since recording must not stop the program.

    Without patience a held lock raises `BusyError`, for the caller to try again later.
    """
    try:
        with locked(path, patience):
            _add_calls(path, calls)
    except own(OSError, ValueError) as error:
        if isinstance(error, BusyError) and not patience:
            raise
        warnings.warn(f"cannot record to {path}: {cause_of(error)}", WisdomWarning, stacklevel=2)
        return False
    return True


def _add_calls(path: Path, calls: dict[Problem, int]) -> None:
    """Leaves one line for each recorded problem, and lines typed by hand as they are."""
    totals: Counter[str] = Counter()
    typed = []
    for line in read_text(path, LARGEST_FILE).splitlines() if path.exists() else ():
        if counted := _COUNTED.fullmatch(line):
            totals[counted[1]] += int(counted[2])
        elif _TYPED.match(line):
            typed.append(line)
        else:
            raise ValueError(f"it is not a workload file: it has the line {line[:40]!r}")
    totals.update({str(problem): count for problem, count in calls.items()})
    lines = [*typed, *(f"{key} * {count}" for key, count in sorted(totals.items()))]
    replace_contents(path, "".join(f"{line}\n" for line in lines).encode())
