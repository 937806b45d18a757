"""The registry of ops, and the problems that notation stands for."""

import ast

from msgspec.structs import replace

from linwise.arrays import KINDS
from linwise.core import notation
from linwise.core.errors import Unplanned, UsageError, unknown
from linwise.core.problem import Operand, Problem
from linwise.ops.base import Op
from linwise.ops.numpy.matmul import Matmul
from linwise.ops.numpy.slogdet import Slogdet
from linwise.ops.scipy.cholesky import ChoFactor, Cholesky, ChoSolve
from linwise.ops.scipy.det import Det
from linwise.ops.scipy.eigh import Eigh, Eigvalsh
from linwise.ops.scipy.least_squares import Lstsq, Pinv
from linwise.ops.scipy.lu import LuFactor, LuSolve
from linwise.ops.scipy.qr import Qr
from linwise.ops.scipy.solve import Inv, Solve
from linwise.ops.scipy.solve_triangular import SolveTriangular
from linwise.ops.scipy.svd import Svd, Svdvals

OPS: dict[str, Op] = {
    op.name: op
    for op in (
        SolveTriangular(),
        Matmul(),
        Cholesky(),
        ChoFactor(),
        ChoSolve(),
        LuFactor(),
        LuSolve(),
        Solve(),
        Inv(),
        Det(),
        Slogdet(),
        Eigh(),
        Eigvalsh(),
        Qr(),
        Svd(),
        Svdvals(),
        Lstsq(),
        Pinv(),
    )
}


def op_named(name: str) -> Op:
    if name.lower() not in OPS:
        raise unknown("op", name, OPS)
    return OPS[name.lower()]


def read_problem(text: str) -> Problem:
    """The canonical problem that a piece of notation stands for."""
    return canonical(notation.parse(text, KINDS))


def problem_from(call: ast.expr, sizes: notation.Sizes) -> Problem:
    return canonical(notation.problem_from(call, sizes, KINDS))


def canonical(typed: Problem) -> Problem:
    if typed.is_users:
        return typed
    op = op_named(typed.op)
    try:
        call = op.call_of(typed)
        if not all(isinstance(operand, Operand) for operand in call.operands):
            raise ValueError("an operand should look like f64[8,8]")
        for name, value in typed.keywords:
            if type(op.defaults.get(name)) is bool and value not in (False, True):
                raise ValueError(f"{name} should be True or False")
        if call.out is not None:
            raise ValueError("`out` is no part of a problem")
    except (TypeError, ValueError) as error:
        flags = ", ".join((*op.defaults, *op.tolerances)) or "none"
        raise UsageError(f"{typed}: {error}; its flags are {flags}") from None
    try:
        dtypes = op.dtypes([operand.dtype for operand in call.operands])
        kind = max((x.kind for x in call.operands), key=lambda kind: kind != "numpy")
        pairs = zip(call.operands, dtypes, strict=True)
        operands = [replace(x.converted(dtype), kind=kind) for x, dtype in pairs]
        return op.describe(operands, call.flags)
    except Unplanned as error:
        raise type(error)(f"{typed} is not planned: {error}") from None
