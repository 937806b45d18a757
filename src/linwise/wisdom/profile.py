"""A kind of machine: what changes speed, and nothing that identifies a host or a user."""

from msgspec import Struct
from msgspec.structs import asdict

from linwise.core import system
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
        from threadpoolctl import ThreadpoolController

        cores = system.usable_cores()
        pools = ThreadpoolController().select(user_api="blas").info()
        return cls(
            system.cpu_model(),
            system.instruction_sets(),
            system.cache_sizes(),
            cores,
            min(thread_limit or cores, cores),
            min(max((pool["num_threads"] for pool in pools), default=1), cores),
        )

    def differences(self, here: "Profile") -> list[str]:
        ours = asdict(here)
        return [
            printable(f"{field} is {value} there and {ours[field]} here")
            for field, value in asdict(self).items()
            if value != ours[field]
        ]
