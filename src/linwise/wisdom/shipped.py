"""The workloads that come with linwise."""

from pathlib import Path


def shipped_folder() -> Path:
    """The project's wisdom/ folder, as installed."""
    from importlib.resources import files

    return Path(str(files("linwise") / "data"))
