"""`linwise run --tune`: once the program has ended, tunes the problems that took its time."""

import sys
from collections import Counter
from pathlib import Path

from linwise.cli import output
from linwise.cli.tuning import with_progress
from linwise.core.effort import Effort
from linwise.core.errors import printable
from linwise.interpose.frameworks import keras_steps
from linwise.planning.decider import Decider
from linwise.planning.explanation import duration
from linwise.planning.settings import Settings
from linwise.workload import gain, tuning
from linwise.workload.forecast import Forecast
from linwise.workload.reader import Workload, read_workload


def _recorded(file: Path) -> Workload:
    return read_workload(file) if file.exists() else Counter()


def report_steps(folder: Path) -> None:
    """Keras's, which the program has tuned itself."""
    file = folder / keras_steps.NEWS
    for line in dict.fromkeys(file.read_text("utf-8").splitlines() if file.exists() else ()):
        print(printable(f"linwise: {line}"), file=sys.stderr)


def tune(
    recording: Path, earlier: Path, run_seconds: float, time_limit: float, quiet: bool
) -> None:
    """`earlier` is what the recording held before the run."""
    settings = Settings.resolve(wisdom_only=False)
    decider = Decider(settings._replace(effort=max(settings.effort, Effort.MEASURE)))
    decider.store.require_readable()
    workload = _recorded(recording) - _recorded(earlier)
    costly = gain.worth_tuning(decider, workload, run_seconds)
    items, before = tuning.costliest_first(decider, costly), gain.RoutedChoices(settings)
    forecast = Forecast(decider, items, 1, decider.clock.now() + time_limit)
    steps = tuning.BulkTuner(decider, time_limit, forecast).outcomes(items)
    outcomes = list(with_progress(decider, items, steps, not quiet, forecast.seconds_left))
    if quiet:
        return
    tuned = sum(outcome.source == "measured" for outcome in outcomes)
    known = sum(outcome.source == "wisdom" for outcome in outcomes)
    saved = sum(before.saving(decider, item) * costly[item] for item in items[: len(outcomes)])
    clauses = [
        f"tuned {tuned} of the {len(items)} problems that took the run's time",
        f"{known} were known" * bool(known),
        f"out of time after {output.span(time_limit)}" * (len(outcomes) < len(items)),
        f"the next run should save about {duration(saved)} ({saved / run_seconds:.0%})"
        if saved > 0.005 * run_seconds
        else "the next run should take as long",
    ]
    news = "; ".join(filter(None, clauses)) if items else "no routed call took enough time to tune"
    print(printable(f"linwise: {news}"), file=sys.stderr)
