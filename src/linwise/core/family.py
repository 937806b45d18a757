"""Problems that differ in one size: the lengths of a stack, or a range of matrix sizes."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

SIZE = re.compile(r"(?<=[\[,])\d{1,19}(?=[,\]])")
_NAME = re.compile(r"(?<=[\[,])[kn](?=[,\]])")
_SQUARE = re.compile(r"[\[,]k,([\d,]*,)?k[,\]]")
_FAMILY = re.compile(r"(.*\)) for [kn] in range\((\d{1,19}), (\d{1,19})(?:, ([1-9]\d{0,18}))?\)")


class Template(NamedTuple):
    """A problem's notation with a name for one size: `n` if it is a square's side, else `k`."""

    text: str

    @classmethod
    def between(cls, key: str, other: str) -> "Template":
        """It names the sizes in which two problems differ."""
        theirs = iter(SIZE.findall(other))
        text = SIZE.sub(lambda size: size[0] if size[0] == next(theirs, None) else "k", key)
        return cls(_NAME.sub("n", text) if _SQUARE.search(text) else text)

    @property
    def name(self) -> str:
        return found[0] if (found := _NAME.search(self.text)) else ""

    def key(self, size: int) -> str:
        return _NAME.sub(str(size), self.text)

    def size_in(self, key: str) -> int | None:
        return int(found[1]) if (found := _pattern(self.text).fullmatch(key)) else None


@functools.lru_cache(256)
def _pattern(template: str) -> re.Pattern[str]:
    first, *others = map(re.escape, _NAME.split(template))
    return re.compile(first + r"(\d{1,19})" + r"(?:\1)".join(others))


class Family(NamedTuple):
    """A template over a range of sizes. `str` gives its notation, which is its wisdom key."""

    template: Template
    sizes: range

    @staticmethod
    def is_key(key: str) -> bool:
        """Of a range, sound or not. A function's string argument may hold the same words."""
        _, found, loop = key.rpartition(" for ")
        return bool(found) and "'" not in loop and '"' not in loop

    @classmethod
    def from_key(cls, key: str) -> "Family | None":
        """None for the key of a problem. Raises `ValueError` if the range is damaged."""
        if not cls.is_key(key):
            return None
        if not (found := _FAMILY.fullmatch(key)) or not _NAME.search(found[1]):
            raise ValueError("a range goes like `inv(f64[k,3,3]) for k in range(1, 101)`")
        sizes = range(*(int(bound) for bound in found.groups()[1:] if bound))
        if fault := fault_in(sizes):
            raise ValueError(fault)
        return cls(Template(found[1]), sizes)

    def __str__(self) -> str:
        return f"{self.template.text} {self.loop}"

    @property
    def loop(self) -> str:
        whole = range(self.sizes[0], self.sizes[-1] + 1, self.sizes.step)
        return f"for {self.template.name} in {whole}"

    def overlaps(self, key: str) -> bool:
        """Whether that is the key of a range with some of the same sizes."""
        if not (found := _FAMILY.fullmatch(key)) or found[1] != self.template.text:
            return False
        return int(found[2]) <= self.sizes[-1] and self.sizes[0] < int(found[3])

    def spans(self, size: int) -> bool:
        return self.sizes[0] <= size <= self.sizes[-1]


def fault_in(sizes: range) -> str | None:
    if sizes:
        return None
    if sizes.start == sizes.stop:
        return f"{sizes} is empty: a range stops before its second number"
    return f"{sizes} is reversed, and so empty; write {range(sizes.stop, sizes.start, sizes.step)}"


def nearest(size: int, known: Sequence[int]) -> list[int]:
    """The known sizes, by their ratio to this one. The smaller of two as near comes first."""
    return sorted(known, key=lambda other: (max(other / size, size / other), other))
