"""What a store has yet to save, and the writing of its file.

It holds nothing that was read, so it can wait for the exit after its planner is gone.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from linwise.core import isolation, system
from linwise.core.errors import WisdomError, cause_of
from linwise.core.interruptions import unless_interrupted
from linwise.wisdom import files
from linwise.wisdom.document import LARGEST_FILE, DamagedError, Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry

_waiting: set["Outbox"] = set()
_saves_at_exit: set[int] = set()  # Process identifiers.


@contextlib.contextmanager
def writing(path: Path, patience: float = files.LONG_WAIT) -> Iterator[None]:
    try:
        with files.locked(path, patience):
            yield
    except unless_interrupted(OSError) as error:
        raise WisdomError(f"cannot write {path}: {cause_of(error)}") from error


class Outbox:
    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.news = Document()
        self.troubles: dict[object, str] = {}
        self._owner = os.getpid()

    def add(self, profile: Profile, key: str, entry: Entry) -> None:
        if self.path and self._owner != os.getpid():
            # What the parent had not saved is the parent's to save, or to forget.
            self._owner, self.news = os.getpid(), Document()
        self.news.add(profile, key, entry)
        if self.path:
            _waiting.add(self)
            if self._owner not in _saves_at_exit:
                _saves_at_exit.add(self._owner)
                system.at_exit(_save_all)

    @property
    def has_news(self) -> bool:
        return bool(self.path and self.news and self._owner == os.getpid())

    def save(self, patience: float) -> None:
        """Warns rather than raises. Without patience a held lock only puts the save off."""
        try:
            if self.has_news:
                self.rewrite(lambda document: None, patience, set_damage_aside=True)
        except WisdomError as error:
            if patience or not isinstance(error.__cause__, files.BusyError):
                self.complain(self.path, error)

    def rewrite(
        self,
        change: Callable[[Document], None],
        patience: float = files.LONG_WAIT,
        set_damage_aside: bool = False,
    ) -> None:
        """Applies this process's news and one change to the file as it is now."""
        if self.path is None:
            change(self.news)
            return
        with writing(self.path, patience):
            document = self._read(self.path, set_damage_aside)
            document.add_all(self.news)
            change(document)
            if len(data := document.to_bytes()) > LARGEST_FILE:
                raise WisdomError(f"{self.path} would outgrow {LARGEST_FILE // 2**20} MiB")
            files.replace_contents(self.path, data)
        self.news = Document()
        _waiting.discard(self)

    def _read(self, path: Path, set_damage_aside: bool) -> Document:
        try:
            return Document.read(path, self.skip_damage) if path.exists() else Document()
        except DamagedError as error:
            if not set_damage_aside:
                raise
            aside = path.resolve().rename(f"{path}.damaged-{time.time_ns()}")
            self.complain(path, f"{error}; it was moved to {aside}")
            return Document()

    def skip_damage(self, error: DamagedError) -> None:
        self.complain(DamagedError, error)

    def complain(self, subject: object, trouble: object) -> None:
        """Once for each subject."""
        if subject not in self.troubles:
            self.troubles[subject] = str(trouble)
            isolation.warn(f"{trouble}; going on without it")


def _save_all() -> None:
    for outbox in list(_waiting):
        outbox.save(files.BRIEF_WAIT)
