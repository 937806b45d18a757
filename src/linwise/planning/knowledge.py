"""The wisdom that applies to this machine."""

import functools
from collections.abc import Iterator
from pathlib import Path

from linwise.planning.settings import Settings
from linwise.wisdom.document import Document
from linwise.wisdom.nearby import Neighbours
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry, succeeding
from linwise.wisdom.store import Store

_MOST_NEIGHBOURS = 3


def shipped_folder() -> Path:
    """The project's wisdom/ folder, as installed."""
    from importlib.resources import files

    return Path(str(files("linwise") / "data"))


@functools.cache
def _reference() -> tuple[Document, Neighbours]:
    document = Document.read(shipped_folder() / "reference.json")
    return document, Neighbours(document.keys(document.profiles[0]))


class Knowledge:
    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings.wisdom, settings.system_wisdom)
        self.profile = Profile.here(settings.threads)
        self._neighbours = Neighbours()
        self._indexed_revision = -1

    def entry(self, key: str) -> Entry:
        self.store.refresh()
        return self.store.entry(self.profile, key)

    def learn(self, key: str, results: Entry) -> None:
        known = self.store.entry(self.profile, key)
        for name, record in results.items():
            if old := known.get(name):
                results[name] = succeeding(old, record)
        self.store.record(self.profile, key, results)
        self._neighbours.add(key)

    def near(self, key: str, factor: float, shipped: bool = False) -> Iterator[tuple[str, Entry]]:
        if shipped:
            document, neighbours = _reference()
            for known in [key, *neighbours.within(key, factor)[:_MOST_NEIGHBOURS]]:
                yield known, document.entry(document.profiles[0], known)
            return
        if self._indexed_revision != self.store.revision:
            self._indexed_revision = self.store.revision
            self._neighbours = Neighbours(self.store.keys(self.profile))
        for known in self._neighbours.within(key, factor)[:_MOST_NEIGHBOURS]:
            yield known, self.store.entry(self.profile, known)

    def why_unknown(self, key: str) -> str:
        others = [p for p in sorted(self.store.profiles()) if self.store.entry(p, key)]
        if others:
            differences = min((other.differences(self.profile) for other in others), key=len)
            return f"it was tuned for another profile, where {', and '.join(differences)}"
        if self.store.trouble:
            return self.store.trouble
        known = next((known for known, _ in self.near(key, 1e9)), None)
        where = self.store.path or "this planner's memory"
        return f"it is not in {where}" + (f"; the nearest known is {known}" if known else "")
