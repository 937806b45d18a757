"""The `linwise` program."""

import sys
import warnings

import typer

from linwise.cli import inspecting, storing, tuning
from linwise.errors import LinwiseError, UsageError

app = typer.Typer(
    help="Time the linear-algebra implementations on this machine and remember the fastest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(tuning.tune)
app.command()(tuning.check)
app.command()(inspecting.show)
app.command()(inspecting.explain)
app.command()(inspecting.report)
app.command()(inspecting.backends)
app.command()(storing.export)
app.command("import")(storing.import_files)
app.command()(storing.forget)


def main() -> None:
    warnings.formatwarning = lambda message, *_: f"linwise: warning: {message}\n"  # type: ignore[assignment]
    try:
        app(prog_name="linwise")
    except LinwiseError as error:
        print(f"linwise: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
