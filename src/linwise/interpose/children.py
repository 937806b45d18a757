"""What a child process needs in its environment to be run as its parent is."""

import json
import os
import sys
from pathlib import Path
from typing import Any

_STARTUP = str(Path(__file__).with_name("startup"))
_PREFIX, _OPTIONS = "LINWISE_RUN_PREFIX", "LINWISE_RUN_OPTIONS"


def pass_on(options: dict[str, Any]) -> None:
    os.environ.update({_PREFIX: sys.prefix, _OPTIONS: json.dumps(options)})
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *_other_folders()])


def inherited() -> dict[str, Any] | None:
    options: dict[str, Any] | None = json.loads(os.environ.get(_OPTIONS, "null"))
    return options


def stop_passing_on() -> None:
    if os.environ.pop(_OPTIONS, None):
        os.environ.pop(_PREFIX, None)
        folders = _other_folders()
        os.environ.pop("PYTHONPATH", None)
        if folders:
            os.environ["PYTHONPATH"] = os.pathsep.join(folders)


def _other_folders() -> list[str]:
    path = os.environ.get("PYTHONPATH")
    return [folder for folder in path.split(os.pathsep) if folder != _STARTUP] if path else []
