"""`linwise run`."""

import argparse
import builtins
import contextlib
import functools
import importlib.util
import os
import runpy
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from linwise.api import launching
from linwise.cli import streams
from linwise.core.errors import UsageError
from linwise.core.idle_threads import shorten_spinning

SUMMARY = "Run a program through linwise. That serves its `@`, numpy.linalg and scipy.linalg."
_TUNING_SECONDS = 30


def prepare(arguments: list[str]) -> Callable[[], object]:
    """Makes the replacements, and returns what starts the program."""
    parser = argparse.ArgumentParser("linwise run", description=SUMMARY, allow_abbrev=False)
    parser.add_argument(
        "--any-signs", action="store_true", help="route eigh and svd too, whose signs may change"
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--profile", action="store_true", help="replace no result; report times")
    modes.add_argument("--tune", action="store_true", help="afterwards, tune what took its time")
    parser.add_argument(
        "--time-limit", type=float, metavar="S", help=f"for --tune; {_TUNING_SECONDS} by default"
    )
    parser.add_argument("--workload", metavar="FILE", help="with --profile, write this, or -")
    parser.add_argument("--wisdom", metavar="FILE", help="the store, if not the user's own")
    parser.add_argument("-q", "--quiet", action="store_true", help="--tune prints nothing")
    parser.add_argument("-m", dest="is_module", action="store_true", help="PROGRAM is a module")
    parser.add_argument("program", metavar="PROGRAM [ARGS]", nargs=argparse.REMAINDER)
    options = parser.parse_args(arguments)
    if options.program[:1] == ["--"]:
        del options.program[0]
    if not options.program:
        raise UsageError("give a script, or -m and a module")
    if options.workload and not options.profile:
        raise UsageError("--workload needs --profile; LINWISE_RECORD records a routed run")
    if options.time_limit is not None and not (options.tune and options.time_limit > 0):
        raise UsageError("--time-limit takes a positive number of seconds, and needs --tune")
    name = options.program[0]
    is_piped = name == streams.STANDARD and not options.is_module
    if not (options.is_module or is_piped or Path(name).exists()):
        raise UsageError(f"there is no script {name}")

    _name_store(streams.store(options.wisdom), is_needed=options.tune)
    if not options.profile:
        shorten_spinning()
    if options.tune:
        from linwise.cli import tuning_at_exit

        tuning_at_exit.arrange(options.time_limit or _TUNING_SECONDS, options.quiet)
    # Now, since a file beside the script could hide a module that they import.
    for module in ("api.planner", "interpose.routing", "interpose.installation"):
        importlib.import_module(f"linwise.{module}")

    sys.argv = options.program
    sys.path[0] = str(Path.cwd() if options.is_module else Path(name).resolve().parent)
    start: Callable[[], object] = functools.partial(runpy.run_path, name, run_name="__main__")
    if name.endswith(".py") and not options.is_module:
        start = functools.partial(_run_as_main, str(path := Path(name).absolute()), path.read_bytes)
    if is_piped:
        start = functools.partial(_run_as_main, "<stdin>", streams.standard_input().read)
    if options.is_module:
        if name.startswith(".") or not importlib.util.find_spec(name.partition(".")[0]):
            raise UsageError(f"there is no module {name}")
        start = functools.partial(runpy.run_module, name, run_name="__main__", alter_sys=True)
    start = functools.partial(_heeding_limits, start)
    if options.profile:
        is_file = options.workload not in (None, streams.STANDARD)
        workload = str(Path(options.workload).absolute()) if is_file else options.workload
        return functools.partial(_profile, start, options.any_signs, workload)
    launching.launch(options.any_signs)
    return start


def _name_store(wisdom: str | None, is_needed: bool) -> None:
    """For every planner in the program and its children, whatever their folder."""
    store = wisdom or os.environ.get("LINWISE_WISDOM", "").strip()
    if store == ":memory:" and is_needed:
        raise UsageError("--tune needs a file to keep its wisdom in")
    if store:
        is_file = store != ":memory:"
        os.environ["LINWISE_WISDOM"] = (
            str(Path(store).expanduser().absolute()) if is_file else store
        )


def _heeding_limits(start: Callable[[], object]) -> None:
    from linwise.interpose import late_limits

    late_limits.honour_until_numpy_is_imported()
    start()


def _run_as_main(path: str, read: Callable[[], bytes]) -> None:
    """Unlike `runpy`, and like Python: `__file__` is absolute and `__main__` lasts until exit."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __cached__=None, __builtins__=builtins)
    exec(compile(read(), path, "exec"), vars(main))


def _profile(start: Callable[[], object], any_signs: bool, workload: str | None) -> None:
    from linwise.cli.output import print_table
    from linwise.interpose.profile_report import HEADERS, Report
    from linwise.workload.folding import Tally
    from linwise.workload.recorder import record_calls

    folder, owner = Path(tempfile.mkdtemp(prefix="linwise-profile-")), os.getpid()
    profiler, started = launching.profile(any_signs, folder), time.perf_counter()
    try:
        start()
    finally:
        # A forked child may leave this way too.
        if os.getpid() == owner:
            seconds = time.perf_counter() - started - profiler.overhead
            report = Report(folder, seconds, profiler.sees_products)
            shutil.rmtree(folder)
            with contextlib.redirect_stdout(sys.stderr):
                print_table(HEADERS, report.rows())
                print(*report.summary(), sep="\n")
            if workload == streams.STANDARD:
                (tally := Tally()).add(report.workload())
                print(*tally.lines(), sep="\n")
            elif workload:
                record_calls(Path(workload), report.workload())
