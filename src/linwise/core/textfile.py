"""Reads the text files that people edit."""

import json
from pathlib import Path


def read_text(path: Path, limit: int, errors: str = "strict") -> str:
    """Honours a byte-order mark. Raises `OSError`, or `ValueError` past `limit` bytes."""
    too_large = ValueError(f"it is larger than the limit of {limit // 2**20} MiB")
    if path.stat().st_size > limit:
        raise too_large
    with path.open("rb") as file:
        # A pipe or a device reports no size.
        data = file.read() if path.is_file() else file.read(limit + 1)
    if len(data) > limit:
        raise too_large
    return data.decode(json.detect_encoding(data), errors)
