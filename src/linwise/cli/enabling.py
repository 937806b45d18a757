"""`linwise enable` and `disable`."""

import sys
from pathlib import Path

from linwise.cli import options
from linwise.cli.running import folder_of_pth
from linwise.core.errors import LinwiseError, cause_of

_FILE_NAME = "linwise_enabled.pth"


def enable(quiet: options.Quiet = False) -> None:
    """Route every Python process of this environment. LINWISE_DISABLE=1 exempts one."""
    if not (folder := folder_of_pth()):
        raise LinwiseError("linwise is not in this Python's site-packages; use `linwise run`")
    path = Path(folder, _FILE_NAME)
    # An installer does not know of this file and leaves it behind, so it must outlive linwise.
    is_installed = f"os.path.exists({str(path.with_name('linwise.pth'))!a})"
    try:
        path.write_text(f"import os; {is_installed} and __import__('_linwise_hook').start(True)\n")
    except OSError as error:
        raise LinwiseError(f"cannot write {path}: {cause_of(error)}") from None
    if not quiet:
        print(f"enabled for {sys.executable}, by {path}")


def disable(quiet: options.Quiet = False) -> None:
    """Undo `enable`."""
    path = Path(folder_of_pth() or sys.prefix, _FILE_NAME)
    was_enabled = path.exists()
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise LinwiseError(f"cannot remove {path}: {cause_of(error)}") from None
    if not quiet:
        print(f"{'disabled' if was_enabled else 'it was not enabled'} for {sys.executable}")
