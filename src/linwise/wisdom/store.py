"""A planner's wisdom: its own file over the read-only system one, and what it has yet to save."""

import os
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from linwise import system
from linwise.errors import WisdomError, WisdomWarning, cause_of
from linwise.wisdom.document import LARGEST_FILE, DamagedError, Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry

# Saving may take this long at once, and this share of the time that passes.
_SAVING_CREDIT = 0.02
_SAVING_SHARE = 0.02
_LEAST_SAVE_COST = 0.002
_SECONDS_A_STORED_ENTRY = 1e-5


# Wisdom handed to this process, as by a cluster's scheduler. Every store with a file reads it.
handed_over = Document()


class _Layer:
    """A file's contents, read again when it has changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.document = Document()
        self._stamp: object = None

    def refresh(self) -> bool:
        try:
            status = self.path.stat()
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
        except OSError:
            stamp = None
        if stamp == self._stamp:
            return False
        self._stamp, self.document = stamp, Document()
        if stamp:
            self.document = Document.read(self.path)
        return True


class Store:
    """Trouble met on the way to a computation warns once. Explicit requests raise `WisdomError`."""

    def __init__(self, path: Path | None, system_paths: Iterable[Path] = ()) -> None:
        self.path = path
        self.trouble: str | None = None
        self.revision = 0  # Changes when stored problems may have come or gone.
        self._layers = [_Layer(layer) for layer in (*system_paths, path) if layer]
        self._unsaved = Document()
        self._saving_allowed_from = time.monotonic() - _SAVING_CREDIT / _SAVING_SHARE
        self._owner = os.getpid()
        self._will_save_at_exit = False

    def refresh(self) -> None:
        for layer in self._layers:
            try:
                self.revision += layer.refresh()
            except WisdomError as error:
                self._complain(error)

    def require_readable(self) -> None:
        for layer in self._layers:
            self.revision += layer.refresh()

    def _documents(self) -> list[Document]:
        given = [handed_over] if self.path else []
        return [*(layer.document for layer in self._layers), *given, self._unsaved]

    def profiles(self) -> set[Profile]:
        return {profile for document in self._documents() for profile in document.profiles}

    def keys(self, profile: Profile) -> set[str]:
        return {key for document in self._documents() for key in document.keys(profile)}

    def entry(self, profile: Profile, key: str) -> Entry:
        """Each layer's records cover those of the layers beneath it."""
        entry: Entry = {}
        for document in self._documents():
            try:
                entry |= document.entry(profile, key)
            except WisdomError as error:
                self._complain(error)
        return entry

    def everything(self) -> Document:
        whole = Document()
        for layer in self._layers:
            if layer.path.exists():
                whole.add_all(Document.read(layer.path))
        whole.add_all(self._unsaved)
        return whole

    def record(self, profile: Profile, key: str, entry: Entry) -> None:
        """Saves at once while saving is cheap, and otherwise in batches and at exit."""
        if self._owner != os.getpid():
            # What the parent had not saved is the parent's to save, or to forget.
            self._owner, self._will_save_at_exit = os.getpid(), False
            self._unsaved = Document() if self.path else self._unsaved
        self._unsaved.add(profile, key, entry)
        if self.path is None:
            return
        if not self._will_save_at_exit:
            self._will_save_at_exit = True
            system.at_exit(self.save)
        stored = len(self._layers[-1].document)
        cost = max(_LEAST_SAVE_COST, stored * _SECONDS_A_STORED_ENTRY)
        if time.monotonic() >= self._saving_allowed_from + cost / _SAVING_SHARE:
            self._saving_allowed_from += cost / _SAVING_SHARE
            self.save()

    def save(self, strict: bool = False) -> None:
        if self.path is None or not self._unsaved or self._owner != os.getpid():
            return
        try:
            self._rewrite(lambda document: None, set_damage_aside=not strict)
        except WisdomError as error:
            if strict:
                raise
            self._complain(error)

    def merge(self, other: Document) -> None:
        self._rewrite(lambda document: document.add_all(other))

    def forget(self, keys: Iterable[str] | None = None) -> int:
        """Removes the named problems, or all, for every machine. System wisdom stays."""
        sizes = []

        def remove(document: Document) -> None:
            sizes.append(len(document))
            for profile in document.profiles:
                for key in document.keys(profile) if keys is None else keys:
                    document.remove(profile, key)
            sizes.append(len(document))

        self._rewrite(remove, set_damage_aside=keys is None)
        return sizes[0] - sizes[1]

    def _rewrite(self, change: Callable[[Document], None], set_damage_aside: bool = False) -> None:
        """Applies this process's news and one change to the file as it is now."""
        from linwise.wisdom.files import locked, replace_contents

        self.revision += 1
        if self.path is None:
            change(self._unsaved)
            return
        try:
            with locked(self.path):
                try:
                    document = Document.read(self.path) if self.path.exists() else Document()
                    document.add_all(self._unsaved)
                except DamagedError as error:
                    if not set_damage_aside:
                        raise
                    document = self._set_aside(self.path, error)
                change(document)
                if len(data := document.to_bytes()) > LARGEST_FILE:
                    raise WisdomError(f"{self.path} would outgrow {LARGEST_FILE // 2**20} MiB")
                replace_contents(self.path, data)
        except OSError as error:
            raise WisdomError(f"cannot write {self.path}: {cause_of(error)}") from None
        self._unsaved = Document()
        self.refresh()

    def _set_aside(self, path: Path, error: DamagedError) -> Document:
        aside = path.resolve().rename(f"{path}.damaged-{time.time_ns()}")
        self._complain(f"{error}; it was moved to {aside}")
        fresh = Document()
        fresh.add_all(self._unsaved)
        return fresh

    def _complain(self, trouble: object) -> None:
        if self.trouble is None:
            self.trouble = str(trouble)
            warnings.warn(f"{trouble}; going on without it", WisdomWarning, stacklevel=2)
