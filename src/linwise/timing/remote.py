"""Times heavy backends in a worker process, where a crash or a hang is only a rejection."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from typing import Any

from _linwise_hook import DISABLE
from linwise.backends import Backend
from linwise.core import blas, interlock, system
from linwise.core.errors import one_line
from linwise.core.interruptions import unless_interrupted
from linwise.timing.failures import Crash, OutOfTime, Rejected, TransientFailure
from linwise.timing.problem import TuningProblem
from linwise.timing.worker import LINGER

_SLOWEST_TOLERATED = 2000  # As a multiple of the rough estimate.
# These come from outside the worker: the kernel short of memory, a user, a scheduler.
_SENT_SIGNALS = signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU
_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


class _Worker:
    def __init__(self, blas_threads: int) -> None:
        # A limit that was set from Python is not inherited.
        is_limited = 0 < blas_threads < system.usable_cores()
        limits = dict.fromkeys(_THREAD_LIMITS, str(blas_threads)) if is_limited else {}
        self.connection, far_end = multiprocessing.Pipe()
        self.idle_since, self.has_a_past = time.monotonic(), False
        path = os.pathsep.join(map(str, sys.path))
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "linwise.timing.worker", str(far_end.fileno())],
                pass_fds=[far_end.fileno()],
                env=os.environ | limits | {"PYTHONPATH": path, DISABLE: "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def stop(self) -> None:
        if self.process.poll() is None:
            system.kill_process_group(self.process.pid)
        self.process.wait()
        self.connection.close()


# By the module they have imported, so that it is paid for once, and by their thread limit.
_idle: dict[tuple[str, int], _Worker] = {}


def _stop_idle_workers() -> None:
    while _idle:
        _idle.popitem()[1].stop()


system.after_fork(_idle.clear)
system.at_exit(_stop_idle_workers)


class RemoteStopwatch:
    """The methods of `Stopwatch`, for one backend."""

    def __init__(self, tuning: TuningProblem, backend: Backend, deadline: float) -> None:
        self._tuning, self._deadline = tuning, deadline
        self._kind = backend.module or backend.name, blas.thread_counter()()
        self._timeout = backend.timeout + _SLOWEST_TOLERATED * tuning.rough_seconds
        self._worker: _Worker | None = None

    def time(self, name: str, duration: float) -> float:
        return float(self._ask("time", name, duration))

    def check(self, name: str) -> None:
        self._ask("check", name)

    def contended(self, name: str) -> float:
        return float(self._ask("contended", name))

    def wait_until_idle(self) -> None:
        with contextlib.suppress(Rejected):
            if self._worker:
                self._ask("wait_until_idle")

    def close(self) -> None:
        if worker := self._worker:
            try:
                worker.connection.send(None)
            except unless_interrupted(OSError):
                pass
            worker.idle_since, worker.has_a_past, self._worker = time.monotonic(), True, None
            if _idle.setdefault(self._kind, worker) is not worker:
                worker.stop()

    def _hire(self) -> _Worker:
        worker = _idle.pop(self._kind, None)
        if worker and (worker.process.poll() or time.monotonic() - worker.idle_since > LINGER / 2):
            worker.stop()
            worker = None
        try:
            worker = worker or _Worker(self._kind[1])
            worker.connection.send((self._tuning.problem, self._tuning.threads))
        except unless_interrupted(OSError) as error:
            raise TransientFailure(f"no worker could be started: {one_line(error)}") from None
        self._worker = worker
        return self._worker

    def _ask(self, method: str, *arguments: Any) -> Any:
        worker = self._worker or self._hire()
        try:
            return self._exchange(worker, (method, *arguments))
        except (Crash, TransientFailure):
            if not worker.has_a_past:
                raise
        # What earlier problems leaked may be to blame, so only a new worker's failure counts.
        self._dismiss(worker)
        return self._ask(method, *arguments)

    def _dismiss(self, worker: _Worker) -> None:
        worker.stop()
        self._worker = None

    def _exchange(self, worker: _Worker, request: tuple[Any, ...]) -> Any:
        answers = []
        try:
            patience = min(self._timeout, self._deadline - time.monotonic())
            worker.connection.send(request)
            with interlock.allowing_forks():
                has_answered = worker.connection.poll(max(patience, 0))
            if not has_answered:
                if patience < self._timeout:
                    raise OutOfTime
                raise Rejected(f"it hung: no answer in {self._timeout:.0f} s")
            answers.append(worker.connection.recv())
        except unless_interrupted(EOFError, OSError):
            status = worker.process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            if -status in _SENT_SIGNALS:
                raise TransientFailure(f"the worker was stopped: {cause}") from None
            raise Crash(f"it crashed the worker: {cause}") from None
        finally:
            if not answers:
                self._dismiss(worker)
        if isinstance(answer := answers[0], Rejected):
            raise answer
        return answer
