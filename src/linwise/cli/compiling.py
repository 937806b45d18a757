"""`linwise compile`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from linwise.cli import options, output, streams
from linwise.core.errors import UsageError
from linwise.planning.decider import Decider
from linwise.planning.explanation import explain
from linwise.planning.settings import Settings
from linwise.standalone.header import declaration
from linwise.standalone.library import Library
from linwise.standalone.plan import Request, choose


def compile_plan(
    problem: options.Problem,
    name: Annotated[str, Option("--name", metavar="NAME", help="The C function's name.")],
    folder: Annotated[
        str, Option("--output", "-o", metavar="DIR", help="Where NAME.h and libNAME.so go.")
    ] = ".",
    effort: Annotated[
        str | None,
        Option(metavar="E", help="estimate, measure, patient (the default) or exhaustive."),
    ] = None,
    threads: options.Threads = None,
    time_limit: options.TimeLimit = None,
    wisdom: options.Wisdom = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a header and a shared library for C programs.

    It tunes the problem among the native kernels. The library needs neither Python nor linwise.
    """
    if folder == streams.STANDARD:
        raise UsageError("--output must be a folder, since two files are written")
    effort = options.tuning_effort(effort)
    decider = Decider(Settings.resolve(wisdom, effort, ["cpp"], False, threads, time_limit))
    request, library = Request.read(problem), Library(name, Path(folder).expanduser())
    library.require_free_name()
    with output.progress(str(request), shown=not quiet) as decider.progress:
        choice = choose(decider, request)
    library.write(request, choice)
    if not quiet:
        tuning = decider.tuning_problem(request.problem)
        output.print_explanation(explain(decider, tuning, choice.source == "measured"))
        print("wrote {} and {}".format(*library.paths))
        print(f"{declaration(name, request.task)};")
