"""Shares a program's own calls among candidates, a block each in turn, and times them.

Idle BLAS threads spin for a while and slow anyone else who wants the cores. So candidates meet in
heats, one for each spinning pool, and those who leave no such threads behind go first.
"""

import inspect
import math
import threading
from collections.abc import Callable, Generator, Sequence
from statistics import geometric_mean, median, quantiles
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

from linwise.backends import SPIN_SECONDS, SPINNING_POOLS, Candidate
from linwise.core.interruptions import unless_interrupted
from linwise.ops.base import CallOptions
from linwise.tasks.base import Runner
from linwise.timing.crowding import Crowding, note_disturbance, quiet_at
from linwise.wisdom.records import collapses


class _Rules(NamedTuple):
    margins: Sequence[float]  # After each round, those who trail the leader by more leave.
    fewest_calls: int  # In a block.


# A brief call's time is mostly the state of the caches, which changes in spells.
_USUAL_RULES, _BRIEF_RULES = _Rules((1.5, 1.15, 1.0), 5), _Rules((3, 1.6, 1.3, 1.2, 1.1, 1.1, 1), 3)
_HOPELESS = 3
_BLOCK_SECONDS = 2e-3
_MOST_CALLS = 200
_LONG_BLOCK = 8e-3  # Once its calls have taken this long, a block needs no more of them.
_LONG_CALL = 8e-3  # Cold caches and sleeping threads add little to one, so none is a warm-up.


class Timing(NamedTuple):
    seconds: float
    spread: float | None = None


class Scene(NamedTuple):
    """How things stand as a bout begins."""

    busy_since: float
    is_brief: bool  # Then nobody wakes a pool, and one heat does for all.
    is_crowded: bool  # Other threads have been at work.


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
        runner_of: Callable[[Candidate, CallOptions], Runner],
        admit: Callable[[Candidate], bool],
        weight: Callable[[Sequence[Any]], float],
        scene: Scene,
    ) -> None:
        self.timings: dict[str, Timing] | None = None
        self.seconds_lost = 0.0  # To calls that the winner would have served faster.
        self.on_finish: Callable[[], None] = lambda: None
        self._holder, self._challengers = holder, challengers
        self._runner_of, self._admit, self._weight = runner_of, admit, weight
        self._is_brief, self._was_crowded = scene.is_brief, scene.is_crowded
        self._rules = _BRIEF_RULES if scene.is_brief else _USUAL_RULES
        # Most programs multiply with NumPy as they set a problem up.
        self._quiet_at = scene.busy_since + SPIN_SECONDS * scene.is_crowded
        self._lock = threading.Lock()
        self._schedule: _Steps | None = self._compare()
        self._serving = holder
        self._ended_at, self._least_gap = perf_counter(), math.inf
        self._spent: list[float] = []
        self._spreads: dict[str, float | None] = {}

    @property
    def has_ended(self) -> bool:
        return self._schedule is None

    def serve(self, options: CallOptions, *operands: Any) -> Any:
        # Calls from other threads meanwhile are not part of the comparison.
        if self._schedule is None or self._lock.locked():
            return self._runner_of(self._holder, options)(*operands)
        with self._lock:
            if self._schedule and inspect.getgeneratorstate(self._schedule) == inspect.GEN_CREATED:
                self._advance(next)
            candidate = self._serving
            run = self._runner_of(candidate, options)
            start = perf_counter()
            try:
                result = run(*operands)
            except unless_interrupted(Exception):
                if candidate is self._holder:
                    raise
                self._advance(lambda schedule: schedule.throw(_WithdrawnError))
                return self._runner_of(self._holder, options)(*operands)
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
        spinning: set[str | None] = set()  # The pools that their heats were seen to wake.
        everyone = [self._holder, *self._challengers]
        for heat in [everyone] if self._is_brief else _heats(everyone):
            heat = [c for c in heat if c is self._holder or self._admit(c)]
            if not heat:
                continue
            needs_cores = any(c.pool in ("linwise", "scipy") for c in heat)
            if needs_cores and self._challengers and not self._is_brief:
                yield from self._await_quiet(heat[0])
            crowding = Crowding()
            if rival := leader if leader and leader.pool not in spinning else None:
                # Its threads will be slowed by the others', so its earlier time is a ceiling.
                ceiling = seconds[rival.name] if rival.pool == "linwise" else math.inf
                latest = yield from self._heat([rival, *heat], {rival.name: ceiling})
                drift = latest.get(rival.name, seconds[rival.name]) / seconds[rival.name]
                seconds = {name: value * drift for name, value in seconds.items()}
            else:
                latest = yield from self._heat(heat, {})
            if _spins(heat[0]) and self._challengers and not self._is_brief and crowding.was_seen():
                spinning.add(heat[0].pool)
                note_disturbance()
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
        has_just_served = not self._spreads and self._holder.pool != meanwhile.pool
        if has_just_served and _spins(self._holder) and self._was_crowded:
            note_disturbance()
        # Other problems' bouts could go on disturbing for ever.
        latest = perf_counter() + 2 * SPIN_SECONDS
        while perf_counter() < min(max(self._quiet_at, quiet_at()), latest):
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
        for margin in self._rules.margins:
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
        while not self._is_enough([call.seconds for call in calls], start, to_beat):
            calls.append((yield candidate))
        times, gap = [call.seconds for call in calls], median(call.gap for call in calls)
        seconds = median(times)
        low, _, high = quantiles(times) if len(times) > 2 else (0, 0, 0)
        self._spreads[candidate.name] = (high - low) / seconds if high else None
        self._least_gap = min(self._least_gap, gap)
        # A second spinning pool is also charged for what it does to the caller's own products.
        with_delay = seconds + gap - self._least_gap
        is_foreign = _spins(candidate) and candidate.pool != "numpy"
        return with_delay if is_foreign and collapses(seconds, with_delay) else seconds

    def _is_enough(self, times: list[float], start: float, to_beat: float) -> bool:
        if len(times) >= _MOST_CALLS or sum(times) >= _LONG_BLOCK:
            return True
        if len(times) >= 2 and min(times) > _HOPELESS * to_beat:
            return True
        return len(times) >= self._rules.fewest_calls and perf_counter() - start >= _BLOCK_SECONDS


def _spins(candidate: Candidate) -> bool:
    return candidate.pool in SPINNING_POOLS


def _heats(candidates: list[Candidate]) -> list[list[Candidate]]:
    groups = [[c for c in candidates if not _spins(c)]]
    return groups + [[c for c in candidates if c.pool == pool] for pool in SPINNING_POOLS]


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
