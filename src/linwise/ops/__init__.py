"""The registry of ops. To add one, write its module, list it here and in routines.pyi."""

from msgspec.structs import replace

from linwise.core import notation
from linwise.core.errors import UsageError, unknown
from linwise.core.problem import Operand, Problem
from linwise.ops.base import Op, Unplanned
from linwise.ops.cholesky import ChoFactor, Cholesky, ChoSolve
from linwise.ops.determinant import Det, Slogdet
from linwise.ops.eigh import Eigh
from linwise.ops.lu import LuFactor, LuSolve
from linwise.ops.matmul import Matmul
from linwise.ops.solve import Inv, Solve
from linwise.ops.solve_triangular import SolveTriangular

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
    )
}


def op_named(name: str) -> Op:
    if name.lower() not in OPS:
        raise unknown("op", name, OPS)
    return OPS[name.lower()]


def read_problem(text: str) -> Problem:
    """The canonical problem that a piece of notation stands for."""
    return canonical(notation.parse(text))


def canonical(typed: Problem) -> Problem:
    if "." in typed.op:
        return typed  # A user's own function.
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
        flags = ", ".join(op.defaults) or "none"
        raise UsageError(f"{typed}: {error}; its flags are {flags}") from None
    try:
        dtypes = op.dtypes([operand.dtype for operand in call.operands])
        kind = max((x.kind for x in call.operands), key=lambda kind: kind != "numpy")
        pairs = zip(call.operands, dtypes, strict=True)
        operands = [replace(x.converted(dtype), kind=kind) for x, dtype in pairs]
        return op.describe(operands, call.flags)
    except Unplanned as error:
        raise type(error)(f"{typed} is not planned: {error}") from None
