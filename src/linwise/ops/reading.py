"""The problems that notation stands for."""

import ast

from msgspec.structs import replace

from linwise.arrays import KINDS
from linwise.core import notation
from linwise.core.errors import Unplanned, UsageError
from linwise.core.problem import Operand, Problem
from linwise.ops import op_named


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
        dtypes = op.dtypes([operand.dtype for operand in call.operands], call.flags)
        kind = max((x.kind for x in call.operands), key=lambda kind: kind != "numpy")
        pairs = zip(call.operands, dtypes, strict=True)
        operands = [replace(x.converted(dtype), kind=kind) for x, dtype in pairs]
        return op.describe(operands, call.flags)
    except Unplanned as error:
        raise type(error)(f"{typed} is not planned: {error}") from None
