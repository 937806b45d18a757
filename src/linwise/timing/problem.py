"""A problem with the candidates offered for it, and the means to judge them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

from linwise.backends import Backend, Candidate, Search
from linwise.core import system
from linwise.core.effort import Effort
from linwise.core.errors import Declined, TooLargeError, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Problem
from linwise.ops.base import CallOptions
from linwise.ops.lengths import Length
from linwise.tasks.base import Runner
from linwise.timing.failures import Rejected, TransientFailure
from linwise.wisdom import earlier
from linwise.wisdom.records import EffortName, Entry, Evidence, Record, backend_of

_TUNING_FOOTPRINT = 4  # Operands and results, then copies to work in and to check with.


class Offer(NamedTuple):
    """A backend's answer for one problem."""

    version: str
    candidates: dict[str, Candidate]
    declined: str | None = None


class TuningProblem(ABC):
    """All that the planner knows of what it is choosing for."""

    rough_seconds = 0.0  # Until something has been measured.
    nbytes = 0
    is_timed_on_samples = True  # Otherwise its calls have effects, and its owner does the timing.
    is_resizable = False  # Its runners can serve its size class, if their candidates can.
    incumbent: str | None = None  # If it is routed, the prior is this candidate.
    miss_hint = ""  # What else to tell a user whose wisdom lacks it.
    least_care = Effort.MEASURE  # Candidates are timed for at least as long as at this effort.
    uses_worker = True  # Heavy backends are timed in a worker process.
    tolerates_writes = False  # Candidates may write to the sample.
    trusts_expired_checks = True  # An upgrade changes a library's speed, not what it computes.

    def __init__(self, problem: Problem, threads: int) -> None:
        self.problem, self.key, self.threads = problem, str(problem), threads
        self.failures: dict[str, Rejected] = {}  # Seen just now, as against stored.
        self._offers: dict[tuple[str, Effort], Offer] = {}

    @property
    def keys(self) -> Sequence[str]:
        """Where to look for its wisdom."""
        return [self.key, *earlier.former_keys(self.key)]

    @functools.cached_property
    def length(self) -> Length | None:
        return None

    @abstractmethod
    def backend(self, name: str) -> Backend | None: ...

    @abstractmethod
    def backend_names(self, effort: Effort, with_plug_ins: bool = True) -> Sequence[str]:
        """Those that this effort includes."""

    @abstractmethod
    def _candidates(self, backend: Backend, search: Search) -> Iterable[Candidate]: ...

    def build(self, candidate: Candidate) -> Runner:
        run = candidate.build() if candidate.build else None
        assert run
        return run

    def build_with(self, options: CallOptions, name: str) -> Runner:
        """That candidate's runner, for calls with unusual options."""
        raise NotImplementedError

    @abstractmethod
    def reference(self, *operands: Any) -> Any:
        """Decides the outcome where a runner is in doubt."""

    @abstractmethod
    def sample(self) -> Sequence[Any]:
        """Operands to check and time on."""

    @abstractmethod
    def fault(self, result: Any, operands: Sequence[Any]) -> str | None:
        """What is wrong with a result on the sample, if anything."""

    @property
    def has_room(self) -> bool:
        return _TUNING_FOOTPRINT * self.nbytes <= system.memory_bytes()

    def require_room(self) -> None:
        if not self.has_room:
            raise TooLargeError(
                f"tuning {self.key} needs about {_TUNING_FOOTPRINT * self.nbytes / 2**30:,.0f} "
                f"GiB of memory, and there is {system.memory_bytes() / 2**30:,.0f} GiB"
            )

    def prepare(self) -> None:  # noqa: B027
        """Called once before any timing."""

    def permits(self, named: Sequence[str] | None) -> Sequence[str] | None:
        """The user's list of backends, as far as it applies here."""
        return named

    def offer(self, name: str, effort: Effort) -> Offer:
        if (name, effort) not in self._offers:
            self._offers[name, effort] = self._ask(name, max(effort, Effort.MEASURE))
        return self._offers[name, effort]

    def _ask(self, name: str, effort: Effort) -> Offer:
        if (backend := self.backend(name)) is None:
            return Offer("", {}, "it is not installed")
        try:
            version = backend.version()
            offered = {c.name: c for c in self._candidates(backend, Search(effort, self.threads))}
            if strays := [candidate for candidate in offered if backend_of(candidate) != name]:
                raise ValueError(f"the candidate name {strays[0]!r} must start with '{name}.'")
        except Declined as reason:
            return Offer("", {}, str(reason))
        except unless_interrupted(Exception) as error:
            return Offer("", {}, f"it is broken: {one_line(error)}")
        return Offer(version, offered, None if offered else "it offers nothing for this problem")

    def records(
        self, effort: Effort, timings: Mapping[str, Any], evidence: Evidence | None = None
    ) -> Entry:
        """For the candidates whose times and spreads are given, and for lasting failures."""
        now, effort_name = datetime.now(UTC), cast("EffortName", str(effort))

        def record(name: str, **facts: Any) -> Record:
            version = self.offer(backend_of(name), effort).version
            backend = self.backend(backend_of(name))
            blas = backend.blas_identity() if backend else None
            return Record(version, effort_name, now, blas=blas, **facts)

        lasting = {
            name: why for name, why in self.failures.items() if type(why) is not TransientFailure
        }
        entry = {name: record(name, rejected=str(why)) for name, why in lasting.items()}
        for name, facts in timings.items():
            rounded = {fact: _rounded(value) for fact, value in facts.items() if value is not None}
            entry[name] = record(name, evidence=evidence, **rounded)
        return entry

    def candidate(self, name: str) -> Candidate | None:
        """Names from wisdom are only ever matched against what a backend offers."""
        for effort in (Effort.MEASURE, Effort.EXHAUSTIVE):
            if found := self.offer(backend_of(name), effort).candidates.get(name):
                return found
        return None


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
