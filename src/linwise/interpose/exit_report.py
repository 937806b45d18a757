"""Starts cli/after_run.py as the program of `linwise run --profile`, `--compare` or `--tune` exits.

This is imported before the program starts, so it imports only what Python has loaded.
"""

import atexit
import os
import sys

import _linwise_hook
from linwise.interpose.run_clock import RunClock


def arrange() -> None:
    """It is the first to register, so it runs after the program's own handlers."""
    clock = RunClock(leaves_out_imports="profile" in _linwise_hook.options)
    atexit.register(_report, clock, os.getpid(), sys.executable, dict(os.environ))


def _report(clock: RunClock, owner: int, python: str, at_start: dict[str, str]) -> None:
    if os.getpid() != owner:
        return
    command = [python, "-P", "-m", "linwise.cli.after_run", _linwise_hook.folder or ""]
    # It has the program's thread limits, but must find linwise and the store as the launcher did.
    kept = {k: x for k, x in at_start.items() if k in ("PYTHONPATH", "LINWISE_WISDOM")}
    environment = os.environ | kept | {_linwise_hook.DISABLE: "1", "LINWISE_RECORD": ""}
    command.append(repr(clock.stop()))
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib is not loaded.)
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass
    child = os.posix_spawn(python, command, environment)
    while True:
        try:
            os.waitpid(child, 0)
        except KeyboardInterrupt:
            continue  # The child has had it too, and says so.
        except ChildProcessError:
            pass  # The program ignores SIGCHLD.
        return
