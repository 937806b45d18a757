"""What is known of a run as a whole."""

from typing import NamedTuple

from linwise.planning.explanation import duration

_BUSY_SHARE = 0.05  # Of the elapsed time, for a thread to count.
_STALLED_SHARE = 0.2  # Of the same, spent waiting for a core, over all threads.


class Run(NamedTuple):
    seconds: float  # Without the imports.
    importing: float
    elapsed: float
    threads: list[tuple[float, float]]  # Each one's seconds on a core, and waiting for one.
    cores: int
    blas_spins: bool
    frameworks: list[str]
    was_interrupted: bool

    def about_stalls(self) -> list[str]:
        """With no more busy threads than cores, only other processes can have kept them waiting."""
        busy = [times for times in self.threads if times[0] > _BUSY_SHARE * self.elapsed]
        waiting = sum(waited for _, waited in busy)
        if len(busy) <= self.cores or waiting < _STALLED_SHARE * self.elapsed:
            return []
        cure = (
            "OpenBLAS's idle threads spin, and `linwise run` stops that."
            if self.blas_spins
            else "A lower OMP_NUM_THREADS, or fewer workers, may help."
        )
        cores = f"{self.cores} core{'s' * (self.cores > 1)}"
        return [
            f"Threads are stalling each other: {len(busy)} were busy on {cores}, and waited "
            f"{duration(waiting)} for one. {cure}"
        ]
