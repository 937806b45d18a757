"""A run's own time, without its libraries' imports or the cost of watching it.

A profile imports this before the program starts, so it imports only what Python has loaded.
"""

import _thread
import builtins
import os
import sys
from time import perf_counter, thread_time

from linwise.interpose.callers import package_of, unseen

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FRAMEWORKS = "tensorflow", "torch", "jax", "numba"


class _Spent(_thread._local):
    """By this thread so far, in seconds."""

    importing = 0.0
    in_calls = 0.0  # Of those that have ended.
    watching = 0.0


spent = _Spent()


def now() -> float:
    """A clock that stands still for whatever has been accounted for."""
    return perf_counter() - spent.importing - spent.in_calls - spent.watching


class CallTimer:
    """Beside other threads, the time that a call waits for the GIL is not its own."""

    def __init__(self) -> None:
        self._computing, self._start = thread_time() if _thread._count() else None, now()

    def seconds(self) -> float:
        seconds = now() - self._start
        return seconds if self._computing is None else min(seconds, thread_time() - self._computing)


class RunClock:
    def __init__(self, leaves_out_imports: bool) -> None:
        self._import = usual_import = builtins.__import__

        @unseen
        def timed_import(*args: "Any", **kwargs: "Any") -> "Any":
            loaded, start = len(sys.modules), now()
            module = usual_import(*args, **kwargs)
            if (
                len(sys.modules) != loaded
                and package_of(getattr(module, "__dict__", {})) is not None
            ):
                spent.importing += now() - start
            return module

        self._timed_import = timed_import
        if leaves_out_imports:
            builtins.__import__ = timed_import
        self._threads, self._start = _thread_seconds(), self._readings()

    def _readings(self) -> tuple[float, float, float]:
        return now() + spent.in_calls, spent.importing, perf_counter()

    def stop(self) -> "dict[str, Any]":
        """The fields of a `Run`."""
        seconds, importing, elapsed = map(float.__sub__, self._readings(), self._start)
        if builtins.__import__ is self._timed_import:
            builtins.__import__ = self._import
        threads = [
            tuple(map(float.__sub__, times, self._threads.get(thread, (0.0, 0.0))))
            for thread, times in _thread_seconds().items()
        ]
        return {
            "seconds": seconds,
            "importing": importing,
            "elapsed": elapsed,
            "threads": threads,
            "cores": len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0,
            "blas_spins": "OPENBLAS_THREAD_TIMEOUT" not in os.environ,
            "frameworks": [name for name in _FRAMEWORKS if name in sys.modules],
            "was_interrupted": getattr(sys, "last_type", None) is KeyboardInterrupt,
        }


def _thread_seconds() -> dict[str, tuple[float, float]]:
    """Each thread's time on a core, and ready but waiting for one. Only Linux tells."""
    found = {}
    for thread in os.listdir("/proc/self/task") if os.path.isdir("/proc/self/task") else ():
        try:
            with open(f"/proc/self/task/{thread}/schedstat", "rb") as file:
                running, waiting, *_ = file.read().split()
        except OSError:
            continue
        found[thread] = int(running) / 1e9, int(waiting) / 1e9
    return found
