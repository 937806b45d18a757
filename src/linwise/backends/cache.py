"""Files that backends have compiled, kept for later processes."""

import contextlib
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from linwise.core import system

_BUILD_SECONDS = 90


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def folder_for(backend: str, *identity: object) -> Path:
    """Machines may share a home folder, and code is built for this processor."""
    machine = system.cpu_model(), system.instruction_sets()
    return platformdirs.user_cache_path("linwise") / backend / digest(machine, *identity)


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:20]


def cached(folder: Path, stem: str, suffix: str, make: Callable[[Path], None]) -> Path:
    """A file's name ends in its checksum, because loading a truncated library is fatal."""

    def intact() -> Path | None:
        paths = folder.glob(f"{stem}-*{suffix}")
        return next((path for path in paths if path.stem.endswith(_checksum(path))), None)

    if path := intact():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        with contextlib.suppress(Timeout):
            # Processes that start together share one build, but none waits longer than its own.
            held.enter_context(FileLock(folder / f"{stem}.lock", timeout=_BUILD_SECONDS))
        if path := intact():
            return path
        scratch = held.enter_context(tempfile.TemporaryDirectory(dir=folder))
        make(made := Path(scratch, f"made{suffix}"))
        return made.replace(folder / f"{stem}-{_checksum(made)}{suffix}")
