"""The wisdom file: reading it, merging into it and writing it. docs/wisdom.md has the format."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from linwise.core.errors import WisdomError, cause_of
from linwise.core.family import Family
from linwise.core.interruptions import unless_interrupted
from linwise.core.textfile import read_text
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry, Record, merged

FORMAT = 1
LARGEST_FILE = 64 * 2**20

_Body = TypeVar("_Body")
_encode = msgspec.json.encode
_entry_decoder = msgspec.json.Decoder(Entry)
# In msgspec 0.19 a `DecodeError` is no `ValueError`.
_UNREADABLE = msgspec.DecodeError, ValueError, RecursionError


class Machine(Struct, Generic[_Body]):
    profile: Profile
    problems: dict[str, _Body]


class WisdomFile(Struct, Generic[_Body]):
    format: int
    machines: list[Machine[_Body]]


class _Header(Struct):
    format: int


class _Outline(Struct):
    machines: list[Raw]


class DamagedError(WisdomError):
    """The file was read, and is not wisdom."""


OnDamage = Callable[[DamagedError], None]


def _refuse(error: DamagedError) -> None:
    raise error from None


class Document:
    """Entries by profile and problem. An entry stays as undecoded text until it is asked for, so a
    large file costs little to open or to add to.

    `on_damage` hears of each record or machine that is unreadable. If it returns, the rest serve.
    """

    def __init__(self, origin: Path | str | None = None, on_damage: OnDamage = _refuse) -> None:
        self._origin, self._on_damage = origin, on_damage
        self._unreadable_machines: list[bytes] = []
        self._machines: dict[Profile, dict[str, Raw | Entry]] = {}

    @classmethod
    def read(cls, path: Path, on_damage: OnDamage = _refuse) -> "Document":
        try:
            text = read_text(path, LARGEST_FILE)
        except UnicodeError as error:
            raise DamagedError(f"{path} is not a wisdom file: {error}") from None
        except unless_interrupted(OSError, ValueError) as error:
            raise WisdomError(f"cannot read {path}: {cause_of(error)}") from None
        return cls.parse(text, path, on_damage)

    @classmethod
    def parse(
        cls, text: str | bytes, origin: Path | str | None = None, on_damage: OnDamage = _refuse
    ) -> "Document":
        document = cls(origin, on_damage)
        try:
            for machine in document._decode(text):
                document._check_ranges(machine, text)
                if machine.profile not in document._machines:
                    document._machines[machine.profile] = {**machine.problems}
                    continue
                for key, body in machine.problems.items():
                    document.add(machine.profile, key, document._decoded(key, body))
        except unless_interrupted(*_UNREADABLE) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            cause = cause if text.strip() else "it is empty"
            raise DamagedError(f"{origin} is not a wisdom file: {cause}") from None
        return document

    def _decode(self, text: str | bytes) -> list[Machine[Raw]]:
        try:
            contents = msgspec.json.decode(text, type=WisdomFile[Raw])
        except msgspec.ValidationError:
            # Another format may be laid out in any way.
            self._require_format(msgspec.json.decode(text, type=_Header).format)
            machines = msgspec.json.decode(text, type=_Outline).machines
            return [machine for machine in map(self._machine, machines) if machine]
        except msgspec.DecodeError as error:
            if (strict := _as_strict_json(text)) is None:
                raise
            self._on_damage(DamagedError(f"{self._origin} has a damaged value: {error}"))
            return self._decode(strict)
        self._require_format(contents.format)
        return contents.machines

    def _machine(self, text: Raw) -> Machine[Raw] | None:
        try:
            return msgspec.json.decode(text, type=Machine[Raw])
        except msgspec.ValidationError as error:
            self._on_damage(DamagedError(f"{self._origin} has a damaged machine: {error}"))
            self._unreadable_machines.append(bytes(text))
            return None

    def _check_ranges(self, machine: Machine[Raw], text: str | bytes) -> None:
        for key in [key for key in machine.problems if " for " in key]:
            try:
                Family.from_key(key)
            except ValueError as error:
                data = text.encode() if isinstance(text, str) else text
                line = data.count(b"\n", 0, max(data.find(_encode(key)), 0)) + 1
                where = f"{self._origin}, line {line}"
                self._on_damage(DamagedError(f"{where} has a damaged range, {key}: {error}"))

    def _require_format(self, number: int) -> None:
        if number > FORMAT:
            raise WisdomError(
                f"{self._origin} has the newer wisdom format {number}; "
                f"this linwise reads up to {FORMAT}, so upgrade it"
            )
        if number < FORMAT:
            raise ValueError(f"there is no format {number}")

    def _decoded(self, key: str, body: Raw | Entry) -> Entry:
        if not isinstance(body, Raw):
            return body
        try:
            return _entry_decoder.decode(body)
        except unless_interrupted(*_UNREADABLE) as error:
            self._on_damage(DamagedError(f"{self._origin} has a damaged entry for {key}: {error}"))
        records = _sound(body, dict[str, Raw]) or {}
        return {name: record for name in records if (record := _sound(records[name], Record))}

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

    def copy(self) -> "Document":
        document = Document(self._origin, self._on_damage)
        document._machines = {profile: {**entries} for profile, entries in self._machines.items()}
        return document

    def add_all(self, other: "Document") -> None:
        for profile, key, entry in other.entries():
            self.add(profile, key, entry)

    def remove(self, keys: Iterable[str] | None) -> None:
        """The named problems of every machine, or everything."""
        if keys is None:
            self._machines, self._unreadable_machines = {}, []
        for key in keys or ():
            for problems in self._machines.values():
                problems.pop(key, None)

    def __len__(self) -> int:
        return sum(map(len, self._machines.values()))

    def to_bytes(self) -> bytes:
        """Sorted, with one candidate a line, so that it diffs well."""
        machines = [
            b'\n{"profile": %s,\n "problems": %s}'
            % (_encode(profile), _object(self._machines[profile], b"\n  "))
            for profile in self.profiles
        ]
        machines += [b"\n" + text for text in self._unreadable_machines]
        return b'{"format": %d, "machines": [%s\n]}\n' % (FORMAT, b",".join(machines))


def _as_strict_json(text: str | bytes) -> bytes | None:
    """Python's `json` writes NaN and lone surrogates, which then spoil only their own record."""
    try:
        strict = json.dumps(json.loads(text, parse_constant=str), ensure_ascii=False)
    except unless_interrupted(ValueError):
        return None
    return None if text == (data := strict.encode(errors="replace")) else data


def _sound(text: Raw, kind: type[_Body]) -> _Body | None:
    try:
        return msgspec.json.decode(text, type=kind)
    except unless_interrupted(*_UNREADABLE):
        return None


def _object(members: Mapping[str, Any], newline: bytes) -> bytes:
    def text(value: Any) -> bytes:
        return _object(value, newline + b"  ") if isinstance(value, dict) else _encode(value)

    lines = [
        b"%s%s: %s" % (newline, _encode(name), text(members[name])) for name in sorted(members)
    ]
    return b"{%s%s}" % (b",".join(lines), newline)
