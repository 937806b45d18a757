"""NumPy's and scikit-learn's own installed tests, under `linwise.install()`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

NUMPY = [
    *("numpy.linalg", "numpy._core.tests.test_multiarray", "numpy._core.tests.test_ufunc"),
    *("-k", "linalg or matmul", "-m", "not slow"),
]
SCIKIT_LEARN = ["sklearn.mixture", "sklearn.gaussian_process", "sklearn.decomposition"]


def assert_passes(selection, any_signs):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    plugins = str(Path(__file__).parent.parent / "plugins")
    done = subprocess.run(
        [*command, "-p", "under_install", "--pyargs", *selection],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": plugins, "ANY_SIGNS": "1" * any_signs},
    )
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr
    counts = re.search(r"routed calls: (\d+), of which products: (\d+)", done.stdout)
    assert int(counts[1]) > 1000 and int(counts[2]) > 10
    print(counts[0], done.stdout.splitlines()[-1])


def test_numpys_tests_pass():
    assert_passes(NUMPY, any_signs=True)


@pytest.mark.full
@pytest.mark.parametrize("any_signs", [False, True])
def test_scikit_learns_tests_pass(any_signs):
    assert_passes(SCIKIT_LEARN, any_signs)
