"""The table of commands."""

import warnings
from typing import Annotated

import typer

from linwise.cli import compiling, enabling, inspecting, options, running, storing, tuning

app = typer.Typer(
    help="Time the linear-algebra implementations on this machine and remember the fastest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"linwise {version('linwise')}")
        raise typer.Exit


@app.callback()
def _before_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
    quiet: options.Quiet = False,
) -> None:
    context.default_map = {str(context.invoked_subcommand): {"quiet": quiet}}


app.command()(tuning.tune)
app.command()(tuning.check)
app.command("compile")(compiling.compile_plan)
app.command()(inspecting.show)
app.command()(inspecting.explain)
app.command()(inspecting.report)
app.command()(inspecting.backends)
app.command()(storing.export)
app.command("import")(storing.import_files)
app.command()(storing.forget)


# Listed here for the help; `main` sends it elsewhere.
app.command("run", help=running.SUMMARY)(lambda: None)
app.command()(enabling.enable)
app.command()(enabling.disable)


def run_command() -> None:
    warnings.formatwarning = lambda message, *_: f"linwise: warning: {message}\n"
    app(prog_name="linwise")
