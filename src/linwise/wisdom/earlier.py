"""Reads what earlier releases stored. It changes nothing in a file, which may be read-only."""

import re

from linwise.core.errors import sounds_transient
from linwise.wisdom.records import Entry

_JAX_OPERAND = re.compile(r"\w+\[[^\]]*\]\.jax")


def former_keys(key: str, plain_name: str | None = None) -> list[str]:
    """Where else a problem's wisdom may be. `plain_name` is that of a user's function.

    An op's JAX arrays were once filed as NumPy's, and a function's by their type. A script's
    function was filed as `__main__.f`.
    """
    if plain_name is None:
        return [key.replace(".jax", "")] if ".jax" in key else []
    plain = plain_name + key[key.index("(") :]
    return [plain, *(_JAX_OPERAND.sub("'ArrayImpl'", x) for x in (key, plain) if ".jax" in x)]


def migrated(entry: Entry) -> Entry:
    """Without the transient failures that were once stored as rejections."""
    return {
        name: r for name, r in entry.items() if not (r.rejected and sounds_transient(r.rejected))
    }
