"""The commands that time things: `tune` and `check`."""

import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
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
from linwise.workload.forecast import Forecast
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
    time_limit: options.TimeLimit = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Tune on each kind of worker in a Dask cluster.")
    ] = None,
    wisdom: options.Wisdom = None,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Time every candidate for each problem and store the results.

    The costliest problems go first and known ones are skipped, so running it again resumes.
    """
    effort = options.tuning_effort(effort)
    counts: list[str | None] = [*(threads or "").replace(",", " ").split()] or [threads]
    each = [Settings.resolve(wisdom, effort, backends, False, n, time_limit) for n in counts]
    if each[0].effort == Effort.ESTIMATE:
        raise UsageError("'estimate' times nothing; give --effort measure, patient or exhaustive")
    planning = Decider(each[0])
    wanted = options.workload_of(problems, workload)
    functions = [item for item in wanted if not isinstance(item, Family) and item.is_users]
    for function in functions:
        del wanted[function]
    items = tuning.costliest_first(planning, wanted)
    planning.store.require_readable()
    started = time.monotonic()
    deadline = started + (time_limit or math.inf)
    forecast = Forecast(planning, items, len(each), deadline)
    outcomes: list[Explanation] = []

    def show(profile: Profile | None, outcome: Explanation) -> None:
        outcome.profile = profile
        outcomes.append(outcome)
        if not as_json and not quiet:
            output.print_explanation(outcome)

    profiles, had_transient_failures = 0, False
    try:
        for settings in each:
            decider, left = Decider(settings), max(deadline - time.monotonic(), 1e-9)
            if dask:
                from linwise.workload.cluster import tune_on_cluster

                profiles += tune_on_cluster(dask, decider, items, left, show)
                continue
            profiles += 1
            with blas.limited_to(settings.threads if each[1:] else None):
                run = tuning.BulkTuner(decider, left, forecast)
                steps = run.outcomes(items)
                for outcome in with_progress(
                    decider, items, steps, not quiet, forecast.seconds_left
                ):
                    show(decider.profile if each[1:] else None, outcome)
                had_transient_failures |= run.had_transient_failures
    except KeyboardInterrupt:
        print("linwise: interrupted; what was finished is saved", file=sys.stderr)
        raise Exit(130) from None
    if as_json:
        output.print_json(outcomes)
    if not quiet:
        summary = _summary(outcomes, time.monotonic() - started, planning.store.path)
        print(printable(summary), file=sys.stderr if as_json else sys.stdout, flush=True)
    completions = Counter(outcome.problem for outcome in outcomes if outcome.is_complete)
    if unfinished := [str(item) for item in items if completions[str(item)] < profiles]:
        cause = "failures that may pass left" if had_transient_failures else "out of time with"
        news = f"linwise: {cause} {len(unfinished)} unfinished; run it again to resume:"
        print(news, *map(printable, unfinished), sep="\n  ", file=sys.stderr)
    if untuned := [str(x) for x in functions if audit.fault_in(planning, x, retime=False)]:
        news = "linwise: only the program can tune its own functions; run it with this wisdom for:"
        print(news, *map(printable, untuned), sep="\n  ", file=sys.stderr)
    if unserved := [outcome.problem for outcome in outcomes if outcome.winner is None]:
        raise NoBackendError(f"no backend takes {', '.join(unserved)}")


def _summary(outcomes: list[Explanation], seconds: float, store: Path | None) -> str:
    finished = [outcome for outcome in outcomes if outcome.is_complete and outcome.winner]
    known = sum(outcome.source != "measured" for outcome in finished)
    wins = Counter(outcome.backend for outcome in finished).most_common()
    clauses = [
        f"tuned {len(finished) - known} in {output.span(seconds)}",
        f"{known} known already" * bool(known),
        ", ".join(f"{backend} serves {count}" for backend, count in wins),
        f"saved in {store}" * bool(store and len(outcomes) > known),
    ]
    return "; ".join(filter(None, clauses))


def with_progress(
    decider: Decider,
    items: list[Item],
    outcomes: Iterator[_Outcome],
    shown: bool,
    seconds_left: Callable[[], float | None] = lambda: None,
) -> Iterator[_Outcome]:
    for number, item in enumerate(items, 1):
        with output.progress(
            f"[{number}/{len(items)}] {item}", shown, seconds_left, (number - 1) / len(items)
        ) as decider.progress:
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
    quiet: options.Quiet = False,
) -> None:
    """Exit with 1 unless every problem has valid wisdom here. Writes nothing."""
    decider = Decider(Settings.resolve(wisdom, None, backends, True, threads))
    items = list(options.workload_of(problems, workload))
    decider.store.require_readable()
    verdicts = ((str(item), audit.fault_in(decider, item, retime)) for item in items)
    faults = dict(with_progress(decider, items, verdicts, shown=retime and not quiet))
    failed = {key: fault for key, fault in faults.items() if fault}
    if as_json:
        output.print_json([{"problem": key, "fault": fault} for key, fault in faults.items()])
    else:
        for key, fault in failed.items():
            print(printable(f"{key}: {fault}"))
        kinds = "problems" + " and ranges" * any(isinstance(item, Family) for item in items)
        if not quiet:
            print(f"{len(faults) - len(failed)} of {len(faults)} {kinds} have valid wisdom")
    raise Exit(bool(failed))
