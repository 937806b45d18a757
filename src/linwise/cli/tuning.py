"""The commands that time things: `tune` and `check`."""

import os
import sys
from typing import Annotated

from typer import Exit, Option

from linwise.cli import options, output
from linwise.core.effort import Effort
from linwise.core.errors import NoBackendError, UsageError, printable
from linwise.planning.decider import Decider
from linwise.planning.explanation import Explanation
from linwise.planning.settings import Settings
from linwise.timing.contest import Contest
from linwise.timing.failures import Setback
from linwise.wisdom.profile import Profile
from linwise.workload import audit, tuning


def tune(
    problems: options.Problems = None,
    workload: options.WorkloadFile = None,
    effort: Annotated[
        str | None, Option(metavar="E", help="measure, patient (the default) or exhaustive.")
    ] = None,
    backends: options.Backends = None,
    threads: options.Threads = None,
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
    settings = Settings.resolve(wisdom, effort, backends, False, threads, time_limit)
    if settings.effort == Effort.ESTIMATE:
        raise UsageError("'estimate' times nothing; give --effort measure, patient or exhaustive")
    decider = Decider(settings)
    contests = tuning.costliest_first(decider, options.workload_of(problems, workload))
    decider.store.require_readable()
    outcomes: list[Explanation] = []

    def show(profile: Profile | None, outcome: Explanation) -> None:
        outcome.profile = profile
        outcomes.append(outcome)
        if not as_json:
            output.print_explanation(outcome)

    try:
        if dask:
            from linwise.workload.cluster import tune_on_cluster

            kinds = tune_on_cluster(dask, decider, [c.problem for c in contests], time_limit, show)
        else:
            kinds = 1
            steps = tuning.tune(decider, contests, time_limit)
            for number, contest in enumerate(contests, 1):
                with output.progress(_title(contest, number, len(contests))) as step:
                    decider.progress = step
                    outcome = next(steps, None)
                if outcome is None:
                    break
                show(None, outcome)
    except KeyboardInterrupt:
        print("linwise: interrupted; what was finished is saved", file=sys.stderr)
        raise Exit(130) from None
    if as_json:
        output.print_json(outcomes)
    if left := kinds * len(contests) - sum(outcome.is_complete for outcome in outcomes):
        had_setbacks = any(type(x) is Setback for c in contests for x in c.failures.values())
        cause = "failures that may pass left" if had_setbacks else "out of time with"
        print(f"linwise: {cause} {left} unfinished; run it again to resume", file=sys.stderr)
    if unserved := [outcome.problem for outcome in outcomes if outcome.winner is None]:
        raise NoBackendError(f"no backend takes {', '.join(unserved)}")


def _title(contest: Contest, number: int, total: int) -> str:
    return f"[{number}/{total}] {contest.key}"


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
    contests = [decider.contest(problem) for problem in options.workload_of(problems, workload)]
    decider.store.require_readable()
    faults = {}
    for number, contest in enumerate(contests, 1):
        with output.progress(_title(contest, number, len(contests)), shown=retime) as step:
            decider.progress = step
            faults[contest.key] = audit.fault_in(decider, contest, retime)
    failed = {key: fault for key, fault in faults.items() if fault}
    if as_json:
        output.print_json([{"problem": key, "fault": fault} for key, fault in faults.items()])
    else:
        for key, fault in failed.items():
            print(printable(f"{key}: {fault}"))
        print(f"{len(faults) - len(failed)} of {len(faults)} problems have valid wisdom")
    raise Exit(bool(failed))
