"""The BLAS and LAPACK under NumPy and SciPy: their routines, their threads and which they are.

A symbol looked up in an extension module is found in the libraries that it was linked against, so
each package's own library is reached wherever that is installed.
"""

import contextlib
import ctypes
import functools
import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import PathFinder
from itertools import product

from linwise.core import native, system

_THREAD_COUNTERS = (
    "openblas_get_num_threads",
    "MKL_Get_Max_Threads",
    "flexiblas_get_num_threads",
    "bli_thread_get_num_threads",
)
_OPENBLAS_IS_SERIAL, _OPENBLAS_USES_OPENMP = 0, 2

_loaded: set[str] = set()
_identities: dict[int | None, str] = {}  # By the address of the library's thread counter.


def is_loaded(package: str) -> bool:
    return package in _loaded or f"{package}.linalg" in sys.modules


@functools.cache
def _linked_by(package: str) -> ctypes.CDLL | None:
    _loaded.add(package)
    # Importing scipy.linalg would take ten times as long as loading one of its modules.
    folder = f"{importlib.import_module(package).__path__[0]}/linalg"
    spec = PathFinder.find_spec({"numpy": "_umath_linalg", "scipy": "_flapack"}[package], [folder])
    return ctypes.CDLL(spec.origin) if spec else None


def _address(library: ctypes.CDLL | None, spellings: Iterable[str]) -> int | None:
    found = next((getattr(library, name) for name in spellings if hasattr(library, name)), None)
    return None if found is None else ctypes.cast(found, ctypes.c_void_p).value


def _utility(library: ctypes.CDLL | None, *names: str) -> int | None:
    """Wheels rename OpenBLAS's symbols, so that two copies can share a process."""
    return _address(library, map("".join, product(("scipy_", ""), names, ("64_", "_64", ""))))


def _function(address: int) -> Callable[[], int]:
    return ctypes.PYFUNCTYPE(ctypes.c_int)(address)


def is_openblas(package: str) -> bool:
    return _utility(_linked_by(package), "openblas_get_num_threads") is not None


@functools.cache
def numpy_takes_wide_integers() -> bool:
    return bool(importlib.import_module("numpy.linalg._umath_linalg")._ilp64)


def numpy_routine(name: str) -> int | None:
    """The address of a Fortran routine, like dgetrf."""
    # These include Accelerate's.
    wide, narrow = ("_64_", "64_", "$NEWLAPACK$ILP64"), ("$NEWLAPACK", "_")
    suffixes = wide if numpy_takes_wide_integers() else narrow
    return _address(_linked_by("numpy"), map("".join, product(("scipy_", ""), [name], suffixes)))


def bundled_scipy_routine(name: str) -> int | None:
    """Only from the library in SciPy's wheels, whose names say that its integers have 32 bits."""
    return _address(_linked_by("scipy"), [f"scipy_{name}_"])


@functools.cache
def thread_counter() -> Callable[[], int]:
    """Gives the threads that NumPy's BLAS may use just now, or 0 if it does not say."""
    library = _linked_by("numpy")
    address = _utility(library, *_THREAD_COUNTERS)
    if parallel := _utility(library, "openblas_get_parallel"):
        by_build = {
            _OPENBLAS_IS_SERIAL: None,
            _OPENBLAS_USES_OPENMP: _utility(library, "omp_get_max_threads"),
        }
        address = by_build.get(_function(parallel)(), address)
    if address and not native.load_failure:
        native.extension.count_blas_threads_with(address)
    return _function(address) if address else int


def largest_pool() -> int:
    """Among all the BLAS libraries that are loaded."""
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController().select(user_api="blas").info()
    return int(max((pool["num_threads"] for pool in pools), default=1))


@contextlib.contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    """As if the process had been started with that limit. None changes nothing."""
    from threadpoolctl import threadpool_limits

    _linked_by("scipy")  # Only a library that is loaded can be limited.
    with threadpool_limits(threads and min(threads, system.usable_cores())):
        yield


@functools.cache
def identity(package: str) -> str:
    """The library's name, version and kernels, as in "openblas 0.3.30 Haswell"."""
    from threadpoolctl import ThreadpoolController

    # Looking through the loaded libraries is slow, so one look serves both packages if it can.
    if (own := _utility(_linked_by(package), *_THREAD_COUNTERS)) not in _identities:
        for pool in ThreadpoolController().select(user_api="blas").lib_controllers:
            facts = map(pool.info().get, ("internal_api", "version", "architecture"))
            _identities[_utility(pool.dynlib, *_THREAD_COUNTERS)] = " ".join(filter(None, facts))
    return _identities.get(own, "unknown")
