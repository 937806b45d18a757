"""Runs a contest: check everyone, drop the clear losers, re-time the finalists in turn."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, cast

from linwise.backends import Candidate
from linwise.effort import Effort
from linwise.planning.contest import Contest
from linwise.planning.ranking import collapses
from linwise.planning.remote import OutOfTime, RemoteStopwatch
from linwise.planning.stopwatch import Rejected, Stopwatch
from linwise.wisdom.records import EffortName, Entry, Record, backend_of

Progress = Callable[[str], None]

# Seconds in one burst of calls, rounds of bursts for the finalists, calls in the contention test.
_THOROUGHNESS = {
    Effort.MEASURE: (2e-4, 2, 3),
    Effort.PATIENT: (1e-2, 5, 9),
    Effort.EXHAUSTIVE: (2e-2, 7, 15),
}
_FINALIST_RATIO = 2  # A shared core can run one short burst at little over half speed.
_MOST_FINALISTS = 5
_SHORTEST_TURN = 1e-3
_MOST_TURNS = 5
# Idle threads of these pools spin for about this long, and slow whoever runs next.
_SPINNING_POOLS = ("numpy", "scipy", "torch")
_SPIN_SECONDS = 0.13
_THREADED_CALL = 1e-4  # Shorter ones seldom use a pool.


class Tuner:
    def __init__(self, contest: Contest, effort: Effort, deadline: float, progress: Progress):
        self._contest, self._effort, self._deadline = contest, effort, deadline
        self._progress = progress
        care = max(effort, contest.least_care)
        self._burst, self._rounds, self._contended_calls = _THOROUGHNESS[care]
        self._local = Stopwatch(contest)
        self._remote: dict[str, RemoteStopwatch] = {}
        self._candidates: dict[str, Candidate] = {}
        self._samples: dict[str, list[float]] = {}
        self._contended: dict[str, float] = {}
        self._rejections: dict[str, str] = {}
        self._woken: dict[str | None, float] = {}

    def run(self, candidates: Sequence[Candidate]) -> None:
        """Whatever stops it, `results` then holds what was finished."""
        self._contest.prepare()
        self._candidates = {candidate.name: candidate for candidate in candidates}
        try:
            for _, names in groupby(self._candidates, backend_of):
                self._qualify(list(names))
            # Heavy backends may be passed over, so the light ones have a final of their own.
            light = [name for name in self._samples if not self._is_heavy(name)]
            fields = [list(self._samples), light]
            self._final(list(dict.fromkeys(n for field in fields for n in self._finalists(field))))
            for field in fields:
                self._try_beside_numpy(field)
        except OutOfTime:
            pass
        finally:
            for stopwatch in self._remote.values():
                stopwatch.close()

    def results(self) -> Entry:
        now, effort = datetime.now(UTC), cast("EffortName", str(self._effort))

        def record(name: str, **facts: Any) -> Record:
            version = self._contest.offer(backend_of(name), self._effort).version
            return Record(version, effort, now, **facts)

        entry = {name: record(name, rejected=why) for name, why in self._rejections.items()}
        for name, samples in self._samples.items():
            median = statistics.median(samples)
            quartiles = statistics.quantiles(samples) if len(samples) > 2 else sorted(samples)
            spread = (quartiles[-1] - quartiles[0]) / median if len(samples) > 1 else None
            entry[name] = record(
                name,
                seconds=_rounded(median),
                spread=spread and round(spread, 3),
                contended=_rounded(self._contended[name]) if name in self._contended else None,
            )
        return entry

    def _qualify(self, names: list[str]) -> None:
        """Checking multiplies with NumPy, so a backend's checks all come before its timings."""
        for name in names:
            with self._turn(name, "checking") as stopwatch:
                first_call = stopwatch.check(name)
                # A first call may include compiling, so it only stands in until a real timing.
                if self._contest.uses_worker and not self._is_heavy(name):
                    self._samples[name] = [first_call]
            self._woken["numpy"] = time.monotonic()
        for name in names:
            if name not in self._rejections:
                with self._turn(name, "timing", settle=True) as stopwatch:
                    self._samples[name] = stopwatch.samples(name, self._burst)

    def _finalists(self, names: list[str]) -> list[str]:
        best = min((self._median(name) for name in names), default=0)
        close = [name for name in names if min(self._samples[name]) <= _FINALIST_RATIO * best]
        return sorted(close, key=self._median)[:_MOST_FINALISTS]

    def _final(self, names: list[str]) -> None:
        names = sorted(filter(self._can_be_retimed, names), key=list(self._candidates).index)
        # A machine's speed drifts, so those that need no pause between them take shorter turns.
        longest = max(map(self._median, names), default=1)
        turns = min(max(int(self._burst / max(4 * longest, _SHORTEST_TURN)), 1), _MOST_TURNS)
        teams = [list(team) * turns for _, team in groupby(names, self._spinning_pool)]
        schedule = [name for team in teams for name in team]
        for round_number in range(self._rounds if len(names) > 1 else 1):
            for name in schedule[:: -1 if round_number % 2 else 1]:
                if name in self._samples:
                    with self._turn(name, "re-timing", settle=True) as stopwatch:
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
            if self._candidates[name].pool in (None, "numpy") or seconds > _SPIN_SECONDS:
                return
            if name not in self._contended:
                self._settle(None)
                with self._turn(name, "timing beside NumPy") as stopwatch:
                    self._contended[name] = stopwatch.contended(name, self._contended_calls)
                self._woken["numpy"] = time.monotonic()
            if not collapses(seconds, self._contended.get(name)):
                return

    @contextlib.contextmanager
    def _turn(
        self, name: str, doing: str, settle: bool = False
    ) -> Iterator[Stopwatch | RemoteStopwatch]:
        if time.monotonic() >= self._deadline:
            raise OutOfTime
        self._progress(f"{doing} {name}")
        pool = self._candidates[name].pool
        if settle:
            self._settle(pool)
        try:
            yield self._stopwatch(name)
        except Rejected as rejection:
            self._rejections[name] = str(rejection)
            self._samples.pop(name, None)
        self._woken[pool] = time.monotonic()

    def _spinning_pool(self, name: str) -> str | None:
        pool = self._candidates[name].pool
        return pool if pool in _SPINNING_POOLS else None

    def _settle(self, own_pool: str | None) -> None:
        if self._effort >= Effort.PATIENT:
            latest = max(self._woken.get(pool, 0) for pool in _SPINNING_POOLS if pool != own_pool)
            time.sleep(max(latest + _SPIN_SECONDS - time.monotonic(), 0))

    def _stopwatch(self, name: str) -> Stopwatch | RemoteStopwatch:
        backend = self._contest.backend(backend_of(name))
        if backend is None or not (backend.is_heavy and self._contest.uses_worker):
            return self._local
        group = backend.module or backend.name
        if group not in self._remote:
            self._remote[group] = RemoteStopwatch(self._contest, backend, self._deadline)
        return self._remote[group]

    def _is_heavy(self, name: str) -> bool:
        return self._stopwatch(name) is not self._local

    def _median(self, name: str) -> float:
        return statistics.median(self._samples[name])


def _rounded(seconds: float) -> float:
    return float(f"{max(seconds, 1e-9):.4g}")
