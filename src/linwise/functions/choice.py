"""Which mode serves some calls of a TensorFlow function, and how that comes to be settled."""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from tensorflow.python.eager.record import could_possibly_record

from linwise.core.effort import Effort
from linwise.core.errors import NoBackendError, WisdomMiss
from linwise.executor.route import Route
from linwise.functions.mode_problem import ModeProblem, Subject
from linwise.functions.modes import GRAPH, XLA
from linwise.functions.rehearsal import Disagreement
from linwise.functions.runners import Runners
from linwise.timing.failures import Rejected
from linwise.timing.race import TIMINGS_A_TURN, Race

# Runs the call at hand in a mode.
Call = Callable[[str], Any]

# A race is given up if the calls at other sizes outnumber its own by this much.
_MOST_CALLS_ASIDE, _MOST_ASIDE_A_TURN = 100, 16
_MOST_UNFIT = 8


class Choice:
    """A function without effects is timed at once. One with them races on its own calls."""

    def __init__(self, subject: Subject, tuning: ModeProblem) -> None:
        self._decider, self.tuning = subject.decider, tuning
        self.lock = threading.RLock()  # No other call may run while an eager one is being undone.
        self.route = self._first_route()
        self.is_open = tuning.has_effects and self._may_be_tried()
        self._unchecked = self._challengers()
        self._suspects: set[str] = set()
        self._calls: Counter[Hashable] = Counter()
        self._timed: Hashable = None  # Times at different sizes could not be compared.
        self._race: Race | None = None
        self._turns: Iterator[str] = iter(())  # The mode of each call that is timed.
        self._turn: str | None = None
        self._others: list[float] = []  # The times of the calls at other sizes.
        self._count = self._unfit = 0  # Of all calls, and of those that could not be rehearsed.

    def _first_route(self) -> Route:
        decider, tuning = self._decider, self.tuning
        decide = functools.partial(decider.route, tuning.problem, lambda: tuning)
        try:
            # A gradient tape would record every timed call. To pause it would also pause any that
            # the function opens, but each thread has its own.
            if could_possibly_record() and not decider.lock._is_owned():  # type: ignore[attr-defined]
                with ThreadPoolExecutor(1) as elsewhere:
                    return elsewhere.submit(decide).result()
            return decide()
        except (WisdomMiss, NoBackendError):
            return decider.untuned(tuning, GRAPH)

    def _entrants(self) -> list[str]:
        names = self.tuning.permits(self._decider.settings.backends)
        names = names or self.tuning.backend_names(Effort.MEASURE)
        return [n for n in names if self.tuning.candidate(n) and n not in self.tuning.failures]

    def _may_be_tried(self) -> bool:
        settings = self._decider.settings
        if not settings.measures:
            return False
        with self._decider.lock:
            return bool(self._decider.ranking(self.tuning).untried(Effort.MEASURE))

    @property
    def mode(self) -> str:
        """For a call that is no part of the race."""
        is_usable = not self.is_open and self.tuning.candidate(self.route.candidate)
        return self.route.candidate if is_usable else GRAPH

    def try_out(self, member: Hashable, runners: Runners, arguments: Any, otherwise: Call) -> Any:
        """Serves a call while the choice is open. `otherwise` serves one that is not timed."""
        self._calls[member] += 1
        self._count += 1
        if self._count == 1:
            # A step that is called only once is not worth checking.
            return runners[GRAPH](*arguments)
        if self._race and self._calls[member] > 2 * self._calls[self._timed] + 2:
            self._race, self._unchecked = None, self._challengers()
        if self._race is None:
            self._timed = member
            return self._check(runners, arguments)
        now, turn = self._decider.clock.now, self._turn if member == self._timed else None
        start = now()
        result = runners[turn](*arguments) if turn else otherwise(self.mode)
        if turn:
            self._race.times[turn].append(now() - start)
            self._turn = next(self._turns, None)
        else:
            self._others.append(now() - start)
        if self._turn is None:
            self._conclude({mode: self._race.timing(mode) for mode in self._race.times})
        elif len(self._others) >= _MOST_CALLS_ASIDE + _MOST_ASIDE_A_TURN * self._calls[self._timed]:
            self._give_up()
        return result

    def _challengers(self) -> list[str]:
        return [mode for mode in self._entrants() if mode != GRAPH]

    def _check(self, runners: Runners, arguments: Any) -> Any:
        if XLA in self._unchecked and runners.is_xla_unsafe:
            self._unchecked.remove(XLA)
            self.tuning.failures[XLA] = Rejected("a gradient tape cannot follow its loops")
        result, faults = runners.rehearsed(self._unchecked, arguments)
        if faults is None:
            self._unfit += 1
            self.is_open = self._unfit < _MOST_UNFIT
            return result
        # Rounding can tip a threshold, such as a ReLU's, so a disagreement must come twice.
        doubted = {m for m, fault in faults.items() if type(fault) is Disagreement} - self._suspects
        self._suspects |= doubted
        self._unchecked = sorted(doubted)
        self.tuning.failures |= {m: fault for m, fault in faults.items() if m not in doubted}
        if not self._unchecked:
            self._race = race = Race(self._entrants() or [GRAPH])
            self._turns = (
                m for modes in race.rounds() for m in modes for _ in range(TIMINGS_A_TURN)
            )
            self._turn = next(self._turns)
        return result

    def _give_up(self) -> None:
        """The mode that has served the other sizes meanwhile goes on doing so."""
        mode, reason = self.mode, Rejected("the sizes repeat too seldom to compare it")
        self.tuning.failures |= {other: reason for other in self._entrants() if other != mode}
        self._conclude({mode: {"seconds": median(self._others)}})

    def _conclude(self, timings: Mapping[str, Any]) -> None:
        self.is_open = False
        self._calls.clear()
        try:
            self.route = self._decider.conclude(self.tuning, timings)
        except NoBackendError:
            self.route = self._decider.untuned(self.tuning, GRAPH)
