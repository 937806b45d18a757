"""Workloads: the problems that a program meets, and tuning or auditing them in bulk."""

import os

from linwise.planning.router import Observer


def recorder_if_asked() -> Observer | None:
    if not (path := os.environ.get("LINWISE_RECORD")):
        return None
    from linwise.workload.recorder import Recorder

    return Recorder(path)
