"""The wisdom file: reading it, merging into it and writing it. docs/wisdom.md has the format."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from linwise.errors import WisdomError, cause_of
from linwise.textfile import read_text
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry, merged

FORMAT = 1
LARGEST_FILE = 64 * 2**20

_Body = TypeVar("_Body")
_encode = msgspec.json.encode
_entry_decoder = msgspec.json.Decoder(Entry)


class Machine(Struct, Generic[_Body]):
    profile: Profile
    problems: dict[str, _Body]


class WisdomFile(Struct, Generic[_Body]):
    format: int
    machines: list[Machine[_Body]]


class _Header(Struct):
    format: int


class DamagedError(WisdomError):
    """The file was read, and is not wisdom."""


class Document:
    """Entries by profile and problem. An entry stays as undecoded text until it is asked for, so a
    large file costs little to open or to add to.
    """

    def __init__(self, origin: Path | None = None) -> None:
        self._origin = origin
        self._machines: dict[Profile, dict[str, Raw | Entry]] = {}

    @classmethod
    def read(cls, path: Path) -> "Document":
        try:
            text = read_text(path, LARGEST_FILE)
        except UnicodeError as error:
            raise DamagedError(f"{path} is not a wisdom file: {error}") from None
        except (OSError, ValueError) as error:
            raise WisdomError(f"cannot read {path}: {cause_of(error)}") from None
        return cls.parse(text, path)

    @classmethod
    def parse(cls, text: str | bytes, origin: Path | None = None) -> "Document":
        document = cls(origin)
        try:
            for machine in document._decode(text).machines:
                if machine.profile not in document._machines:
                    document._machines[machine.profile] = {**machine.problems}
                    continue
                for key, body in machine.problems.items():
                    document.add(machine.profile, key, document._decoded(key, body))
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            cause = cause if text.strip() else "it is empty"
            raise DamagedError(f"{origin} is not a wisdom file: {cause}") from None
        return document

    def _decode(self, text: str | bytes) -> WisdomFile[Raw]:
        try:
            contents = msgspec.json.decode(text, type=WisdomFile[Raw])
        except msgspec.ValidationError:
            # Another format may be laid out in any way.
            self._require_format(msgspec.json.decode(text, type=_Header).format)
            raise
        self._require_format(contents.format)
        return contents

    def _require_format(self, number: int) -> None:
        if number > FORMAT:
            raise WisdomError(
                f"{self._origin} has the newer wisdom format {number}; "
                f"this linwise reads up to {FORMAT}, so upgrade it"
            )
        if number < FORMAT:
            raise ValueError(f"there is no format {number}")

    def _decoded(self, key: str, body: Raw | Entry) -> Entry:
        try:
            return _entry_decoder.decode(body) if isinstance(body, Raw) else body
        except (ValueError, RecursionError) as error:
            raise DamagedError(f"{self._origin} has a damaged entry for {key}: {error}") from None

    @property
    def profiles(self) -> list[Profile]:
        return sorted(profile for profile, problems in self._machines.items() if problems)

    def keys(self, profile: Profile) -> list[str]:
        return list(self._machines.get(profile, ()))

    def entry(self, profile: Profile, key: str) -> Entry:
        return self._decoded(key, self._machines.get(profile, {}).get(key, {}))

    def entries(self) -> Iterator[tuple[Profile, str, Entry]]:
        for profile in self.profiles:
            for key in self.keys(profile):
                yield profile, key, self.entry(profile, key)

    def add(self, profile: Profile, key: str, entry: Entry) -> None:
        self._machines.setdefault(profile, {})[key] = merged(self.entry(profile, key), entry)

    def add_all(self, other: "Document") -> None:
        for profile, key, entry in other.entries():
            self.add(profile, key, entry)

    def remove(self, profile: Profile, key: str) -> None:
        self._machines.get(profile, {}).pop(key, None)

    def __len__(self) -> int:
        return sum(map(len, self._machines.values()))

    def to_bytes(self) -> bytes:
        """Sorted, with one candidate a line, so that it diffs well."""
        machines = [
            b'\n{"profile": %s,\n "problems": %s}'
            % (_encode(profile), _object(self._machines[profile], b"\n  "))
            for profile in self.profiles
        ]
        return b'{"format": %d, "machines": [%s\n]}\n' % (FORMAT, b",".join(machines))


def _object(members: Mapping[str, Any], newline: bytes) -> bytes:
    def text(value: Any) -> bytes:
        return _object(value, newline + b"  ") if isinstance(value, dict) else _encode(value)

    lines = [
        b"%s%s: %s" % (newline, _encode(name), text(members[name])) for name in sorted(members)
    ]
    return b"{%s%s}" % (b",".join(lines), newline)
