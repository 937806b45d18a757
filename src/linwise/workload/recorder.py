"""`LINWISE_RECORD`: writes the problems that a program meets to a workload file."""

import functools
import os
import re
from collections import Counter
from pathlib import Path

from linwise.core import interlock, isolation, system
from linwise.core.errors import cause_of
from linwise.core.family import Family
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Problem
from linwise.core.textfile import read_text
from linwise.executor.route import Route
from linwise.wisdom.files import BRIEF_WAIT, NO_WAIT, BusyError, locked, replace_contents
from linwise.workload.folding import Tally
from linwise.workload.reader import LARGEST_FILE

_FEWEST_SWEPT = 1024
# Each reads the whole file, so later problems are appended, and folded at exit.
_MOST_REWRITES = 64
_LEAST_SECONDS = 0.01  # Of calls that are worth writing down before the exit.
_TYPED = re.compile(r"\s*(#|$|[(\[]?\s*[\w.]+\s*\()")  # A comment, a blank or the start of a call.


class Recorder:
    """It writes as it goes, since a process may be killed, as a pool's workers usually are."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).expanduser().absolute()
        self._routes: dict[Route, int] = {}  # With the calls that are accounted for.
        self._sweep_at = _FEWEST_SWEPT
        self._calls: Counter[Problem] = Counter()  # Beyond those written when each was met.
        self._unwritten: Counter[Problem] = Counter()
        self._ranges: list[Family] = []  # In the file, when it was last written.
        self._owner: int | None = None
        self._has_failed = False

    def meet(self, problem: Problem) -> None:
        if self._owner != os.getpid():
            # Calls made before a fork are the parent's to report.
            self._owner = os.getpid()
            self._sweep()
            self._calls = Counter(dict.fromkeys(self._calls, 0))
            self._unwritten.clear()
            system.at_exit(self._report)
        if problem not in self._calls:
            key = str(problem)
            is_written = any(f.spans(f.template.size_in(key) or 0) for f in self._ranges)
            self._calls[problem] = 0 if is_written else -1
            if not is_written:
                self._write({problem: 1}, NO_WAIT, appends=len(self._calls) > _MOST_REWRITES)

    def follow(self, route: Route) -> None:
        if route.problem in self._calls:
            self._routes[route], route.on_count = 0, self._write_count
            route.review_after(2)
        if len(self._routes) >= self._sweep_at:
            self._sweep()

    def _write_count(self, route: Route) -> None:
        calls = route.calls - self._routes.get(route, route.calls)
        if calls * route.seconds < _LEAST_SECONDS or self._has_failed:
            return
        self._routes[route] += calls
        write = functools.partial(record_calls, self._path, {route.problem: calls}, NO_WAIT, True)
        try:
            self._has_failed = not interlock.undisturbed(write)
        except BusyError:
            self._calls[route.problem] += calls

    def _sweep(self) -> None:
        for route, accounted in list(self._routes.items()):
            self._calls[route.problem] += route.calls - accounted
        self._routes = {route: route.calls for route in self._routes if not route.is_retired}
        self._sweep_at = max(2 * len(self._routes), _FEWEST_SWEPT)

    def _report(self) -> None:
        if self._owner == os.getpid():
            self._owner = None
            self._sweep()
            self._write({p: max(calls, 0) for p, calls in self._calls.items()}, BRIEF_WAIT)

    def _write(self, calls: dict[Problem, int], patience: float, appends: bool = False) -> None:
        self._unwritten.update(calls)
        try:
            if appends and not self._has_failed:
                self._has_failed = not record_calls(self._path, self._unwritten, patience, appends)
            elif not self._has_failed:
                tally = record_calls(self._path, self._unwritten, patience)
                self._has_failed, self._ranges = not tally, tally.ranges if tally else []
        except BusyError:
            return
        self._unwritten.clear()


def record_calls(
    path: Path, calls: dict[Problem, int], patience: float = BRIEF_WAIT, appends: bool = False
) -> Tally | None:
    """Returns what the file then holds. It warns of trouble: recording must not stop a program.

    Without patience a held lock raises `BusyError`, for the caller to try again later.
    """
    try:
        with locked(path, patience):
            return (_append_calls if appends else _add_calls)(path, calls)
    except unless_interrupted(OSError, ValueError) as error:
        if isinstance(error, BusyError) and not patience:
            raise
        isolation.warn(f"cannot record to {path}: {cause_of(error)}")
        return None


def _append_calls(path: Path, calls: dict[Problem, int]) -> Tally:
    (tally := Tally()).add(calls)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in tally.lines())
    return tally


def _add_calls(path: Path, calls: dict[Problem, int]) -> Tally:
    """Leaves one line for each recorded problem or range, and lines typed by hand as they are."""
    tally, typed = Tally(), []
    for line in read_text(path, LARGEST_FILE).splitlines() if path.exists() else ():
        if tally.read(line):
            continue
        if not _TYPED.match(line):
            raise ValueError(f"it is not a workload file: it has the line {line[:40]!r}")
        typed.append(line)
    tally.add(calls)
    replace_contents(path, "".join(f"{line}\n" for line in (*typed, *tally.lines())).encode())
    return tally
