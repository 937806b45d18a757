"""Changes a file so that readers and other writers never see it half done."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from linwise.core import interlock, isolation
from linwise.core.interruptions import unless_interrupted

# Seconds to wait for a lock while its file does not change.
NO_WAIT, BRIEF_WAIT, LONG_WAIT = 0, 2, 30

# For each file whose lock seemed abandoned, its state then. One wait is enough to know.
_stuck: dict[Path, object] = {}


class BusyError(OSError):
    """Another process holds the lock."""


def stamp_of(path: Path) -> tuple[int, int, int] | None:
    """Changes when the file does."""
    # Missing files are met at each new problem, and an exception would take three times as long.
    if not os.access(path, os.F_OK, effective_ids=True):
        return None
    try:
        status = path.stat()
    except unless_interrupted(OSError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _replaceable(path: Path) -> Path:
    """Where links lead. A rename heeds only the folder, so the file's own nature is checked."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return path.resolve()
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    # The superuser passes `access` whatever the mode says.
    if not (mode & 0o222 and os.access(path, os.W_OK, effective_ids=True)):
        raise PermissionError(errno.EACCES, "it is read-only")
    return path.resolve()


def _is_for_the_program(log_record: object) -> bool:
    return not isolation.is_isolated()


@contextlib.contextmanager
def locked(path: Path, patience: float = LONG_WAIT) -> Iterator[None]:
    """Raises `BusyError`, but waits on as long as other writers are seen to take their turns."""
    import logging

    from filelock import FileLock, Timeout

    logging.getLogger("filelock").addFilter(_is_for_the_program)
    path = _replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock, deadline = FileLock(f"{path}.lock"), time.monotonic() + LONG_WAIT
    if patience < LONG_WAIT and _stuck.get(path, ()) == stamp_of(path):
        patience = NO_WAIT
    with interlock.allowing_forks(), contextlib.ExitStack() as held:
        while not lock.is_locked:
            stamp = stamp_of(path)
            try:
                held.enter_context(lock.acquire(patience))
            except Timeout:
                if patience and stamp == stamp_of(path):
                    _stuck[path] = stamp
                elif patience and time.monotonic() < deadline:
                    continue
                raise BusyError(errno.EBUSY, f"another process holds {path}.lock") from None
        _stuck.pop(path, None)
        yield


def replace_contents(path: Path, data: bytes, tag: object = "new") -> None:
    """Writers that hold no lock need distinct tags. Under the lock one name is reused, so a killed
    writer leaves nothing that piles up.
    """
    path = _replaceable(path)
    draft = path.with_name(f".{path.name}.{tag}")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            status = path.stat()
            # Or a save by the superuser would lock the owner out.
            with contextlib.suppress(PermissionError):
                os.chown(draft, status.st_uid, status.st_gid)
            draft.chmod(stat.S_IMODE(status.st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_out(path: Path, data: bytes) -> None:
    """Replaces a file, and writes into a pipe or a terminal as any program would."""
    if not (path.is_fifo() or path.is_char_device()):
        return replace_contents(path, data, tag=os.urandom(8).hex())
    # Opened so that a pipe with no reader is an error rather than a wait.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb") as stream:
        os.set_blocking(stream.fileno(), True)
        stream.write(data)
    return None
