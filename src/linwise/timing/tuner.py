"""Runs a tuning problem: check everyone, drop the clear losers, re-time the finalists in turn."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from linwise.backends import SPIN_SECONDS, SPINNING_POOLS, Candidate
from linwise.core import interlock
from linwise.core.effort import Effort
from linwise.core.interruptions import unless_interrupted
from linwise.timing.crowding import note_disturbance
from linwise.timing.failures import OutOfTime, Rejected
from linwise.timing.problem import TuningProblem
from linwise.timing.stopwatch import Stopwatch
from linwise.wisdom.records import Entry, backend_of, collapses

if TYPE_CHECKING:
    from linwise.timing.remote import RemoteStopwatch

Progress = Callable[[str], None]

# Seconds in one burst of calls, rounds of bursts for the finalists, calls in the contention test.
_THOROUGHNESS = {
    Effort.MEASURE: (2e-4, 2, 3),
    Effort.PATIENT: (1e-2, 5, 9),
    Effort.EXHAUSTIVE: (2e-2, 7, 15),
}
_FINALIST_RATIO = 2  # A shared core can run one short burst at little over half speed.
_WORST_NOISE = 6  # The slowdown of a memory-bound call that has lost the shared cache.
_MOST_FINALISTS = 5
_SHORTEST_TURN = 1e-3
_MOST_TURNS = 5
_TRIALS_BESIDE_NUMPY = 4
_THREADED_CALL = 1e-4  # Shorter ones seldom use a pool.
_BRIEF_CALL = 1e-5  # Shorter ones suffer more from the machine's drift than from a pool.


class Tuner:
    """In a `hurry` it never waits for other threads or wakes them: a caller is waiting."""

    def __init__(
        self,
        tuning: TuningProblem,
        effort: Effort,
        deadline: float,
        progress: Progress = lambda step: None,
        hurry: bool = False,
    ) -> None:
        self._tuning, self._effort, self._deadline = tuning, effort, deadline
        self._progress, self._hurry = progress, hurry
        care = max(effort, tuning.least_care)
        self._burst, self._rounds, self._contended_calls = _THOROUGHNESS[care]
        self._local = Stopwatch(tuning)
        self._remote: dict[str, RemoteStopwatch] = {}
        self._candidates: dict[str, Candidate] = {}
        self._samples: dict[str, list[float]] = {}
        self._stand_ins: dict[str, list[float]] = {}
        self._contended: dict[str, float] = {}
        self._failures: dict[str, Rejected] = {}
        self._woken: dict[str | None, float] = {}

    def run(self, candidates: Sequence[Candidate]) -> None:
        """Whatever stops it, `results` then holds what was finished."""
        self._tuning.prepare()
        self._candidates = {candidate.name: candidate for candidate in candidates}
        try:
            for _, names in groupby(self._candidates, backend_of):
                self._qualify(list(names))
            if self._effort >= Effort.PATIENT:
                self._second_chance()
            # Heavy backends may be passed over, so the light ones have a final of their own.
            light = [name for name in self._samples if not self._is_heavy(name)]
            fields = [list(self._samples), light]
            self._final(list(dict.fromkeys(n for field in fields for n in self._finalists(field))))
            if self._hurry:
                return
            if self._effort < Effort.PATIENT:
                self._retry_our_threads()
            for field in fields:
                self._try_beside_numpy(field)
        except OutOfTime:
            self._samples = self._stand_ins | self._samples
        except unless_interrupted(MemoryError):
            pass  # The caller's own problem may still fit.
        finally:
            self._finish()

    def passes_check(self, candidate: Candidate) -> bool:
        """Times nothing."""
        self._tuning.prepare()
        self._candidates = {candidate.name: candidate}
        try:
            with self._turn(candidate.name, "checking") as stopwatch:
                stopwatch.check(candidate.name)
        except OutOfTime:
            return False
        finally:
            self._finish()
        return not self._failures

    def _finish(self) -> None:
        self._tuning.failures |= self._failures
        note_disturbance()
        for stopwatch in self._remote.values():
            stopwatch.close()

    def results(self) -> Entry:
        timings = {}
        for name, samples in self._samples.items():
            median = statistics.median_low(samples)
            quartiles = statistics.quantiles(samples) if len(samples) > 2 else sorted(samples)
            spread = (quartiles[-1] - quartiles[0]) / median if len(samples) > 1 else None
            contended = max(self._contended[name], 1e-9) if name in self._contended else None
            timings[name] = {"seconds": max(median, 1e-9), "spread": spread, "contended": contended}
        return self._tuning.records(self._effort, timings)

    def _qualify(self, names: list[str]) -> None:
        """Checking multiplies with NumPy, so a backend's checks all come before its timings."""
        for name in names:
            with self._turn(name, "checking") as stopwatch:
                first_call = stopwatch.check(name)
                # A first call may include compiling, so it stands in only if time runs out.
                if self._tuning.uses_worker and not self._is_heavy(name):
                    self._stand_ins[name] = [first_call]
            self._woken["numpy"] = time.monotonic()
        for name in names:
            if name not in self._failures:
                with self._turn(name, "timing") as stopwatch:
                    self._settle(name)
                    self._samples[name] = stopwatch.samples(name, self._burst)

    def _second_chance(self) -> None:
        """A neighbour that takes the shared cache can spoil a whole burst, but seldom two."""
        best = min(map(self._median, self._samples), default=0)
        for name in list(self._samples):
            if best < self._median(name) < min(_WORST_NOISE * best, self._burst):
                with self._turn(name, "timing again") as stopwatch:
                    self._settle(name)
                    bursts = self._samples[name], stopwatch.samples(name, self._burst)
                    self._samples[name] = min(bursts, key=statistics.median_low)

    def _retry_our_threads(self) -> None:
        """The checks left NumPy's threads spinning on the cores that ours were timed on."""
        best = min(map(self._median, self._samples), default=0)
        for name in list(self._samples):
            is_ours = self._candidates[name].pool == "linwise"
            if is_ours and _BRIEF_CALL < best < self._median(name) < _WORST_NOISE * best:
                with self._turn(name, "timing again") as stopwatch:
                    self._await_quiet(name)
                    bursts = self._samples[name], stopwatch.samples(name, self._burst)
                    self._samples[name] = min(bursts, key=statistics.median_low)

    def _finalists(self, names: list[str]) -> list[str]:
        best = min((self._median(name) for name in names), default=0)
        close = [name for name in names if min(self._samples[name]) <= _FINALIST_RATIO * best]
        # One left out keeps its lucky burst and may win by it, so only long calls are rationed.
        return sorted(close, key=self._median)[: _MOST_FINALISTS if best > self._burst else None]

    def _final(self, names: list[str]) -> None:
        names = sorted(filter(self._can_be_retimed, names), key=list(self._candidates).index)
        # A machine's speed drifts, so those that need no pause between them take shorter turns.
        longest = max(map(self._median, names), default=1)
        turns = min(max(int(self._burst / max(4 * longest, _SHORTEST_TURN)), 1), _MOST_TURNS)
        pauses = longest > _BRIEF_CALL
        teams = [list(team) for _, team in groupby(names, self._spinning_pool)]
        schedule = [name for team in (teams if pauses else [names]) for name in team * turns]
        for round_number in range(self._rounds if len(names) > 1 else 1):
            for name in schedule[:: -1 if round_number % 2 else 1]:
                if name in self._samples:
                    with self._turn(name, "re-timing") as stopwatch:
                        if pauses:
                            self._settle(name)
                        self._samples[name] += stopwatch.samples(name, self._burst / turns)

    def _can_be_retimed(self, name: str) -> bool:
        """With no time to let SciPy's threads settle, NumPy's earlier timing is the fair one."""
        is_disturbed = self._effort < Effort.PATIENT and "scipy" in self._woken
        is_threaded = self._spinning_pool(name) == "numpy" and self._median(name) > _THREADED_CALL
        return not (is_disturbed and is_threaded)

    def _try_beside_numpy(self, field: list[str]) -> None:
        """Works down from the fastest until one holds up."""
        for name in sorted(self._samples.keys() & field, key=self._median):
            seconds = self._median(name)
            if self._candidates[name].pool in (None, "numpy") or seconds > SPIN_SECONDS:
                return
            if name not in self._contended:
                self._time_beside_numpy(name, seconds)
            if not collapses(seconds, self._contended.get(name)):
                return

    def _time_beside_numpy(self, name: str, seconds: float) -> None:
        """A spinning pool may collapse only now and then. For others, once may be noise."""
        gets_retrial = self._effort >= Effort.PATIENT and not self._spinning_pool(name)
        for _ in range(_TRIALS_BESIDE_NUMPY if gets_retrial else 1):
            with self._turn(name, "timing beside NumPy") as stopwatch:
                self._settle(name, own_pool_too=True)
                self._contended[name] = stopwatch.contended(name, self._contended_calls)
            self._woken["numpy"] = time.monotonic()
            if name in self._failures or not collapses(seconds, self._contended[name]):
                return

    @contextlib.contextmanager
    def _turn(self, name: str, doing: str) -> Iterator["Stopwatch | RemoteStopwatch"]:
        interlock.safe_point()
        if time.monotonic() >= self._deadline or interlock.another_thread_is_exiting():
            raise OutOfTime
        self._progress(f"{doing} {name}")
        try:
            yield self._stopwatch(name)
        except Rejected as rejection:
            # A new one, since the traceback would keep the sample alive.
            self._failures[name] = type(rejection)(*rejection.args)
            self._samples.pop(name, None), self._stand_ins.pop(name, None)
        self._woken[self._candidates[name].pool] = time.monotonic()

    def _spinning_pool(self, name: str) -> str | None:
        pool = self._candidates[name].pool
        return pool if pool in SPINNING_POOLS else None

    def _settle(self, name: str, own_pool_too: bool = False) -> None:
        if self._effort >= Effort.PATIENT:
            self._await_quiet(name, own_pool_too)

    def _await_quiet(self, name: str, own_pool_too: bool = False) -> None:
        """Waits out spinning threads, running the candidate meanwhile where that is harmless.

        After a sleep the caches are cold, and the next calls can take several times as long.
        """
        own_pool = self._spinning_pool(name)
        pools = [pool for pool in SPINNING_POOLS if own_pool_too or pool != own_pool]
        quiet_at = max(self._woken.get(pool, 0) for pool in pools) + SPIN_SECONDS
        known = self._samples.get(name) or self._stand_ins.get(name, [0])
        is_long = statistics.median_low(known) > SPIN_SECONDS
        while (wait := quiet_at - time.monotonic()) > 0:
            if is_long or own_pool in pools:
                time.sleep(wait)
            else:
                self._stopwatch(name).samples(name, min(wait, self._burst))

    def _stopwatch(self, name: str) -> "Stopwatch | RemoteStopwatch":
        backend = self._tuning.backend(backend_of(name))
        if backend is None or not (backend.is_heavy and self._tuning.uses_worker):
            return self._local
        group = backend.module or backend.name
        if group not in self._remote:
            from linwise.timing.remote import RemoteStopwatch

            self._remote[group] = RemoteStopwatch(self._tuning, backend, self._deadline)
        return self._remote[group]

    def _is_heavy(self, name: str) -> bool:
        return self._stopwatch(name) is not self._local

    def _median(self, name: str) -> float:
        """The lower of two, since a stall can only add time."""
        return statistics.median_low(self._samples[name])
