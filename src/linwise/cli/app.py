"""The table of commands."""

import warnings

import typer

from linwise.cli import inspecting, running, storing, tuning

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


# Listed here for the help; `main` sends it elsewhere.
app.command("run", help=running.SUMMARY)(lambda: None)


def run_command() -> None:
    warnings.formatwarning = lambda message, *_: f"linwise: warning: {message}\n"
    app(prog_name="linwise")
