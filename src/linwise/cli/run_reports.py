"""Prints what `--profile` and `--compare` found."""

import contextlib
import sys
from pathlib import Path

from linwise.cli import streams
from linwise.cli.output import print_table
from linwise.core.errors import printable
from linwise.interpose.comparison_report import ComparisonReport
from linwise.interpose.profile_report import ProfileReport
from linwise.interpose.run_summary import Run
from linwise.workload.folding import Tally
from linwise.workload.recorder import record_calls


def print_report(report: ProfileReport | ComparisonReport) -> None:
    if rows := report.rows():
        print_table(report.HEADERS, rows)
    print(*map(printable, report.summary()), sep="\n")


def report_profile(folder: Path, run: Run, workload: str | None) -> None:
    report = ProfileReport(folder, run)
    with contextlib.redirect_stdout(sys.stderr):
        print_report(report)
    if workload == streams.STANDARD:
        (tally := Tally()).add(report.workload())
        print(*tally.lines(), sep="\n")
    elif workload:
        record_calls(Path(workload), report.workload())


def report_comparison(folder: Path) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        print_report(ComparisonReport(folder))
