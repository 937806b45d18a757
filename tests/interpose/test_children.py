"""Under `linwise run`, child processes are routed too."""

from pathlib import Path

import pytest
from support import linwise

WORK = """
    import sys
    import numpy as np

    def work(size):
        a = np.arange(20.0 * size**2).reshape(20, size, size) % 7
        np.linalg.eigh(a @ a.mT)
        stats = sys.modules["linwise"].planner.stats() if "linwise" in sys.modules else {}
        return sorted(key.split("(")[0] for key in stats if f"{size},{size}]" in key)
"""
POOLS = """
    import multiprocessing, subprocess, sys, joblib
    from work import work

    if __name__ == "__main__":
        work(2)
        for method in ("fork", "spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(*pool.apply(work, [3]), flush=True)
        print(*joblib.Parallel(2)([joblib.delayed(work)(3)])[0], flush=True)
        subprocess.run([sys.executable, "-c", "import linwise, work; print(*work.work(3))"])
"""


@pytest.fixture(autouse=True)
def work(write):
    write(WORK, "work.py")


def test_every_kind_of_child_is_routed_with_the_same_options(write):
    done = linwise("run", "--any-signs", write(POOLS))
    assert done.stdout.splitlines() == ["eigh matmul"] * 5 and not done.stderr


def test_a_child_in_another_folder_learns_into_its_parents_store(write):
    Path("elsewhere").mkdir()
    source = """
        import subprocess, sys
        child = "import numpy as np; np.linalg.det(np.ones((20, 3, 3)) + np.eye(3))"
        subprocess.run([sys.executable, "-c", child], cwd="elsewhere", check=True)
    """
    linwise("run", "--wisdom", "own.json", write(source), LINWISE_EFFORT="measure")
    assert "f64[20,3,3]" in Path("own.json").read_text()


def test_the_profile_counts_every_child(write):
    report = linwise("run", "--profile", write(POOLS)).stderr
    assert "12 calls on 4 problems" in report and "the sum over 6 processes" in report


def test_a_child_without_numpy_loads_nothing_and_keeps_its_own_sitecustomize(write):
    Path("site").mkdir()
    write("import os; os.environ['CUSTOMISED'] = str(os.getpid())", "site/sitecustomize.py")
    child = """
        import os, sys
        print(os.environ["CUSTOMISED"] == str(os.getpid()), "linwise" in sys.modules)
        print(any("interpose" in folder for folder in sys.path))
    """
    write(child, "child.py")
    write("import subprocess, sys; subprocess.run([sys.executable, 'child.py'])")
    done = linwise("run", "program.py", PYTHONPATH=str(Path("site").absolute()))
    assert done.stdout.split() == ["True", "False", "False"]


def test_uninstall_ends_it_for_later_children_too(write):
    source = """
        import subprocess, sys, linwise
        linwise.uninstall()
        subprocess.run([sys.executable, "-c", "import linwise, work; print(work.work(3))"])
    """
    assert linwise("run", write(source)).stdout.split() == ["[]"]


def test_under_wisdom_only_a_new_interpreter_runs_what_has_no_wisdom(write):
    source = """
        import subprocess, sys
        subprocess.run([sys.executable, "-c", "import numpy as np; print(np.linalg.inv([[4.]]))"])
    """
    assert linwise("run", write(source), LINWISE_WISDOM_ONLY="1").stdout == "[[0.25]]\n"
