"""Tables and JSON on standard output, progress on standard error."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from linwise.core.errors import printable
from linwise.planning.explanation import Explanation, Row

_NUMERIC = ("time", "spread", "ratio", "calls", "share", "original", "linwise", "speed-up")


def _console(stderr: bool = False) -> Console:
    """Problems are full of brackets, which must not be read as markup."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400
    return console


def print_json(value: object) -> None:
    # msgspec would leave the control characters above ASCII as they are.
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = [
        Column(name, justify="right", no_wrap=True)
        if name in _NUMERIC
        else Column(name, overflow="fold")
        for name in headers
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console = _console()
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def print_explanation(explanation: Explanation) -> None:
    print(printable(explanation.problem))
    if profile := explanation.profile:
        pools = f"threads: {profile.threads}, BLAS threads: {profile.blas_threads}"
        print(f"on {printable(profile.cpu)}; {pools}")
    if explanation.candidates:
        print_table(Row._fields, explanation.rows())
    if stretches := explanation.stretches:
        rows = [
            (f"{s.first} to {s.last}", s.candidate or "nobody", " ".join(map(str, s.timed)))
            for s in stretches
        ]
        print_table(("sizes", "served by", "timed at"), rows)
    print(printable(explanation.verdict), end="\n\n", flush=True)


def span(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"


@contextlib.contextmanager
def progress(
    title: str,
    shown: bool,
    seconds_left: Callable[[], float | None] = lambda: None,
    done: float = 0,
) -> Iterator[Callable[[str], None]]:
    """A live bar on a terminal, and one plain line in a log. `done` is a share of the whole."""

    def outlook() -> list[str]:
        seconds = seconds_left()
        return [] if seconds is None else [f"({'about ' * (seconds >= 1)}{span(seconds)} left)"]

    console = _console(stderr=True)
    if not (shown and console.is_terminal):
        if shown:
            console.print(title, *outlook(), soft_wrap=True)
        yield lambda step: None
        return
    text = TextColumn(
        "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
    )
    # Redrawn only between timings: a refreshing thread would disturb them.
    columns = SpinnerColumn(), BarColumn(10), TimeElapsedColumn(), text
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, expand=True
    ) as live:
        task = live.add_task(title, total=1)
        yield lambda step: live.update(
            task, completed=done, description="  ".join([*outlook(), step, title]), refresh=True
        )
