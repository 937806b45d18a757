"""A route: the ready callable for one problem, and how it came to be chosen."""

from typing import Literal, TypeAlias

import numpy as np

from linwise.tasks.base import Runner
from linwise.timing.contest import Contest
from linwise.wisdom.records import backend_of

Source: TypeAlias = Literal["measured", "wisdom", "nearby", "estimate"]

_NEVER = np.iinfo(np.int64).max


def new_meter() -> "np.ndarray[tuple[int], np.dtype[np.int64]]":
    """The calls so far, and the count at which to ask again. The native hit path shares it."""
    return np.array([0, _NEVER], np.int64)


class Route:
    def __init__(
        self, contest: Contest, candidate: str, source: Source, run: Runner, seconds: float
    ) -> None:
        self.problem, self.candidate, self.source = contest.problem, candidate, source
        self.run, self.reference = run, contest.reference
        self._contest = contest
        self._run_checking_finite: Runner | None = None
        self.seconds = seconds  # A call's time, measured or guessed.
        self.timings: dict[str, float] = {}
        self.meter = new_meter()
        self._counts = self.meter.data  # Python reads a memoryview several times faster.

    @property
    def run_checking_finite(self) -> Runner:
        if self._run_checking_finite is None:
            self._run_checking_finite = self._contest.build_checking_finite(self.candidate)
        return self._run_checking_finite

    @property
    def backend(self) -> str:
        return backend_of(self.candidate)

    @property
    def calls(self) -> int:
        return self._counts[0]

    @property
    def has_expired(self) -> bool:
        return self._counts[0] >= self._counts[1]

    def count_call(self) -> None:
        self._counts[0] += 1

    def expire_after(self, calls: float) -> None:
        self.meter[1] = self.calls + int(min(calls, _NEVER // 2))

    def succeed(self, older: "Route") -> None:
        """Takes over the count, and sends the executor's entries for `older` to the planner."""
        self.meter[:] = older.calls, min(self._counts[1] + older.calls, _NEVER)
        older.expire_after(0)
