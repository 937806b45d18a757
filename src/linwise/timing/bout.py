"""Shares a program's own calls among candidates, a block each in turn, and times them.

Idle BLAS threads spin for a while and slow anyone else who wants the cores. So candidates meet in
heats, one for each spinning pool, and those who leave no such threads behind go first.
"""

import math
import threading
from collections.abc import Callable, Generator, Sequence
from statistics import geometric_mean, median, quantiles
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

from linwise.backends import SPIN_SECONDS, SPINNING_POOLS, Candidate
from linwise.core.interruptions import own
from linwise.tasks.base import Runner
from linwise.wisdom.records import collapses

# After each round, those who trail the leader by more than this leave.
_MARGINS = (1.5, 1.15, 1.0)
_HOPELESS = 3
_BLOCK_SECONDS = 2e-3
_FEWEST_CALLS, _MOST_CALLS = 5, 200
_LONG_BLOCK = 8e-3  # Once its calls have taken this long, a block needs no more of them.
_LONG_CALL = 8e-3  # Cold caches and sleeping threads add little to one, so none is a warm-up.

_disturbed_at = -math.inf  # When linwise's own experiments last woke a spinning pool.


def note_disturbance() -> None:
    global _disturbed_at
    _disturbed_at = perf_counter()


class Timing(NamedTuple):
    seconds: float
    spread: float | None = None


class _Call(NamedTuple):
    seconds: float
    gap: float  # The program's own time since the call before.


class _WithdrawnError(Exception):
    """The candidate raised an error."""


# Yields who serves the next call, and is sent how that went.
_Steps: TypeAlias = Generator[Candidate, _Call, Any]


class Bout:
    """`serve` takes the place of a runner. `timings` is set when all have been compared.

    `admit` checks a challenger, just before its heat. `weight` tells how much work a
    call's operands are, so that calls of different lengths can be compared.
    """

    def __init__(
        self,
        holder: Candidate,
        challengers: Sequence[Candidate],
        runner_of: Callable[[Candidate, bool], Runner],
        admit: Callable[[Candidate], bool],
        weight: Callable[[Sequence[Any]], float],
        busy_since: float,
    ) -> None:
        self.timings: dict[str, Timing] | None = None
        self.seconds_lost = 0.0  # To calls that the winner would have served faster.
        self.on_finish: Callable[[], None] = lambda: None
        self._holder, self._challengers = holder, challengers
        self._runner_of, self._admit, self._weight = runner_of, admit, weight
        # Most programs multiply with NumPy as they set a problem up.
        self._quiet_at = busy_since + SPIN_SECONDS
        self._lock = threading.Lock()
        self._schedule: _Steps | None = self._compare()
        self._serving, self._has_started = holder, False
        self._ended_at, self._least_gap = perf_counter(), math.inf
        self._spent: list[float] = []
        self._spreads: dict[str, float | None] = {}

    @property
    def has_ended(self) -> bool:
        return self._schedule is None

    def serve(self, checks_finite: bool, *operands: Any) -> Any:
        # Calls from other threads meanwhile are not part of the comparison.
        if self._schedule is None or self._lock.locked():
            return self._runner_of(self._holder, checks_finite)(*operands)
        with self._lock:
            if not self._has_started:
                self._has_started = True
                self._advance(next)
            candidate = self._serving
            run = self._runner_of(candidate, checks_finite)
            start = perf_counter()
            try:
                result = run(*operands)
            except own(Exception):
                if candidate is self._holder:
                    raise
                self._advance(lambda schedule: schedule.throw(_WithdrawnError))
                return self._runner_of(self._holder, checks_finite)(*operands)
            end = perf_counter()
            # A runner in doubt may have stopped early.
            if result is not None:
                call = _Call(
                    max(end - start, 1e-9) / self._weight(operands), start - self._ended_at
                )
                self._spent.append(call.seconds)
                self._advance(lambda schedule: schedule.send(call))
            self._ended_at = perf_counter()
            return result

    def _advance(self, step: Callable[[_Steps], Candidate]) -> None:
        try:
            if self._schedule:
                self._serving = step(self._schedule)
        except (StopIteration, _WithdrawnError):
            self._schedule, self._serving = None, self._holder
            self.on_finish()

    def _compare(self) -> _Steps:
        seconds: dict[str, float] = {}
        leader: Candidate | None = None
        for heat in _heats([self._holder, *self._challengers]):
            heat = [c for c in heat if c is self._holder or self._admit(c)]
            if not heat:
                continue
            if any(c.pool in ("linwise", "scipy") for c in heat) and self._challengers:
                yield from self._await_quiet(heat[0])
            rival = leader if leader and not _spins(leader) else None
            if rival and heat[0].pool in (None, "numpy"):
                # Its threads will be slowed by the others', so its earlier time is a ceiling.
                ceiling = seconds[rival.name] if rival.pool else math.inf
                latest = yield from self._heat([rival, *heat], {rival.name: ceiling})
                drift = latest.get(rival.name, seconds[rival.name]) / seconds[rival.name]
                seconds = {name: value * drift for name, value in seconds.items()}
            else:
                latest = yield from self._heat(heat, {})
            seconds |= latest
            leader = min(
                (c for c in (leader, *heat) if c and c.name in seconds),
                key=lambda c: seconds[c.name],
                default=None,
            )
        best = min(seconds.values(), default=0)
        self.seconds_lost = max(sum(self._spent) - best * len(self._spent), 0)
        self.timings = {name: Timing(seconds[name], self._spreads[name]) for name in seconds}

    def _await_quiet(self, meanwhile: Candidate) -> _Steps:
        if _spins(self._holder) and self._holder.pool != meanwhile.pool:
            note_disturbance()
        # Other problems' bouts could go on disturbing for ever.
        latest = perf_counter() + 2 * SPIN_SECONDS
        while perf_counter() < min(max(self._quiet_at, _disturbed_at + SPIN_SECONDS), latest):
            try:
                yield meanwhile
            except _WithdrawnError:
                break
        if meanwhile is self._holder:
            self._spent.clear()

    def _heat(self, entrants: list[Candidate], ceilings: dict[str, float]) -> _Steps:
        """Each entrant's seconds a call. Speeds drift, so blocks are compared within a round."""
        rounds: list[dict[str, float]] = []
        handicaps: dict[str, float] = {}
        for margin in _MARGINS:
            blocks: dict[str, float] = {}
            for entrant in entrants:
                try:
                    block = yield from self._block(entrant, min(blocks.values(), default=math.inf))
                    blocks[entrant.name] = min(block, ceilings.get(entrant.name, math.inf))
                except _WithdrawnError:
                    handicaps.pop(entrant.name, None)
            if not blocks:
                return {}
            rounds.append(blocks)
            handicaps |= _handicaps(rounds, list(blocks))
            staying = (c for c in entrants if c.name in blocks)
            entrants = [c for c in staying if handicaps[c.name] <= _margin_for(c, margin, rounds)]
            entrants.reverse()
            if len(entrants) == 1:
                break
        winner = min(rounds[-1], key=handicaps.__getitem__)
        pace = median(blocks[winner] for blocks in rounds)
        return {name: pace * handicap for name, handicap in handicaps.items()}

    def _block(self, candidate: Candidate, to_beat: float) -> _Steps:
        calls = [(yield candidate)]
        if calls[0].seconds < _LONG_CALL:
            calls.clear()
        start = perf_counter()
        while not _is_enough([call.seconds for call in calls], perf_counter() - start, to_beat):
            calls.append((yield candidate))
        if _spins(candidate) and candidate is not self._holder:
            note_disturbance()
        times, gap = [call.seconds for call in calls], median(call.gap for call in calls)
        seconds = median(times)
        low, _, high = quantiles(times) if len(times) >= _FEWEST_CALLS else (0, 0, 0)
        self._spreads[candidate.name] = (high - low) / seconds if high else None
        self._least_gap = min(self._least_gap, gap)
        # A second spinning pool is also charged for what it does to the caller's own products.
        with_delay = seconds + gap - self._least_gap
        is_foreign = _spins(candidate) and candidate.pool != "numpy"
        return with_delay if is_foreign and collapses(seconds, with_delay) else seconds


def _spins(candidate: Candidate) -> bool:
    return candidate.pool in SPINNING_POOLS


def _heats(candidates: list[Candidate]) -> list[list[Candidate]]:
    groups = [[c for c in candidates if not _spins(c)]]
    return groups + [[c for c in candidates if c.pool == pool] for pool in SPINNING_POOLS]


def _is_enough(times: list[float], elapsed: float, to_beat: float) -> bool:
    if not times:
        return False
    if len(times) >= _MOST_CALLS or sum(times) >= _LONG_BLOCK:
        return True
    if len(times) >= 2 and min(times) > _HOPELESS * to_beat:
        return True
    return len(times) >= _FEWEST_CALLS and elapsed >= _BLOCK_SECONDS


def _handicaps(rounds: list[dict[str, float]], names: list[str]) -> dict[str, float]:
    """Each one's time over the leader's."""
    paces = [geometric_mean(blocks[name] for name in names) for blocks in rounds]
    scores = {
        name: median(blocks[name] / pace for blocks, pace in zip(rounds, paces, strict=True))
        for name in names
    }
    return {name: score / min(scores.values()) for name, score in scores.items()}


def _margin_for(candidate: Candidate, margin: float, rounds: list[dict[str, float]]) -> float:
    """Threads that have just started or woken may not have found a core of their own yet."""
    return _HOPELESS if candidate.threads > 1 and len(rounds) == 1 else margin
