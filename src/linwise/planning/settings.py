"""A planner's settings: its arguments, or else the environment, or else the defaults."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from linwise.core import isolation
from linwise.core.effort import Effort
from linwise.core.errors import UsageError, unknown
from linwise.core.interruptions import unless_interrupted

# `linwise run` checks the settings, and must not wait for NumPy or platformdirs to do so.
if TYPE_CHECKING:
    from linwise.wisdom.store import Store

PathLike: TypeAlias = str | os.PathLike[str]

IN_MEMORY = ":memory:"
_FILE_NAME = "wisdom.json"
_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True)
_SWITCH |= dict.fromkeys(("0", "false", "no", "off"), False)


class Settings(NamedTuple):
    wisdom: Path | None
    effort: Effort
    backends: tuple[str, ...] | None
    wisdom_only: bool
    threads: int | None
    time_limit: float | None
    is_wisdom_named: bool = False
    is_effort_named: bool = False

    @classmethod
    def resolve(
        cls,
        wisdom: PathLike | None = None,
        effort: str | None = None,
        backends: Iterable[str] | None = None,
        wisdom_only: bool | None = None,
        threads: int | str | None = None,
        time_limit: float | None = None,
    ) -> "Settings":
        if time_limit is not None and not (isinstance(time_limit, int | float) and time_limit > 0):
            raise UsageError(f"the time limit must be a positive number, not {time_limit!r}")
        return cls(
            _store(wisdom or _variable("WISDOM")),
            Effort.named(effort or _variable("EFFORT") or "measure"),
            _backends(_variable("BACKENDS") if backends is None else backends),
            _switch(_variable("WISDOM_ONLY") or "0") if wisdom_only is None else bool(wisdom_only),
            _threads(_variable("THREADS") if threads is None else threads),
            time_limit,
            bool(wisdom or _variable("WISDOM")),
            bool(effort or _variable("EFFORT")),
        )

    @property
    def measures(self) -> bool:
        return self.effort > Effort.ESTIMATE and not self.wisdom_only

    @property
    def measures_at_once(self) -> bool:
        """Whatever that costs. Naming a heavy backend is consent to wait for it."""
        from linwise.backends import backend_named

        named = map(backend_named, self.backends or ())
        return self.effort > Effort.MEASURE or any(backend.is_heavy for backend in named)

    @property
    def only_reads_named_wisdom(self) -> bool:
        """And says nothing of a miss, so that a mistyped name would go unnoticed."""
        is_guessing = self.effort == Effort.ESTIMATE and not self.wisdom_only
        return is_guessing and self.is_wisdom_named

    def open_store(self) -> "Store":
        """Over the system's wisdom. A planner in memory reads no file at all."""
        import platformdirs

        from linwise.wisdom.store import Store

        if self.wisdom is None:
            return Store(None)
        folders = platformdirs.site_data_dir("linwise", multipath=True).split(os.pathsep)
        return Store(self.wisdom, [Path(folder, _FILE_NAME) for folder in reversed(folders)])


def _variable(name: str) -> str | None:
    return os.environ.get(f"LINWISE_{name}", "").strip() or None


def _store(wisdom: PathLike | None) -> Path | None:
    if wisdom == IN_MEMORY:
        return None
    import platformdirs

    try:
        path = Path(wisdom or platformdirs.user_data_path("linwise") / _FILE_NAME)
        return path.expanduser().absolute()
    except unless_interrupted(RuntimeError):
        message = "there is no home folder, so wisdom is not saved; name a file in LINWISE_WISDOM"
        isolation.warn(message)
        return Path(os.devnull)


def _backends(names: Iterable[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    from linwise.backends import backend_named

    listed = names.replace(",", " ").split() if isinstance(names, str) else list(names)
    if not listed:
        raise UsageError("the list of backends is empty")
    return tuple(dict.fromkeys(backend_named(str(name)).name for name in listed))


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCH:
        raise unknown("value of LINWISE_WISDOM_ONLY", text, _SWITCH)
    return _SWITCH[text.lower()]


def _threads(count: int | str | None) -> int | None:
    if count is not None and not (str(count).isdecimal() and int(count) > 0):
        raise UsageError(f"threads must be a whole number from 1 up, not {count!r}")
    return None if count is None else int(count)
