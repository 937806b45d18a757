"""The contract of a backend, built in or plugged in."""

import functools
import re
import sys
from collections.abc import Callable, Container, Iterable, Mapping
from typing import ClassVar, NamedTuple, TypeAlias

from linwise.core import floors, system
from linwise.core.effort import Effort
from linwise.core.errors import Declined, UsageError
from linwise.tasks.base import Runner, Task

_THREADS = re.compile(r"threads=(\d{1,9})")


class Search(NamedTuple):
    """How many variants to offer, and the most threads they may ask of linwise's pool."""

    effort: Effort
    threads: int


class NativeKernel(NamedTuple):
    """One of our kernels, as a framework's graph or a C plan can hold it."""

    name: str
    instruction_set: str
    tuning: tuple[tuple[str, int], ...]


class Candidate(NamedTuple):
    """One way to compute a task."""

    name: str  # The backend's name, then a dot and whatever sets it apart, parameters included.
    # Imports and compiles. None, here or from the call, means the op's reference.
    build: Callable[[], Runner | None] | None
    is_primitive: bool = False  # It builds `task.primitive`, for the task to wrap in its checks.
    pool: str | None = None  # Whose threads it may wake.
    threads: int = 1  # How many it takes from linwise's pool.
    prior: int = 5  # With no timings to go on, the lowest is chosen.
    takes_any_size: bool = False  # Its runner also serves the smaller problems of a size class.
    build_seconds: float = 0  # If it compiles, an ordinary call must be able to afford that.
    kernel: NativeKernel | None = None

    @property
    def algorithm(self) -> str:
        """Candidates that differ only in how many of our threads they take give the same bits."""
        return with_threads(self.name, 1) if self.pool == "linwise" else self.name

    @property
    def has_foreign_pool(self) -> bool:
        """Whether it may leave threads spinning that are neither ours nor NumPy's."""
        return self.pool in ("scipy", "torch")


def threads_in(name: str) -> int:
    return int(found[1]) if (found := _THREADS.search(name)) else 1


def with_threads(name: str, threads: int) -> str:
    return _THREADS.sub(f"threads={threads}", name)


Offering: TypeAlias = Callable[[Task, Search], Iterable[Candidate]]


class Backend:
    """Offers candidates for tasks. It knows nothing of wisdom, timing or other backends.

    Set `name`, and either fill in `table` or write `candidates`. Creating the backend and listing
    candidates must be quick and import nothing heavy; that belongs in `Candidate.build`. Raise
    `Declined`, with a reason, from any method or entry to stand aside.

    The simplest candidate builds a primitive: a function of NumPy stacks of matrices that checks
    nothing, writes to no input and returns fresh arrays, or None if it noticed a failure.

        matmul(a, b)                     solve_triangular(a, b, lower)
        cholesky(a) -> L, from the lower triangle, with zeros above
        lu(a) -> (factors, pivots), as scipy.linalg.lu_factor
        solve(a, b)    inv(a)    det(a)    slogdet(a)    eigh(a)    eigvalsh(a)
        qr(a, full) -> (q, r), with LAPACK's signs
        svd(a, full) -> (u, values, vh), which also serves lstsq and pinv    svdvals(a)
        eig(a) -> (values, vectors), balanced    eigvals(a)    schur(a) -> (t, z)    expm(a)
    """

    name: ClassVar[str]
    table: ClassVar[Mapping[str, Offering]] = {}  # By `task.name`. It takes no other task.
    # The lowest effort that includes it unasked. Above MEASURE it counts as heavy: it is timed in a
    # worker process and must win clearly to be loaded.
    effort: ClassVar[Effort] = Effort.PATIENT
    module: ClassVar[str] = ""  # What it imports. Backends that share it share a worker.
    distributions: ClassVar[tuple[str, ...]] = ()  # The first one installed gives the version.
    how_to_get: ClassVar[str] = ""
    survives_fork: ClassVar[bool] = True
    timeout: ClassVar[float] = 120  # Seconds to build a candidate, on top of the time to run it.

    def candidates(self, task: Task, search: Search) -> Iterable[Candidate]:
        """The likeliest winner first. A higher effort offers all that a lower one does."""
        if task.name not in self.table:
            raise Declined(f"it has no {task.name}")
        return self.table[task.name](task, search)

    def version(self) -> str:
        """Changes when stored timings no longer hold."""
        for distribution in self.distributions:
            if version := _installed_version(distribution):
                if reason := floors.why_too_old(self.module, version):
                    raise Declined(reason)
                return version
        if self.distributions:
            raise Declined(f"{self.distributions[0]} is not installed; {self.how_to_get}")
        return "0"

    def blas_identity(self) -> str | None:
        """The BLAS that it runs on, if that can be swapped without a change of `version`."""
        return None

    def require(self) -> None:
        try:
            self.version()
        except Declined as reason:
            raise UsageError(str(reason)) from None

    @property
    def is_heavy(self) -> bool:
        return self.effort > Effort.MEASURE

    def is_loaded(self) -> bool:
        return self.module in sys.modules

    def would_hang(self) -> bool:
        """Whether a fork has left its threads behind."""
        return not self.survives_fork and self.module in system.inherited_modules


class TensorBackend(Backend):
    """One that `linwise.arrays` lists as running a kind's own op."""

    def on_own_tensors(self, task: Task, search: Search) -> Iterable[Candidate]:
        """For arrays that are views of them."""
        raise NotImplementedError


class CompilingBackend(Backend):
    """One that links a library for each problem with the machine's C++ compiler."""

    def version(self) -> str:
        from linwise.core.toolchain import compiler

        version = super().version()
        compiler()
        return version

    def is_loaded(self) -> bool:
        """Every problem has a library of its own to load."""
        return False


def declining(reason: str) -> Offering:
    def decline(task: Task, search: Search) -> Iterable[Candidate]:
        raise Declined(reason)

    return decline


@functools.cache
def _installed_version(distribution: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def require_primitive(task: Task, available: Container[str] | None = None) -> str:
    """The task's primitive. A backend that lacks some of them lists those that it has."""
    if task.beyond_formula:
        raise Declined(f"it has no {task.beyond_formula}")
    if task.primitive is None:
        raise Declined("it could not notice every failure that this call must report")
    if available is not None and task.primitive not in available:
        raise Declined(f"it has no {task.primitive}")
    return task.primitive


def has_32_bit_offsets(task: Task) -> bool:
    return task.nbytes < 2**31 or all(x.size < 2**31 for x in (*task.inputs, *task.results))


def require_32_bit_offsets(task: Task) -> None:
    if not has_32_bit_offsets(task):
        raise Declined("it indexes with 32 bits, and an operand has 2**31 elements or more")


def require_room_for_evd(task: Task) -> None:
    from linwise.tasks.eigh import LARGEST_FOR_EVD

    if task.kernel.endswith("eigh") and task.inputs[0].rows > LARGEST_FOR_EVD:
        raise Declined(f"its eigensolver's workspace overflows above {LARGEST_FOR_EVD:,} rows")
