"""Runs a race on samples, with each backend's stopwatch here or in a worker process."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from linwise.backends import Candidate
from linwise.core import interlock
from linwise.core.effort import Effort
from linwise.core.interruptions import unless_interrupted
from linwise.timing.clock import Clock
from linwise.timing.failures import OutOfTime, Rejected
from linwise.timing.problem import TuningProblem
from linwise.timing.race import TIMINGS_A_TURN, Race
from linwise.timing.stopwatch import Stopwatch
from linwise.wisdom.records import Entry, backend_of

# The seconds of one timing, and the most rounds.
_CARE = {Effort.MEASURE: (1e-4, 3), Effort.PATIENT: (4e-3, 5), Effort.EXHAUSTIVE: (8e-3, 7)}
_SHORTEST_THREADED = 1e-5  # No BLAS wakes its threads for less.


class Tuner:
    """Unless it `may_wait`, a program's call is waiting for it."""

    def __init__(
        self,
        tuning: TuningProblem,
        effort: Effort,
        clock: Clock,
        seconds: float = math.inf,
        progress: Callable[[str], None] = lambda step: None,
        may_wait: bool = True,
    ) -> None:
        self._tuning, self._effort, self._clock, self._progress = tuning, effort, clock, progress
        self._deadline, self._is_brief = clock.now() + seconds, not may_wait
        self._waits = may_wait and tuning.rough_seconds > _SHORTEST_THREADED
        self._duration, self._rounds = _CARE[max(effort, tuning.least_care)]
        self._local, self._race = Stopwatch(tuning, clock), Race([])
        self._remote: dict[str, Any] = {}
        self._checked: dict[str, dict[str, float]] = {}  # With any facts beyond the race's.

    def run(self, candidates: Sequence[Candidate]) -> None:
        """Whatever stops it, `results` then holds what was finished."""
        names, previous = [candidate.name for candidate in candidates], ""
        self._race = Race(names, self._rounds, self._is_brief)
        with self._session():
            for entrants in self._race.rounds():
                for backend, group in groupby(entrants, backend_of):
                    if self._waits and backend != previous:
                        self._stopwatch(previous).wait_until_idle()
                    self._take_turns(list(group))
                    previous = backend
            for name in [c.name for c in candidates if self._may_stall_numpy(c)]:
                with self._step(name, "timing beside NumPy") as stopwatch:
                    self._checked[name]["contended"] = stopwatch.contended(name)

    def _take_turns(self, names: list[str]) -> None:
        for name in names:
            with self._step(name, "timing") as stopwatch:
                times = [stopwatch.time(name, self._duration) for _ in range(TIMINGS_A_TURN)]
                self._race.times[name] += times
        # Only now, since a check multiplies with NumPy and leaves its threads spinning.
        for name in names:
            if name in self._race.times and name not in self._checked:
                self._check(name)

    def _check(self, name: str) -> None:
        with self._step(name, "checking") as stopwatch:
            stopwatch.check(name)
            self._checked[name] = {}

    def _may_stall_numpy(self, candidate: Candidate) -> bool:
        """Whether it has a second spinning pool, and is faster than all that have none."""
        if not (self._waits and candidate.has_foreign_pool and candidate.name in self._checked):
            return False
        others = filter(None, map(self._tuning.candidate, self._checked))
        safe = [self._race.seconds(c.name) for c in others if not c.has_foreign_pool]
        return bool(safe) and self._race.seconds(candidate.name) < min(safe)

    def passes_check(self, candidate: Candidate) -> bool:
        with self._session():
            self._check(candidate.name)
        return candidate.name in self._checked

    def results(self) -> Entry:
        timings = {name: self._race.timing(name) | more for name, more in self._checked.items()}
        return self._tuning.records(self._effort, timings)

    @contextlib.contextmanager
    def _session(self) -> Iterator[None]:
        self._tuning.prepare()
        try:
            yield
        except unless_interrupted(OutOfTime, MemoryError):
            pass  # What was finished stands, and the caller's own operands may still fit.
        finally:
            for stopwatch in self._remote.values():
                stopwatch.close()

    @contextlib.contextmanager
    def _step(self, name: str, doing: str) -> Iterator[Any]:
        interlock.safe_point()
        if self._clock.now() >= self._deadline or interlock.another_thread_is_exiting():
            raise OutOfTime
        self._progress(f"{doing} {name}")
        try:
            yield self._stopwatch(backend_of(name))
        except Rejected as rejection:
            # A new one, since the traceback would keep the sample alive.
            self._tuning.failures[name] = type(rejection)(*rejection.args)
            self._race.times.pop(name, None), self._checked.pop(name, None)

    def _stopwatch(self, name: str) -> Any:
        backend = name and self._tuning.backend(name)
        if not (backend and backend.is_heavy and self._tuning.uses_worker):
            return self._local
        if (group := backend.module or backend.name) not in self._remote:
            from linwise.timing.remote import RemoteStopwatch

            self._remote[group] = RemoteStopwatch(self._tuning, backend, self._deadline)
        return self._remote[group]
