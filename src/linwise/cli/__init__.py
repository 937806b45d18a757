"""The `linwise` program."""

import os
import sys

import _linwise_hook


def main(python_options: list[str] | None = None) -> None:
    words = sys.argv[1:]
    is_quiet = words[:1] in (["-q"], ["--quiet"])
    try:
        if words[is_quiet:][:1] == ["run"]:
            # Loading the other commands would add a tenth of a second to the user's program.
            from linwise.cli.running import run

            run(words[:is_quiet] + words[is_quiet + 1 :], python_options or [])
        # The commands time NumPy as it is, in an enabled environment too.
        os.environ[_linwise_hook.DISABLE] = "1"
        from linwise.cli.app import run_command

        run_command()
    except Exception as error:
        from linwise.core.errors import LinwiseError, UsageError

        if not isinstance(error, LinwiseError | OSError):
            raise
        print(f"linwise: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
