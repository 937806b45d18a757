"""The oldest version of each library that linwise works with, as in pyproject.toml.

An installer enforces them only for the extras that it was asked for, and only at that time.
"""

import importlib

from linwise.core.errors import UsageError

FLOORS = {
    "numpy": "2.0",
    "scipy": "1.17.1",
    "numba": "0.61",
    "tensorflow": "2.22",
    "torch": "2.6",
    "jax": "0.10.2",
}


def why_too_old(package: str, version: str | None = None) -> str | None:
    """Without a version it imports the package."""
    if package not in FLOORS:
        return None
    version, floor = version or importlib.import_module(package).__version__, FLOORS[package]
    if _numbers(version) >= _numbers(floor):
        return None
    return f"linwise needs {package} {floor} or later, and {version} is installed; upgrade it"


def require(package: str) -> None:
    if reason := why_too_old(package):
        raise UsageError(reason)


def _numbers(version: str) -> tuple[int, ...]:
    from numpy.lib import NumpyVersion

    parsed = NumpyVersion(version if version.count(".") > 1 else f"{version}.0")
    return parsed.major, parsed.minor, parsed.bugfix
