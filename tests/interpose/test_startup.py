"""What is loaded and set, and when, in a process that is launched or enabled."""

import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support import linwise, python

SERVED = """
import sys, numpy as np
np.linalg.inv(np.eye(3))
print(len(sys.modules["linwise"].planner.stats()) if "linwise" in sys.modules else 0)
"""


def loaded_by(source):
    """The modules that `linwise run` adds."""
    source += "; import sys; print(*sys.modules)"
    return {*linwise("run", "-c", source).stdout.split()} - {*python(source).stdout.split()}


def test_each_stage_loads_only_what_it_needs():
    assert loaded_by("pass") == {"_linwise_hook"}
    assert not loaded_by("import numpy") & {"linwise.planning", "msgspec", "pathlib", "logging"}
    by_a_call = loaded_by("import numpy; numpy.linalg.inv([[2.0]])")
    assert "linwise.tasks.solve" in by_a_call and "linwise.tasks.svd" not in by_a_call


@pytest.mark.parametrize("first", ["backends", "linalg", "core.native", "ops.base", "api.planner"])
def test_numpy_may_be_first_imported_by_one_of_our_own_modules(first):
    source = f"import linwise.{first}\n{SERVED}"
    assert linwise("run", "-c", source).stdout == "1\n"
    for option in ("--profile", "--compare"):
        assert "inv(f64[3,3]" in linwise("run", option, "-c", source).stderr


@pytest.mark.parametrize(
    ("start", "seen"),
    [
        ("", "20 10000"),
        ("os.environ.setdefault('OPENBLAS_THREAD_TIMEOUT', '25')", "25 10000"),
        ("os.environ['GOMP_SPINCOUNT'] = '7'", "20 7"),
        ("os.environ['OMP_WAIT_POLICY'] = 'active'", "20 None"),
    ],
)
def test_idle_threads_get_a_short_wait_before_they_load_unless_the_user_chose(start, seen):
    del os.environ["OPENBLAS_THREAD_TIMEOUT"]
    os.environ.pop("GOMP_SPINCOUNT", None)
    source = f"""if True:
        import os, sys
        def note(event, arguments):
            if event == "import" and arguments[0] == "numpy._core":
                print(*map(os.environ.get, ["OPENBLAS_THREAD_TIMEOUT", "GOMP_SPINCOUNT"]))
        sys.addaudithook(note)
        {start}
        exec(sys.argv[1])
        import numpy
    """
    assert linwise("run", "-c", source, "").stdout.strip() == seen
    assert python(source, "import linwise; linwise.install()").stdout.strip() == seen
    assert python(source, "from linwise import planner").stdout == python(source, "").stdout


@pytest.mark.parametrize(
    ("first", "served"),
    [
        ("import linwise; linwise.uninstall()", 0),
        ("import linwise\nwith linwise.install(any_signs=True): pass", 1),
        ("import os; os.environ['LINWISE_DISABLE'] = '1'; import linwise", 0),
    ],
)
def test_a_program_may_speak_before_it_imports_numpy(first, served):
    assert linwise("run", "-c", first + SERVED).stdout == f"{served}\n"


class Environment:
    """One of our own, which has this one's packages."""

    def __init__(self, has_pth):
        venv.create("env", symlinks=True)
        (self.folder,) = Path("env").absolute().glob("lib/*/site-packages")
        (theirs,) = map(Path, site.getsitepackages()[:1])
        (self.folder / "0.pth").write_text(str(theirs))
        for file in [*theirs.glob("*linwise*.pth"), *theirs.glob("*linwise*.start")]:
            if file.name != "linwise_enabled.pth" and (has_pth or file.name != "linwise.pth"):
                (self.folder / file.name).write_text(file.read_text())

    def run(self, *arguments, **variables):
        command, variables = ["env/bin/python", *arguments], os.environ | variables
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        return (done.stdout + done.stderr).strip()


def test_enable_routes_every_process_until_disable():
    env = Environment(has_pth=True)
    assert env.run("-c", SERVED) == "0"
    for _ in range(2):
        assert env.run("-m", "linwise", "enable").startswith("enabled")
        assert env.run("-c", SERVED) == env.run("-I", "-c", SERVED) == "1"
    assert env.run("-c", SERVED, LINWISE_DISABLE="1") == "0"
    assert env.run("-c", SERVED, LINWISE_DISABLE="0") == "1"
    assert "inv(f64[3,3]" in env.run("-m", "linwise", "run", "--profile", "-c", SERVED)
    assert python(SERVED).stdout == "0\n"
    assert env.run("-m", "linwise", "disable").startswith("disabled")
    assert env.run("-m", "linwise", "disable").startswith("it was not enabled")
    assert env.run("-c", SERVED) == "0"


def test_python_is_silent_once_an_enabled_linwise_is_removed():
    env = Environment(has_pth=True)
    env.run("-m", "linwise", "enable")
    files = {file.name: file for file in env.folder.glob("*.*")}
    del files["linwise_enabled.pth"]
    for file in files.values():
        file.unlink()
    assert env.run("-W", "error", "-c", "print(1)") == "1"


def test_run_still_routes_where_python_does_not_read_our_pth_file():
    env = Environment(has_pth=False)
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("print('customised')")
    said = env.run("-m", "linwise", "run", "-c", SERVED, PYTHONPATH="site")
    assert said.split() == ["customised", "customised", "1"]
    assert "use `linwise run`" in env.run("-m", "linwise", "enable")


def test_pythons_options_before_the_module_are_the_programs():
    command = [sys.executable, "-O", "-m", "linwise", "run", "-c", "print(__debug__)"]
    assert subprocess.check_output(command, text=True) == "False\n"
