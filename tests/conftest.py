"""Keeps every test away from the user's own wisdom, and checks that each backend was exercised."""

import importlib
import os
import shutil
import textwrap
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from support import exercised, installed_backends

# Idle BLAS threads would spin on the cores that the other test workers need.
os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# With every extra installed, these are the only reasons for which a test may not run.
KNOWN_SKIPS = {
    "the backend declines it",
    "each dtype would cost more compilations",
    "the differential test has shorter sums for it",
    "there is only one core",
    "this PyTorch has no named tensors",
    "it sets x86's control register",
    "it needs x86's AVX2",
    "it needs QEMU for x86",
    "only the superuser can make a device",
    "only the superuser can give a file away",
}
unknown_skips = {}


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("LINWISE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path / "site"))
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "3")
    monkeypatch.chdir(tmp_path)
    # A Dask cluster sets thread counts, and so would change the profile of later child processes.
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    """Installs the named classes of a module in plugins/ as a real distribution."""
    from linwise import backends

    folder = tmp_path / "plug-ins"
    metadata = folder / "trial-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: trial\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    def refresh():
        backends.plug_ins.cache_clear()
        backends.find_backend.cache_clear()

    def install(*names, module="trial_backends"):
        shutil.copy(Path(__file__).parent / f"plugins/{module}.py", folder)
        importlib.invalidate_caches()
        lines = [f"{name} = {module}:{name.title()}" for name in names]
        (metadata / "entry_points.txt").write_text("\n".join(["[linwise.backends]", *lines]))
        refresh()

    yield install
    refresh()


@pytest.fixture
def default_planner(monkeypatch):
    """Makes `linwise.planner`. Whatever the test installs ends with it."""
    import linwise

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


@pytest.fixture
def large_budget(monkeypatch):
    """For a first call that must race, however busy the machine is."""
    monkeypatch.setattr("linwise.planning.budget.CAPACITY", 1)


@pytest.fixture
def jax():
    """With 64 bits."""
    module = pytest.importorskip("jax")
    before = module.config.jax_enable_x64
    module.config.update("jax_enable_x64", True)
    yield module
    module.config.update("jax_enable_x64", before)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long tests and the full cross")
    parser.addoption("--gpu", action="store_true", help="run the tests that need a GPU")
    parser.addoption(
        "--every-backend",
        action="store_true",
        help="fail unless the contract table ran every installed backend",
    )
    parser.addoption(
        "--only-known-skips",
        action="store_true",
        help="fail if a test is skipped for a reason that KNOWN_SKIPS does not list",
    )


def pytest_collection_modifyitems(config, items):
    for marker in [name for name in ("full", "gpu") if not config.getoption(f"--{name}")]:
        items[:] = [item for item in items if not item.get_closest_marker(marker)]


def pytest_runtest_logreport(report):
    if report.skipped:
        reason = getattr(report, "wasxfail", None) or report.longrepr[2].removeprefix("Skipped: ")
        if reason not in KNOWN_SKIPS:
            unknown_skips[report.nodeid] = reason


pytest_collectreport = pytest_runtest_logreport


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node, error):
    exercised.update(getattr(node, "workeroutput", {}).get("exercised", ()))


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["exercised"] = sorted(exercised)
        return
    idle = sorted(set(installed_backends()) - exercised)
    if idle and session.config.getoption("--every-backend"):
        print(f"\nnever exercised: {', '.join(idle)}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    if unknown_skips and session.config.getoption("--only-known-skips"):
        print("", *(f"skipped {test}: {why}" for test, why in unknown_skips.items()), sep="\n")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
