"""Records the program that `linwise run --tune` runs, and has it tuned as it exits."""

import atexit
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from linwise.interpose import children


def arrange(time_limit: float, quiet: bool) -> None:
    """Call it first, so that its handler runs after all the others."""
    folder, owner = Path(tempfile.mkdtemp(prefix="linwise-tune-")), os.getpid()
    named, earlier = os.environ.get("LINWISE_RECORD"), folder / "earlier.txt"
    recording = Path(named or folder / "workload.txt").expanduser().absolute()
    if recording.is_file():
        shutil.copy(recording, earlier)
    os.environ["LINWISE_RECORD"], started = str(recording), time.perf_counter()

    @atexit.register
    def tune() -> None:
        if os.getpid() != owner:
            return
        request = [str(recording), str(earlier), time.perf_counter() - started, time_limit, quiet]
        if getattr(sys, "last_type", None) is KeyboardInterrupt:
            print("linwise: the program was interrupted, so nothing is tuned", file=sys.stderr)
        else:
            _tune_in_child(json.dumps(request))
        shutil.rmtree(folder)


def _tune_in_child(request: str) -> None:
    """So that nothing there changes the program's exit status. It has the program's limits."""
    children.stop_passing_on()
    os.environ.pop("LINWISE_RECORD", None)
    with contextlib.suppress(KeyboardInterrupt):
        command = [sys.executable, "-P", "-m", "linwise.cli.run_tuning", request]
        subprocess.run(command, stdin=subprocess.DEVNULL, check=False)
