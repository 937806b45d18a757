"""SciPy's own installed tests, with the planner's functions in place of SciPy's."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

# A pattern for pytest's -k, and why it cannot hold for linwise.
EXCLUDED = {
    "test_overwrite": "it requires overwriting, which linwise permits but never promises",
    "test_rank_deficient_residuals and shape_a0": "it wants SciPy 1.18's residues of one matrix",
    "TestQR and test_lwork": "it wants SciPy 1.18's warning for a keyword that linwise keeps",
    "TestLUFactor and test_hrectangular": (
        "it compares an entry that is rounding noise with LAPACK's, by relative error"
    ),
    "TestEig and test_nd_input and float32": "it wants a stack's bits to be those of each alone",
    "TestBatch and test_schur_lu and -schur": "it wants a stack's signs to be those of each alone",
    "TestBatch and test_qr_multiply and complex64": (
        "it holds our Q to within 8 roundings of LAPACK's, which depends on the BLAS's kernels"
    ),
}

SUITES = {
    "test_basic": (
        "TestSolve and not Banded and not Circulant or TestInv or TestDet or TestLstsq "
        "or TestPinv and not Symmetric or test_auto_rcond"
    ),
    "test_decomp_cholesky": "TestCholesky and not Banded or TestChoFactor or TestChoSolve",
    "test_decomp_lu": "TestLU",
    "test_decomp": (
        "TestEig and not Tridiagonal and not Banded or TestSVD or TestQR or test_svd or TestSchur"
    ),
    "test_matfuncs": "TestExpM and not Frechet and not Condition",
    "test_batch": (
        "test_solve or test_cho or test_lu or test_inv or test_det or test_eig or test_schur "
        "or test_qr or test_svd or test_lstsq or test_pinv"
    ),
}


@pytest.mark.parametrize("backend", ["cpp,numpy,scipy", "scipy"])
def test_scipys_tests_pass(backend):
    wanted = " or ".join(f"({module}.py and ({names}))" for module, names in SUITES.items())
    selection = f"({wanted})" + "".join(f" and not ({pattern})" for pattern in EXCLUDED)
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", selection]
    command += ["-p", "in_place_of_scipy", "-p", "no:cacheprovider", "--pyargs"]
    done = subprocess.run(
        command + [f"scipy.linalg.tests.{module}" for module in SUITES],
        capture_output=True,
        text=True,
        env=os.environ
        | {"PYTHONPATH": str(Path(__file__).with_name("plugins")), "LINWISE_BACKENDS": backend},
    )
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr
    assert int(re.search(r"planned calls: (\d+)", done.stdout)[1]) > 500
    print(done.stdout.splitlines()[-1])
