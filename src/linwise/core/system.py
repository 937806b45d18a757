"""What differs between operating systems: the hardware, its limits, forks and exits."""

import atexit
import contextlib
import functools
import math
import os
import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from linwise.core import isolation
from linwise.core.interruptions import unless_interrupted

_ROOT = Path("/")
_VECTOR_FLAGS = ("sse2", "avx", "avx2", "fma", "avx512f", "amx_tile", "asimd", "sve", "sve2")
_OPENMP_BINDING = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"
_IS_MACOS = sys.platform == "darwin"
_MACOS_FLAGS = {
    "sse2": "sse2",
    "avx": "avx1_0",
    "avx2": "avx2_0",
    "fma": "fma",
    "avx512f": "avx512f",
    "asimd": "neon",
    "sme": "arm.FEAT_SME",
}

# Modules that a parent had imported when it forked. Their threads did not come along.
inherited_modules: set[str] = set()


def after_fork(handler: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=handler)


after_fork(lambda: inherited_modules.update(sys.modules))


def _read(path: Path) -> str:
    try:
        # Most control groups lack most files, and an exception would take longer.
        return path.read_text(errors="replace").strip() if os.access(path, os.R_OK) else ""
    except unless_interrupted(OSError):
        return ""


@functools.cache
def _first_processor() -> dict[str, str]:
    lines = _read(_ROOT / "proc/cpuinfo").partition("\n\n")[0].splitlines()
    return {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}


def _sysctl(name: str) -> bytes:
    """One of macOS's facts about the machine, or nothing if this one lacks it."""
    import ctypes

    value, size = ctypes.create_string_buffer(256), ctypes.c_size_t(256)
    arguments = name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0)
    return b"" if ctypes.CDLL(None).sysctlbyname(*arguments) else value.raw[: size.value]


def _sysctl_number(name: str) -> int:
    return int.from_bytes(_sysctl(name), sys.byteorder)


def cpu_model() -> str:
    """The name and the model numbers, since virtual machines give generations the same name."""
    if _IS_MACOS:
        return _sysctl("machdep.cpu.brand_string").rstrip(b"\0").decode() or platform.machine()
    facts = _first_processor()
    numbers = [facts.get(key) for key in ("cpu family", "model", "CPU implementer", "CPU part")]
    name = facts.get("model name") or platform.machine()
    return f"{name} ({'/'.join(filter(None, numbers))})" if any(numbers) else name


def instruction_sets() -> tuple[str, ...]:
    if _IS_MACOS:
        return tuple(x for x, key in _MACOS_FLAGS.items() if _sysctl_number(f"hw.optional.{key}"))
    facts = _first_processor()
    present = facts.get("flags", facts.get("Features", "")).split()
    return tuple(flag for flag in _VECTOR_FLAGS if flag in present)


@functools.cache
def cache_sizes() -> tuple[int, ...]:
    """The data caches in bytes, L1 first."""
    if _IS_MACOS:
        # Without the level, Apple silicon gives those of its slowest cores.
        level = "hw.perflevel0" if _sysctl_number("hw.nperflevels") else "hw"
        sizes = (_sysctl_number(f"{level}.{x}cachesize") for x in ("l1d", "l2", "l3"))
        return tuple(filter(None, sizes))
    levels = sorted((_ROOT / "sys/devices/system/cpu/cpu0/cache").glob("index*"))
    texts = [_read(each / "size") for each in levels if _read(each / "type") != "Instruction"]
    return tuple(int(text.removesuffix("K")) * 1024 for text in texts if text)


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's group and its ancestors, any of which can set a limit."""
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path = PurePosixPath(group.lstrip("/"))
            mount = _ROOT / "sys/fs/cgroup" / (controller if controllers else "")
            yield from (mount / ancestor for ancestor in (path, *path.parents))


@functools.cache
def cores_before_binding() -> frozenset[int]:
    """Asked to bind its threads, OpenMP pins whichever one loads it. The others still show what the
    process was given.
    """
    cores: set[int] = set()
    if sys.platform == "linux" and any(map(os.environ.get, _OPENMP_BINDING)):
        for thread in (_ROOT / "proc/self/task").glob("*"):
            with contextlib.suppress(ProcessLookupError):
                cores |= os.sched_getaffinity(int(thread.name))
    return frozenset(cores)


def usable_cores() -> int:
    """The cores that affinity allows, capped by the container's quota."""
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0) | cores_before_binding())
    for group in _control_groups("cpu"):
        quota, _, period = _read(group / "cpu.max").partition(" ")
        if not quota:
            quota, period = _read(group / "cpu.cfs_quota_us"), _read(group / "cpu.cfs_period_us")
        if quota.isdigit():
            cores = min(cores, max(1, math.floor(int(quota) / int(period))))
    return cores


@functools.cache
def memory_bytes() -> int:
    """Physical memory, capped by the container's limit."""
    limits = [
        _read(group / name)
        for group in _control_groups("memory")
        for name in ("memory.max", "memory.limit_in_bytes")
    ]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def is_short_of_mappings() -> bool:
    """Whether this process holds over three quarters of the memory mappings that it may."""
    limit = _read(_ROOT / "proc/sys/vm/max_map_count")
    return limit.isdigit() and _read(_ROOT / "proc/self/maps").count("\n") > 0.75 * int(limit)


def kill_process_group(leader: int) -> None:
    """Ends a process started in its own session, and any compiler it is running."""
    import signal

    # macOS refuses a group whose members have all ended but have not been waited for.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def at_exit(handler: Callable[[], object]) -> None:
    """Also in the children of `multiprocessing`, which leave without running `atexit`."""
    atexit.register(handler := isolation.carried_over(handler))
    if utilities := sys.modules.get("multiprocessing.util"):
        utilities.Finalize(None, handler, exitpriority=0)
