"""The part of a store that applies under one set of thread limits."""

from collections.abc import Iterator, Sequence

from linwise.core import blas
from linwise.core.family import Family, Template
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry
from linwise.wisdom.store import Store


class View:
    """It learns for `profile`. Where that has no entry, the first fallback that has one is used."""

    def __init__(self, store: Store, profile: Profile, fallbacks: Sequence[Profile] = ()) -> None:
        self.store, self.profile = store, profile
        self._on_these_cores = list(dict.fromkeys([profile, *fallbacks]))

    @property
    def profiles(self) -> list[Profile]:
        """Affinity and quotas are limits too, so the same machine with more cores comes last."""
        return self._on_these_cores + self.store.with_more_cores(self.profile)

    def entry(self, key: str) -> Entry:
        for profile in self.profiles:
            if entry := self.store.entry(profile, key):
                return entry
        return {}

    def own_entry(self, key: str) -> Entry:
        return self.store.entry(self.profile, key)

    def learn(self, key: str, results: Entry, can_wait: bool = False) -> None:
        self.store.learn(self.profile, key, results, can_wait)

    def near(self, key: str, factor: float) -> Iterator[tuple[str, Entry]]:
        for profile in self.profiles:
            for known in self.store.neighbours(profile).within(key, factor):
                yield known, self.store.entry(profile, known)

    def sizes(self, template: Template) -> list[int]:
        """In order."""
        found = (self.store.neighbours(profile).sizes(template) for profile in self.profiles)
        first, *others = list(filter(None, found)) or [[]]
        return sorted({*first}.union(*others)) if others else first

    def families(self, key: str) -> list[tuple[Family, int]]:
        return [found for p in self.profiles for found in self.store.neighbours(p).families(key)]


class Views(dict[int, View]):
    """By the thread count of NumPy's BLAS, which a program may change at any time."""

    def __init__(self, store: Store, thread_limit: int | None) -> None:
        super().__init__()
        self._store, self._thread_limit = store, thread_limit

    def current(self) -> View:
        count = blas.thread_counter()()
        return self.get(count) or self.setdefault(count, self._view())

    def _view(self) -> View:
        here = Profile.here(self._thread_limit)
        # A small pool of ours is much the same whether or not the BLAS was limited with it.
        counts = (here.threads, here.cores) if here.threads < here.cores else ()
        alike = [here.with_threads(here.threads, count) for count in counts]
        # Then what was tuned with no limit on our pool but our own, whatever the BLAS had.
        threads = min(self._thread_limit or here.cores, here.cores)
        largest = here.cores if here.blas_threads == here.cores else blas.largest_pool()
        unlimited = [here.with_threads(threads, min(n, here.cores)) for n in (largest, here.cores)]
        return View(self._store, here, [*alike, *unlimited])
