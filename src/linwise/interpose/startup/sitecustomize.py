"""Python imports this as a child of `linwise run` starts. It waits for NumPy's import."""

import os
import sys


def _start() -> None:
    # A child may be another Python, with another linwise or none.
    if os.environ.get("LINWISE_RUN_PREFIX") == sys.prefix:
        after_import = __import__("after_import").AfterImport
        del sys.modules["after_import"]
        # Either may be imported first, and linwise must be whole before it is used.
        after_import("numpy", lambda: "linwise" in sys.modules or __import__("linwise"))
        after_import("linwise", lambda: __import__("linwise.api.launching").api.launching.follow())

    # The installation's own module of this name still runs.
    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import.)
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
