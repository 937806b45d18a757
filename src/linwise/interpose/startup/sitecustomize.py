"""Stands in for linwise.pth, in an installation that Python reaches through `PYTHONPATH`."""

import os
import sys


def _start() -> None:
    if os.environ.get("LINWISE_RUN") == sys.prefix:
        __import__("_linwise_hook").start()

    # The installation's own module of this name still runs.
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    _start()
