"""Derives from a problem's records who may serve it, in what order, and who is still untried."""

from collections.abc import Iterator, Sequence

from linwise.backends import Backend, Candidate
from linwise.core.effort import Effort
from linwise.timing.failures import sounds_passing
from linwise.timing.problem import TuningProblem
from linwise.wisdom.records import Entry, Record, backend_of, collapses, cost_of

HEAVY_MARGIN = 1.25
_FORKED = "it would hang in this process, which was forked after loading it"
_WIDEST_NOISE = 0.05
_BEST_BUILT_IN_PRIOR = 1
_LONGEST_BORROWED_BUILD = 1  # Seconds. A program may meet any number of sizes.


def why_expired(record: Record, version: str, backend: Backend | None) -> str | None:
    if record.version != version:
        return f"timed with version {record.version}, now {version}"
    if record.blas and backend and record.blas != (blas := backend.blas_identity()):
        return f"timed on {record.blas}, now {blas}"
    return None


class Ranking:
    """Backends are consulted only as their names come up, which keeps start-up short."""

    def __init__(
        self,
        tuning: TuningProblem,
        entry: Entry,
        named: Sequence[str] | None,
        accepts_expired: bool = False,
        basis: str | None = None,
    ) -> None:
        self.tuning, self.entry = tuning, entry
        self.basis = basis  # The problem whose entry it is, if not the tuning problem's.
        self._named, self._accepts_expired = tuning.permits(named), accepts_expired
        self.costs = {name: cost_of(record) for name, record in entry.items() if record.seconds}

    def backends(self, effort: Effort, with_plug_ins: bool = True) -> Sequence[str]:
        return self._named or self.tuning.backend_names(effort, with_plug_ins)

    def serving_order(self) -> Iterator[str]:
        if not self.costs:
            return
        tiers = self._tiers()
        waiting = sorted(self.costs, key=lambda name: (tiers[name], self.costs[name], name))
        while best := next((name for name in waiting if self._may_serve(name)), None):
            noise = min(self.entry[best].spread or 0, _WIDEST_NOISE)
            level = [name for name in waiting if self.costs[name] <= self.costs[best] * (1 + noise)]
            level = [name for name in level if tiers[name] == tiers[best]]
            chosen = min(filter(self._may_serve, level), key=self._threads)
            waiting.remove(chosen)
            yield chosen

    def _tiers(self) -> dict[str, tuple[int, float]]:
        has_bouts = any(record.evidence == "program" for record in self.entry.values())
        by_bout = has_bouts and not self.is_thorough
        return {name: self.entry[name].tier(by_bout) for name in self.costs}

    @property
    def is_thorough(self) -> bool:
        """Whether it holds a timing that was made here, with patience, and can still serve."""
        patient = (n for n in self.costs if self.entry[n].effort != "measure")
        return any(not self.entry[name].adopted and not self.obstacle(name) for name in patient)

    def untried(self, effort: Effort, with_plug_ins: bool = True) -> list[Candidate]:
        return [
            candidate
            for backend in self.backends(effort, with_plug_ins)
            for name, candidate in self.tuning.offer(backend, effort).candidates.items()
            if name not in self.entry
            or self.has_expired(name)
            or Effort.named(self.entry[name].effort) < effort
            or self.entry[name].evidence == "call"
            or sounds_passing(self.entry[name].rejected or "")
        ]

    def by_prior(self, effort: Effort) -> Iterator[str]:
        """The backends' own guess, for want of any timing. Most calls need ask only the first."""
        later = []
        for backend in self.backends(effort, False):
            for name, candidate in self.tuning.offer(backend, Effort.MEASURE).candidates.items():
                if candidate.prior > _BEST_BUILT_IN_PRIOR or self._named:
                    later.append(candidate)
                elif not self.obstacle(name):
                    yield name
        later.sort(key=lambda candidate: candidate.prior)
        yield from (candidate.name for candidate in later if not self.obstacle(candidate.name))

    def declined(self, effort: Effort) -> dict[str, str]:
        offers = {name: self.tuning.offer(name, Effort.MEASURE) for name in self.backends(effort)}
        reasons = {name: offer.declined for name, offer in offers.items() if offer.declined}
        backends = filter(None, map(self.tuning.backend, offers))
        return reasons | {backend.name: _FORKED for backend in backends if backend.would_hang()}

    def objections(self) -> dict[str, str]:
        return {name: reason for name in self.entry if (reason := self.objection(name))}

    def condemned_on_hearsay(self) -> list[Candidate]:
        """Those that only a stored rejection keeps from serving."""
        rejected = [name for name, record in self.entry.items() if record.rejected]
        names = [n for n in rejected if n not in self.tuning.failures and not self.obstacle(n)]
        return sorted(filter(None, map(self.tuning.candidate, names)), key=lambda c: c.prior)

    def has_expired(self, name: str) -> bool:
        return self.why_expired(name) is not None

    def why_expired(self, name: str) -> str | None:
        version = self.tuning.offer(backend_of(name), Effort.MEASURE).version
        return why_expired(self.entry[name], version, self.tuning.backend(backend_of(name)))

    def objection(self, name: str) -> str | None:
        """Why a candidate with a record cannot serve."""
        record = self.entry[name]
        if record.seconds is None:
            return f"rejected: {record.rejected}"
        return self.obstacle(name)

    def why_passed_over(self, name: str) -> str:
        """For a candidate that could serve and is faster than the winner."""
        record = self.entry[name]
        if self._is_not_worth_building(name):
            return "it would have to be compiled for this size"
        if self._is_not_worth_loading(name):
            return f"not loaded, and not {HEAVY_MARGIN} times as fast as one that is"
        if len(set((tiers := self._tiers()).values())) > 1 and tiers[name] > min(tiers.values()):
            return "the winner's timing is the stronger evidence"
        if record.seconds and collapses(record.seconds, record.contended):
            return f"{self.costs[name] / record.seconds:.0f} times slower after a NumPy product"
        return "no faster beyond noise, and uses more threads"

    def obstacle(self, name: str) -> str | None:
        """What rules a candidate out, however fast it is."""
        if self._named is not None and backend_of(name) not in self._named:
            return "not among the backends named"
        if declined := self.tuning.offer(backend_of(name), Effort.MEASURE).declined:
            return declined
        if self.tuning.candidate(name) is None:
            return "its backend does not offer it here"
        if (backend := self.tuning.backend(backend_of(name))) and backend.would_hang():
            return _FORKED
        if name in self.entry and not self._accepts_expired and (why := self.why_expired(name)):
            return f"expired: {why}"
        return None

    def is_at_hand(self, name: str) -> bool:
        """Whether using it loads nothing that the user has not asked for."""
        backend = self.tuning.backend(backend_of(name))
        return not backend or not backend.is_heavy or backend.is_loaded() or bool(self._named)

    def _may_serve(self, name: str) -> bool:
        is_passed_over = self._is_not_worth_loading(name) or self._is_not_worth_building(name)
        return not is_passed_over and not self.obstacle(name)

    def _is_not_worth_building(self, name: str) -> bool:
        return self._needs_long_build(name) and any(
            not self._needs_long_build(other) and not self.obstacle(other) for other in self.costs
        )

    def _needs_long_build(self, name: str) -> bool:
        """Beyond the one for the size that was timed."""
        if not self.basis or not (candidate := self.tuning.candidate(name)):
            return False
        length = self.tuning.length
        is_same = candidate.takes_any_length and length and length.template.size_in(self.basis)
        return candidate.build_seconds > _LONGEST_BORROWED_BUILD and not is_same

    def _is_not_worth_loading(self, name: str) -> bool:
        limit = self.costs[name] * HEAVY_MARGIN
        return not self.is_at_hand(name) and any(
            cost < limit and self.is_at_hand(other) and not self.obstacle(other)
            for other, cost in self.costs.items()
        )

    def _threads(self, name: str) -> int:
        candidate = self.tuning.candidate(name)
        if candidate and candidate.pool in (None, "linwise"):
            return candidate.threads
        return self.tuning.threads
