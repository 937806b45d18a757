"""`-` in place of a file: standard input or output. A file of that name is `./-`."""

from pathlib import Path
from typing import BinaryIO

from linwise.core.errors import UsageError, cause_of
from linwise.core.textfile import text_in

STANDARD = "-"
INPUT = "standard input"


def standard_input() -> BinaryIO:
    return open(0, "rb", closefd=False)


def is_output(file: str) -> bool:
    """Then nothing else may be printed."""
    return file in (STANDARD, "/dev/stdout")


def read_input(limit: int, errors: str = "strict") -> str:
    try:
        return text_in(standard_input(), limit, errors)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {INPUT}: {cause_of(error)}") from None


def store(file: str | None) -> str | None:
    if file == STANDARD:
        raise UsageError(
            "the store must be a file; `import -` and `export -` read and write streams"
        )
    return file


def write(file: str, data: bytes) -> None:
    from linwise.wisdom.files import write_out  # It loads NumPy, which `linwise run` must not yet.

    if not is_output(file):
        return write_out(Path(file), data)
    with open(1, "wb", closefd=False) as stream:
        stream.write(data)
    return None
