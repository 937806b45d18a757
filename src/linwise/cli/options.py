"""Options that several commands take."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from linwise.core.errors import UsageError
from linwise.workload.reader import Workload, read_line, read_workload

Problems = Annotated[
    list[str] | None,
    Argument(metavar="[PROBLEM]...", help="Like 'solve(f64[64,64], f64[64])'.", show_default=False),
]
WorkloadFile = Annotated[
    Path | None,
    Option("--workload", metavar="FILE", help="A workload file, or a stock workload's name."),
]
Wisdom = Annotated[
    str | None, Option("--wisdom", metavar="FILE", help="The store, if not the user's own.")
]
Backends = Annotated[
    str | None, Option("--backends", metavar="A,B", help="Use only these, at any effort.")
]
Threads = Annotated[
    str | None, Option("--threads", metavar="N", help="Cap linwise's own thread pool.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def workload_of(problems: list[str] | None, file: Path | None) -> Workload:
    workload = read_workload(file) if file else Counter()
    for text in problems or ():
        workload.update(read_line(text))
    if not workload:
        raise UsageError(f"{file} has no problems" if file else "give a problem or --workload FILE")
    return workload
