"""The `linwise` program."""

import sys

from linwise.core.errors import LinwiseError, UsageError


def main() -> None:
    try:
        if sys.argv[1:2] == ["run"]:
            # Loading the other commands would add a tenth of a second to the user's program.
            from linwise.cli.running import prepare

            program = prepare(sys.argv[2:])
        else:
            from linwise.cli.app import run_command

            run_command()
            return
    except LinwiseError as error:
        print(f"linwise: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    program()
