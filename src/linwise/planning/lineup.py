"""Who may challenge the candidate that serves a busy problem, and who must wait."""

from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

from linwise.backends import Candidate
from linwise.core import blas
from linwise.core.effort import Effort
from linwise.executor.route import Route
from linwise.planning.ranking import Ranking
from linwise.timing import crowding
from linwise.wisdom.records import backend_of

_HOPELESS = 6  # No timing, however brief, is out by more.
_MOST_BETWEEN_LAPACKS = 1.5  # NumPy's and SciPy's, which do the same steps.
_REMATCH_DELAY = 0.06


class Field(NamedTuple):
    challengers: list[Candidate]
    has_more: bool  # For a later bout.


class Lineup:
    def __init__(self, are_named: bool) -> None:
        self._are_named = are_named  # The backends, by the user.
        self.tried: set[str] = set()
        self.doubts_verdict = False  # It was reached in another kind of program.
        self._rematch: list[Candidate] = []
        self._rematch_at: float | None = None

    def next_field(self, route: Route, ranking: Ranking, may_wake_scipy: bool) -> Field:
        names = ranking.backends(Effort.MEASURE)
        field = self._open(route, ranking, [name for name in names if name != "scipy"])
        has_more = False
        if "scipy" in names and blas.is_loaded("scipy"):
            scipy = self._open(route, ranking, ["scipy"])
            has_more = bool(scipy) and not (may_wake_scipy or route.tuning.is_brief)
            field += [] if has_more else scipy
        elif "scipy" in names and _is_scipy_worth_loading(route, ranking):
            # Loading it sets its threads spinning, which would spoil the others' bout.
            has_more = bool(field) or not may_wake_scipy
            if not has_more:
                field = self._open(route, ranking, ["scipy"])
                crowding.note_disturbance()
        if field or self._rematch_at is None or not self._rematch:
            return Field(field, has_more)
        return Field(self._rematch if perf_counter() > self._rematch_at else [], True)

    def _open(self, route: Route, ranking: Ranking, names: Sequence[str]) -> list[Candidate]:
        tuning = route.tuning
        backends = [b for b in map(tuning.backend, names) if b and not b.would_hang()]
        at_hand = [b.name for b in backends if self._are_named or not b.module or b.is_loaded()]
        return [
            candidate
            for backend in at_hand
            for name, candidate in tuning.offer(backend, Effort.MEASURE).candidates.items()
            if name not in (route.candidate, *self.tried, *tuning.failures)
            and self._has_a_case(name, route, ranking)
        ]

    def _has_a_case(self, name: str, route: Route, ranking: Ranking) -> bool:
        if (record := ranking.entry.get(name)) is None or ranking.has_expired(name):
            return True
        if record.seconds is None:
            return record.adopted
        if self.doubts_verdict:
            return True
        is_hopeless = route.candidate in ranking.costs and (
            record.seconds > _HOPELESS * ranking.costs[route.candidate]
        )
        return (record.is_provisional or record.adopted) and not is_hopeless

    def note_bout(self, challengers: Sequence[str], seconds: Mapping[Candidate, float]) -> None:
        """Threads that gained nothing may have been short of a core, so they get one rematch."""
        self.tried.update(challengers)
        self._rematch = [c for c in self._rematch if c.name not in challengers]
        ranked = sorted(seconds, key=seconds.__getitem__)
        threaded = next((candidate for candidate in ranked if candidate.threads > 1), None)
        has_lost = threaded and threaded is not ranked[0] and self._rematch_at is None
        if threaded and has_lost and seconds[threaded] < threaded.threads * seconds[ranked[0]]:
            self._rematch, self._rematch_at = [threaded], perf_counter() + _REMATCH_DELAY


def _is_scipy_worth_loading(route: Route, ranking: Ranking) -> bool:
    if route.tuning.is_routed:
        return False
    by_numpy = [cost for name, cost in ranking.costs.items() if backend_of(name) == "numpy"]
    holder = ranking.costs.get(route.candidate)
    return not by_numpy or not holder or min(by_numpy) < _MOST_BETWEEN_LAPACKS * holder
