import sys

from linwise.cli import main

# In `python -u -m linwise run`, Python's options are meant for the program.
*_options, _switch, _ = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
main(_options[1:] if _switch == "-m" else [])
