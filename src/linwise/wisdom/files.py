"""Changes a file so that readers and other writers never see it half done."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_LOCK_TIMEOUT = 30


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    from filelock import FileLock

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock", timeout=_LOCK_TIMEOUT):
        yield


def replace_contents(path: Path, data: bytes, tag: object = "new") -> None:
    """Writers that hold no lock need distinct tags. Under the lock one name is reused, so a killed
    writer leaves nothing that piles up.
    """
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{tag}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
