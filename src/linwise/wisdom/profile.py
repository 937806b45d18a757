"""A kind of machine: what changes speed, and nothing that identifies a host or a user."""

import os

from msgspec import Struct
from msgspec.structs import asdict, replace

from linwise.core import blas, system
from linwise.core.errors import printable


class Profile(Struct, frozen=True, order=True):
    cpu: str
    instruction_sets: tuple[str, ...]
    cache_bytes: tuple[int, ...]
    cores: int
    threads: int  # linwise's own pool.
    blas_threads: int

    @classmethod
    def here(cls, thread_limit: int | None) -> "Profile":
        """Unless it is given a limit, linwise's pool follows those set for OpenMP and the BLAS."""
        cores, blas_limit = system.usable_cores(), blas.thread_counter()()
        return cls(
            system.cpu_model(),
            system.instruction_sets(),
            system.cache_sizes(),
            cores,
            min(thread_limit or min(blas_limit or cores, _openmp_limit() or cores), cores),
            min(blas_limit or blas.largest_pool(), cores),
        )

    def with_threads(self, threads: int, blas_threads: int) -> "Profile":
        return replace(self, threads=threads, blas_threads=blas_threads)

    def has_more_cores_than(self, other: "Profile") -> bool:
        """And is otherwise the same machine."""
        limits = {name: getattr(other, name) for name in ("cores", "threads", "blas_threads")}
        return self.cores > other.cores and replace(self, **limits) == other

    def differences(self, here: "Profile") -> list[str]:
        ours = asdict(here)
        return [
            printable(f"{field} is {value} there and {ours[field]} here")
            for field, value in asdict(self).items()
            if value != ours[field]
        ]


def _openmp_limit() -> int | None:
    """The variable lists a count for each level of nesting."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None
