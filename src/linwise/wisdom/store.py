"""A planner's wisdom: its own file over the read-only system one, and what it has yet to save."""

import os
import shutil
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

from linwise.core.errors import WisdomError
from linwise.wisdom import files
from linwise.wisdom.document import DamagedError, Document, OnDamage
from linwise.wisdom.nearby import Neighbours
from linwise.wisdom.outbox import Outbox, writing
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry, covering, succeeding

# Saving may take this long at once, and this share of the time that passes.
_SAVING_CREDIT = 0.02
_SAVING_SHARE = 0.02
_LEAST_SAVE_COST = 0.002
_SECONDS_A_STORED_ENTRY = 1e-5


# Wisdom handed to this process, as by a cluster's scheduler. Every store that reads files has it.
handed_over = Document()


class _Layer:
    """A file's contents, read again when it has changed."""

    def __init__(self, path: Path, on_damage: OnDamage) -> None:
        self.path, self._on_damage = path, on_damage
        self.document = Document()
        self._stamp: object = None

    def read(self) -> Document:
        if files.stamp_of(self.path) is None:
            return Document()
        # A pipe or a terminal could keep us waiting for ever.
        if not self.path.is_file():
            raise WisdomError(f"cannot read {self.path}: it is not a regular file")
        return Document.read(self.path, self._on_damage)

    def refresh(self) -> bool:
        if (stamp := files.stamp_of(self.path)) == self._stamp:
            return False
        try:
            self.document = self.read()
        except WisdomError:
            self._stamp, self.document = stamp, Document()
            raise
        # Only now, so that an interrupted read is tried again.
        self._stamp = stamp
        return True


class Store:
    """Trouble met on the way to a computation warns once. Explicit requests raise `WisdomError`."""

    def __init__(self, path: Path | None, system_paths: Iterable[Path] = ()) -> None:
        self.path = None if path == Path(os.devnull) else path
        self._neighbours: dict[Profile, Neighbours] = {}  # Dropped when a file changes.
        self._larger: dict[tuple[Profile, int], list[Profile]] = {}  # Likewise.
        self._outbox = Outbox(self.path)
        paths = filter(None, (*system_paths, self.path))
        self._copied: list[Document] = []  # What a snapshot holds in place of files.
        self._layers = [_Layer(layer, self._outbox.skip_damage) for layer in paths]
        self._saving_allowed_from = time.monotonic() - _SAVING_CREDIT / _SAVING_SHARE

    @property
    def trouble(self) -> str | None:
        return next(iter(self._outbox.troubles.values()), None)

    def refresh(self) -> None:
        for layer in self._layers:
            try:
                self._reread(layer)
            except WisdomError as error:
                will_move = isinstance(error, DamagedError) and layer.path == self.path
                outlook = f"; at the next save it is moved to {layer.path.name}.damaged-TIME"
                self._outbox.complain(layer.path, f"{error}{outlook * will_move}")

    def warn_if_absent(self) -> None:
        if self.path and not self._outbox.troubles and not files.stamp_of(self.path):
            self.refresh()
            if not self.profiles():
                self._outbox.complain(self.path, f"there is no wisdom file {self.path}")

    def require_readable(self) -> None:
        for layer in self._layers:
            self._reread(layer)

    def _reread(self, layer: _Layer) -> None:
        if layer.refresh():
            self._neighbours, self._larger = {}, {}

    def _documents(self) -> list[Document]:
        given = [handed_over] if self._layers else []
        return [
            *self._copied,
            *(layer.document for layer in self._layers),
            *given,
            self._outbox.news,
        ]

    def snapshot(self) -> "Store":
        """Its contents now, which nothing that is learnt or written later changes."""
        self.refresh()
        store = Store(None)
        store._copied = [document.copy() for document in self._documents() if document]
        return store

    def profiles(self) -> set[Profile]:
        return {profile for document in self._documents() for profile in document.profiles}

    def with_more_cores(self, profile: Profile) -> list[Profile]:
        """Those of the same machine, by fewest threads and then fewest cores."""
        if (found := self._larger.get(key := (profile, len(handed_over)))) is None:
            larger = [other for other in self.profiles() if other.has_more_cores_than(profile)]
            found = self._larger[key] = sorted(larger, key=lambda x: (x.threads, x))
        return found

    def keys(self, profile: Profile) -> set[str]:
        return {key for document in self._documents() for key in document.keys(profile)}

    def entry(self, profile: Profile, key: str) -> Entry:
        """Each layer's records cover those of the layers beneath it, unless they are weaker."""
        entry: Entry = {}
        for document in self._documents():
            if upper := document.entry(profile, key):
                entry = covering(entry, upper)
        return entry

    def neighbours(self, profile: Profile) -> Neighbours:
        if (neighbours := self._neighbours.get(profile)) is None:
            neighbours = self._neighbours[profile] = Neighbours(self.keys(profile))
        return neighbours

    def why_unknown(self, profile: Profile, key: str) -> str:
        elsewhere = sorted(self.profiles() - {profile})
        if others := [
            p for p in elsewhere if self.entry(p, key) or self.neighbours(p).families(key)
        ]:
            differences = min((other.differences(profile) for other in others), key=len)
            return f"it was tuned for another profile, where {', and '.join(differences)}"
        if self.trouble:
            return self.trouble
        known = next((x for x in self.neighbours(profile).within(key, 1e9) if x != key), None)
        where = self.path or "this planner's memory"
        return f"it is not in {where}" + (f"; the nearest known is {known}" if known else "")

    def everything(self) -> Document:
        whole = Document()
        for layer in self._layers:
            whole.add_all(layer.read())
        whole.add_all(self._outbox.news)
        return whole

    def learn(self, profile: Profile, key: str, results: Entry) -> None:
        """Records new measurements, which take the place of all but stronger ones."""
        entry = results and succeeding(self.entry(profile, key), results)
        self.record(profile, key, entry)

    def record(self, profile: Profile, key: str, entry: Entry) -> None:
        """Saves at once while that is cheap and the lock is free, else in batches and at exit."""
        self._outbox.add(profile, key, entry)
        if neighbours := self._neighbours.get(profile):
            neighbours.add(key)
        if self.path is None:
            return
        stored = len(self._layers[-1].document)
        cost = max(_LEAST_SAVE_COST, stored * _SECONDS_A_STORED_ENTRY)
        if time.monotonic() >= self._saving_allowed_from + cost / _SAVING_SHARE:
            self._saving_allowed_from += cost / _SAVING_SHARE
            self._outbox.save(files.NO_WAIT)
            self.refresh()

    def save(self, strict: bool = False) -> None:
        if self._outbox.has_news and strict:
            self._rewrite(lambda document: None)
        elif self._outbox.has_news:
            self._outbox.save(files.BRIEF_WAIT)
            self.refresh()

    def wait_until_free(self) -> None:
        """Safe from any thread, so a caller can wait here without holding up the others."""
        if self.path:
            with writing(self.path):
                pass

    def merge(self, other: Document) -> None:
        self._rewrite(lambda document: document.add_all(other))

    def forget(
        self, keys: Iterable[str] | None = None, keeps_copy: bool = False
    ) -> tuple[int, Path | None]:
        """Removes the named problems, or all, for every machine. System wisdom stays.

        Returns their number, and where the old file was kept.
        """
        count, kept = 0, None

        def remove(document: Document) -> None:
            nonlocal count, kept
            count = len(document)
            document.remove(keys)
            count -= len(document)
            if count and keeps_copy and self.path:
                moment = datetime.now().strftime("%Y%m%d-%H%M%S.%f")
                kept = Path(shutil.copy2(self.path, f"{self.path}.forgotten-{moment}"))

        self._rewrite(remove, set_damage_aside=keys is None)
        return count, kept

    def _rewrite(self, change: Callable[[Document], None], set_damage_aside: bool = False) -> None:
        self._neighbours, self._larger = {}, {}
        self._outbox.rewrite(change, set_damage_aside=set_damage_aside)
        self.refresh()
