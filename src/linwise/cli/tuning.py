"""The commands that time things: `tune` and `check`."""

import math
import os
import sys
import time
from collections.abc import Iterator
from typing import Annotated, TypeVar

from typer import Exit, Option

from linwise.cli import options, output
from linwise.core import blas
from linwise.core.effort import Effort
from linwise.core.errors import NoBackendError, UsageError, printable
from linwise.core.family import Family
from linwise.planning.decider import Decider
from linwise.planning.explanation import Explanation
from linwise.planning.settings import Settings
from linwise.wisdom.profile import Profile
from linwise.workload import audit, tuning
from linwise.workload.reader import Item

_Outcome = TypeVar("_Outcome")


def tune(
    problems: options.Problems = None,
    workload: options.WorkloadFile = None,
    effort: Annotated[
        str | None, Option(metavar="E", help="measure, patient (the default) or exhaustive.")
    ] = None,
    backends: options.Backends = None,
    threads: Annotated[
        str | None,
        Option(metavar="N,M", help="Cap linwise's own pool; a list tunes for each limit in turn."),
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="S", help="Stop after this many seconds in all.")
    ] = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Tune on each kind of worker in a Dask cluster.")
    ] = None,
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
) -> None:
    """Time every candidate for each problem and store the results.

    The costliest problems go first and known ones are skipped, so running it again resumes.
    """
    effort = effort or os.environ.get("LINWISE_EFFORT") or "patient"
    counts: list[str | None] = [*(threads or "").replace(",", " ").split()] or [threads]
    each = [Settings.resolve(wisdom, effort, backends, False, n, time_limit) for n in counts]
    if each[0].effort == Effort.ESTIMATE:
        raise UsageError("'estimate' times nothing; give --effort measure, patient or exhaustive")
    planning = Decider(each[0])
    items = tuning.costliest_first(planning, options.workload_of(problems, workload))
    planning.store.require_readable()
    deadline = time.monotonic() + (time_limit or math.inf)
    outcomes: list[Explanation] = []

    def show(profile: Profile | None, outcome: Explanation) -> None:
        outcome.profile = profile
        outcomes.append(outcome)
        if not as_json:
            output.print_explanation(outcome)

    profiles, had_setbacks = 0, False
    try:
        for settings in each:
            decider, left = Decider(settings), max(deadline - time.monotonic(), 1e-9)
            if dask:
                from linwise.workload.cluster import tune_on_cluster

                profiles += tune_on_cluster(dask, decider, items, left, show)
                continue
            profiles += 1
            with blas.limited_to(settings.threads if each[1:] else None):
                run = tuning.Tuning(decider, left)
                for outcome in _with_progress(decider, items, run.outcomes(items)):
                    show(decider.profile if each[1:] else None, outcome)
                had_setbacks |= run.had_setbacks
    except KeyboardInterrupt:
        print("linwise: interrupted; what was finished is saved", file=sys.stderr)
        raise Exit(130) from None
    if as_json:
        output.print_json(outcomes)
    if unfinished := profiles * len(items) - sum(outcome.is_complete for outcome in outcomes):
        cause = "failures that may pass left" if had_setbacks else "out of time with"
        print(f"linwise: {cause} {unfinished} unfinished; run it again to resume", file=sys.stderr)
    if unserved := [outcome.problem for outcome in outcomes if outcome.winner is None]:
        raise NoBackendError(f"no backend takes {', '.join(unserved)}")


def _with_progress(
    decider: Decider, items: list[Item], outcomes: Iterator[_Outcome], shown: bool = True
) -> Iterator[_Outcome]:
    for number, item in enumerate(items, 1):
        with output.progress(f"[{number}/{len(items)}] {item}", shown) as decider.progress:
            outcome = next(outcomes, None)
        if outcome is None:
            return
        yield outcome


def check(
    problems: options.Problems = None,
    workload: options.WorkloadFile = None,
    retime: Annotated[
        bool, Option("--retime", help="Also time again, and fail if the winner has drifted.")
    ] = False,
    backends: options.Backends = None,
    threads: options.Threads = None,
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
) -> None:
    """Exit with 1 unless every problem has valid wisdom on this machine. Writes nothing."""
    decider = Decider(Settings.resolve(wisdom, None, backends, True, threads))
    items = list(options.workload_of(problems, workload))
    decider.store.require_readable()
    verdicts = ((str(item), audit.fault_in(decider, item, retime)) for item in items)
    faults = dict(_with_progress(decider, items, verdicts, shown=retime))
    failed = {key: fault for key, fault in faults.items() if fault}
    if as_json:
        output.print_json([{"problem": key, "fault": fault} for key, fault in faults.items()])
    else:
        for key, fault in failed.items():
            print(printable(f"{key}: {fault}"))
        kinds = "problems" + " and ranges" * any(isinstance(item, Family) for item in items)
        print(f"{len(faults) - len(failed)} of {len(faults)} {kinds} have valid wisdom")
    raise Exit(bool(failed))
