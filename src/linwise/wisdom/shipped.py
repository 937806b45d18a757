"""The wisdom and workloads that come with linwise."""

import functools
from collections.abc import Iterator
from pathlib import Path

from linwise.wisdom.document import Document
from linwise.wisdom.nearby import Neighbours
from linwise.wisdom.records import Entry


def shipped_folder() -> Path:
    """The project's wisdom/ folder, as installed."""
    from importlib.resources import files

    return Path(str(files("linwise") / "data"))


@functools.cache
def _reference() -> tuple[Document, Neighbours]:
    document = Document.read(shipped_folder() / "reference.json")
    return document, Neighbours(document.keys(document.profiles[0]))


def near(key: str, factor: float) -> Iterator[tuple[str, Entry]]:
    """The reference machine's entries for this problem and its neighbours."""
    document, neighbours = _reference()
    for known in [key, *neighbours.within(key, factor)]:
        yield known, document.entry(document.profiles[0], known)
