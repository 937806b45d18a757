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

    def learn(self, key: str, results: Entry) -> None:
        self.store.learn(self.profile, key, results)

    def knows_any_like(self, key: str) -> bool:
        """With the same op and first dtype."""
        return any(self.store.neighbours(profile).has_any_like(key) for profile in self.profiles)

    def near(self, key: str, factor: float) -> Iterator[str]:
        for profile in self.profiles:
            yield from self.store.neighbours(profile).within(key, factor)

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
        # Last come the profiles that were tuned without the environment's limit.
        threads = min(self._thread_limit or here.cores, here.cores)
        largest = here.cores if here.blas_threads == here.cores else blas.largest_pool()
        unlimited = [here.with_threads(threads, min(n, here.cores)) for n in (largest, here.cores)]
        return View(self._store, here, [*alike, *unlimited])
