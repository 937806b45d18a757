"""What a native job can describe, and what a kernel refuses."""

import numpy as np
import pytest

from linwise.backends import kernels
from linwise.core.problem import Operand
from linwise.tasks.blocks import Block
from linwise.tasks.cholesky import Cholesky
from linwise.tasks.eigh import Eigh
from linwise.tasks.matmul import Matmul

DOUBLE = np.dtype(np.float64)


def test_a_job_has_any_number_of_results_and_axes():
    a = np.random.default_rng(0).random((2, 3, 2, 2, 3, 2, 4, 4))[:, ::-1, :, ::-1]
    task = Matmul(a, a)
    task.results += (Block(DOUBLE, a.shape),) * 9
    product, *others = kernels.bind(task, "matmul")(a, a)
    np.testing.assert_allclose(product, a @ a)
    assert [other.shape for other in others] == [a.shape] * 9


def test_a_float_option_reaches_the_kernel():
    a = np.array([[9.0, -2], [-2, 12]])  # Its second vector is (-1, 2), or the opposite.
    task = Eigh(a, lower=True, check_finite=True)
    for share, leader in ((0.4, 0), (0.6, 1)):
        task.options["leading_share"] = share
        assert kernels.bind(task, "eigh_lanes")(a)[1][leader, 1] > 0


def test_a_missing_option_is_named():
    task = Cholesky(np.eye(2), lower=True, check_finite=True)
    del task.options["lower"]
    with pytest.raises(ValueError, match="needs the option lower"):
        kernels.bind(task, "cholesky")


@pytest.mark.parametrize(
    ("kernel", "dtype", "n", "reason"),
    [("cholesky_lanes", "d", 49, "above 48 rows"), ("eigh_lanes", "D", 17, "above 16 rows")],
)
def test_a_kernel_knows_and_enforces_its_own_limits(kernel, dtype, n, reason):
    task = Cholesky(Operand(np.dtype(dtype), (n, n)), lower=True, check_finite=True)
    assert reason in kernels.objection(task, kernel)
    with pytest.raises(ValueError, match=reason):
        kernels.bind(task, kernel)
