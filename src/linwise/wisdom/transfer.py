"""Exports and imports wisdom files."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from linwise.core.errors import WisdomError, cause_of
from linwise.core.interruptions import unless_interrupted
from linwise.wisdom.document import Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry
from linwise.wisdom.store import Store

_Target = TypeVar("_Target")


class Foreign(Struct, frozen=True):
    """The entries of one other profile."""

    entries: int
    differences: list[str]


class ImportReport(Struct, frozen=True):
    """How many imported entries apply on this machine, and why the rest do not."""

    applicable: int
    foreign: list[Foreign]
    adopted: int = 0

    def __str__(self) -> str:
        total = self.applicable + sum(group.entries for group in self.foreign)
        lines = [f"{self.applicable} of {total} entries apply here"]
        lines += [f"{g.entries} do not: {', and '.join(g.differences)}" for g in self.foreign]
        if self.adopted:
            lines.append(f"{self.adopted} were adopted for this machine")
        return "\n".join(lines)


def export_file(store: Store, path: _Target, write: Callable[[_Target, bytes], None]) -> int:
    whole = store.everything()
    try:
        write(path, whole.to_bytes())
    except unless_interrupted(OSError) as error:
        raise WisdomError(f"cannot write {path}: {cause_of(error)}") from None
    return len(whole)


def _adopted(entry: Entry) -> Entry:
    """Another processor's BLAS has other kernels, which would expire the records at once."""
    return {name: replace(record, adopted=True, blas=None) for name, record in entry.items()}


def import_documents(
    store: Store, documents: Iterable[Document], here: Profile, adopt: bool
) -> ImportReport:
    """All or nothing: every entry is decoded before the store is touched."""
    incoming = Document()
    for document in documents:
        incoming.add_all(document)
    others = [profile for profile in incoming.profiles if profile != here]
    others.sort(key=lambda profile: len(profile.differences(here)))
    foreign = [Foreign(len(incoming.keys(other)), other.differences(here)) for other in others]
    applicable = len(incoming.keys(here))
    if adopt:
        # From the most similar machine first, and never over this machine's own measurements.
        store.refresh()
        for other in others:
            for key in set(incoming.keys(other)) - store.keys(here) - set(incoming.keys(here)):
                incoming.add(here, key, _adopted(incoming.entry(other, key)))
    store.merge(incoming)
    return ImportReport(applicable, foreign, len(incoming.keys(here)) - applicable)
