"""Derives from a problem's records who may serve it, in what order, and who is still untried."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from linwise.backends import Candidate
from linwise.backends.base import threads_in, with_threads
from linwise.core.effort import Effort
from linwise.planning.settings import Settings
from linwise.timing.problem import TuningProblem
from linwise.wisdom import earlier
from linwise.wisdom.records import Entry, backend_of, cost_of, tiers

CLEAR_LEAD = 1.07  # What a brief timing needs to overrule the prior.
HEAVY_MARGIN = 1.25  # What a backend needs to be worth loading.
_LONGEST_BORROWED_BUILD = 1  # Seconds. A program may meet any number of sizes.
FORKED = "it would hang in this process, which was forked after loading it"


class Ranking:
    """`basis` is the problem whose entry it is, if that is another."""

    def __init__(
        self, tuning: TuningProblem, entry: Entry, settings: Settings, basis: str | None = None
    ) -> None:
        self.tuning, self.basis, self._settings = tuning, basis, settings
        self._named = tuning.permits(settings.backends)
        # A smaller problem than the basis may not be offered threads.
        most = 1 if basis else tuning.threads
        self.entry = entry and _with_fewer_threads(earlier.migrated(entry), most, tuning.threads)
        # One call's time compares nothing, and serves only where guessing is forbidden.
        timed = {
            n: r for n, r in self.entry.items() if settings.wisdom_only or r.evidence != "call"
        }
        self.costs = {name: cost_of(record) for name, record in timed.items() if record.seconds}

    def on(self, tuning: TuningProblem) -> "Ranking":
        """The same records, for another problem of its size class."""
        return Ranking(tuning, self.entry, self._settings, self.basis)

    def backends(self, effort: Effort, with_plug_ins: bool = True) -> Sequence[str]:
        return self._named or self.tuning.backend_names(effort, with_plug_ins)

    def serving_order(self) -> Iterator[str]:
        tier, is_brief = tiers(self.entry), all(r.effort == "measure" for r in self.entry.values())
        favourite = next(self.by_prior(), None) if is_brief and self.costs else None

        def rank(name: str) -> tuple[object, ...]:
            cost = self.costs[name] * (1 if self.is_at_hand(name) else HEAVY_MARGIN)
            return tier[name], cost / (CLEAR_LEAD if name == favourite else 1), name

        last = []
        for name in sorted(self.costs, key=rank):
            if self.needs_long_build(name):
                last.append(name)
            elif not self.obstacle(name):
                yield name
        yield from (name for name in last if not self.obstacle(name))

    def by_prior(self) -> Iterator[str]:
        """Each backend lists its likeliest winner first. Most calls need ask only the first."""
        later = []
        for backend in self.backends(self._settings.effort, with_plug_ins=False):
            for candidate in self.tuning.offer(backend, Effort.MEASURE).candidates.values():
                if candidate.prior > 1:
                    later.append(candidate)
                elif not self.obstacle(candidate.name):
                    yield candidate.name
        later.sort(key=lambda candidate: candidate.prior)
        yield from (candidate.name for candidate in later if not self.obstacle(candidate.name))

    def untried(self, effort: Effort, backends: Sequence[str] | None = None) -> list[Candidate]:
        return [
            candidate
            for backend in backends or self.backends(effort)
            for name, candidate in self.tuning.offer(backend, effort).candidates.items()
            if (record := self.entry.get(name)) is None
            or record.evidence == "call"
            or Effort.named(record.effort) < effort
            or self.why_expired(name)
        ]

    def rejected_earlier(self) -> list[Candidate]:
        """Those that only a stored rejection keeps from serving."""
        rejected = [name for name, record in self.entry.items() if record.rejected]
        names = [n for n in rejected if n not in self.tuning.failures and not self.obstacle(n)]
        return list(filter(None, map(self.tuning.candidate, names)))

    def why_expired(self, name: str) -> str | None:
        version = self.tuning.offer(backend_of(name), Effort.MEASURE).version
        backend = self.tuning.backend(backend_of(name))
        return self.entry[name].why_expired(version, backend.blas_identity if backend else None)

    def obstacle(self, name: str) -> str | None:
        """What rules a candidate out, however fast it is."""
        if self._named is not None and backend_of(name) not in self._named:
            return "not among the backends named"
        if declined := self.tuning.offer(backend_of(name), Effort.MEASURE).declined:
            return declined
        if self.tuning.candidate(name) is None:
            return "its backend does not offer it here"
        if (backend := self.tuning.backend(backend_of(name))) and backend.would_hang():
            return FORKED
        accepts_expired = self._settings.wisdom_only and self.tuning.trusts_expired_checks
        if name in self.costs and not accepts_expired and (why := self.why_expired(name)):
            return f"expired: {why}"
        return None

    def is_at_hand(self, name: str) -> bool:
        """Whether using it loads nothing that the user has not asked for."""
        backend = self.tuning.backend(backend_of(name))
        return not backend or not backend.is_heavy or backend.is_loaded() or bool(self._named)

    def needs_long_build(self, name: str) -> bool:
        """Beyond the one for the size that was timed."""
        if not self.basis or not (candidate := self.tuning.candidate(name)):
            return False
        length = self.tuning.length
        is_same = candidate.takes_any_size and length and length.template.size_in(self.basis)
        return candidate.build_seconds > _LONGEST_BORROWED_BUILD and not is_same


def _with_fewer_threads(entry: Entry, most: int, limit: int) -> Entry:
    """Adds, as guesses, the candidates that took over `most` threads, on one and on `limit`."""
    guesses = {
        with_threads(name, fewer): replace(
            record, seconds=record.seconds * threads_in(name) / fewer, evidence="call"
        )
        for name, record in entry.items()
        if record.seconds and threads_in(name) > most
        for fewer in (1, min(limit, threads_in(name)))
    }
    return guesses | entry
