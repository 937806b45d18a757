import textwrap
from pathlib import Path

import pytest

import linwise


@pytest.fixture
def default_planner(monkeypatch):
    """Makes `linwise.planner`. Whatever the test installs ends with it."""

    def make(**settings):
        planner = linwise.Planner(**{"wisdom": ":memory:", "effort": "estimate"} | settings)
        monkeypatch.setitem(vars(linwise), "planner", planner)
        return planner

    yield make
    linwise.uninstall()


@pytest.fixture
def write():
    def write(source, name="program.py"):
        Path(name).write_text(textwrap.dedent(source))
        return name

    return write
