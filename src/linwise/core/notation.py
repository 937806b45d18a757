"""Reads the problem notation. It is Python syntax, parsed by `ast` and never evaluated."""

import ast
import contextlib
import functools
import math
import threading
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from linwise.core import system
from linwise.core.errors import ImpossibleShapeError, UsageError, unknown
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Layout, Operand, Problem, dtype_name

LONGEST_PROBLEM = 1000
_MOST_AXES = 32
_EXAMPLE = "solve_triangular(f64[512,512], f64[512], lower=True)"

_DTYPES = {dtype_name(np.dtype(code)): np.dtype(code) for code in "fdFDebhiqBHIQ?"}
_DTYPES_BY_ANY_NAME = _DTYPES | {dtype.name: dtype for dtype in _DTYPES.values()}
_LAYOUTS: dict[str, Layout] = {"c": "C", "f": "F", "strided": "strided"}
_WORDS = {"true": True, "false": False, "none": None}

# Python 3.11's parser keeps its depth in one place for all threads.
_parsing = threading.RLock()
system.after_fork(lambda: globals().update(_parsing=threading.RLock()))

Sizes = Mapping[str, int]  # Names that stand for sizes, as in a workload's ranges.
Kinds = Collection[str]  # The marks of array kinds other than NumPy's.


def parse(text: str, kinds: Kinds) -> Problem:
    """The problem as typed; its op checks it and puts it in canonical form."""
    with reading(text):
        return problem_from(syntax_tree(text), {}, kinds)


def syntax_tree(text: str, brackets: bool = False) -> ast.expr:
    if len(text) > LONGEST_PROBLEM:
        raise UsageError(f"a problem may be {LONGEST_PROBLEM} characters long, not {len(text)}")
    text = " ".join(text.split())
    with _parsing:
        return ast.parse(f"({text}\n)" if brackets else text, mode="eval").body


@contextlib.contextmanager
def reading(text: str) -> Iterator[None]:
    """Turns whatever is wrong with the text into a `UsageError`."""
    try:
        yield
    except UsageError:
        raise
    except unless_interrupted(
        SyntaxError, ValueError, OverflowError, RecursionError, MemoryError
    ) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        text = " ".join(text.split())
        raise UsageError(f"cannot read {text!r}: {cause}; write it like {_EXAMPLE}") from None


def problem_from(call: ast.expr, sizes: Sizes, kinds: Kinds) -> Problem:
    if not isinstance(call, ast.Call):
        raise SyntaxError("expected a call")
    value = functools.partial(_value, sizes=sizes, kinds=kinds)
    keywords = {(keyword.arg or "**").lower(): value(keyword.value) for keyword in call.keywords}
    if len(keywords) < len(call.keywords):
        raise SyntaxError("a keyword is repeated")
    return Problem.of(_dotted_name(call.func), tuple(map(value, call.args)), keywords)


def _dotted_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(parent, name):
            return f"{_dotted_name(parent)}.{name}"
    raise SyntaxError("expected an op's name")


def _value(node: ast.expr, sizes: Sizes, kinds: Kinds) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Name(word) if word.lower() in _WORDS:
            return _WORDS[word.lower()]
        case ast.Tuple(items) | ast.List(items):
            return tuple(_value(item, sizes, kinds) for item in items)
    return _operand(node, sizes, kinds)


def _operand(
    node: ast.expr, sizes: Sizes, kinds: Kinds, layout: Layout = "C", kind: str = "numpy"
) -> Operand:
    match node:
        case ast.Attribute(inner, mark) if mark.lower() in _LAYOUTS:
            return _operand(inner, sizes, kinds, _LAYOUTS[mark.lower()], kind)
        case ast.Attribute(inner, mark) if mark.lower() in ("numpy", *kinds):
            return _operand(inner, sizes, kinds, layout, mark.lower())
        case ast.Attribute(_, mark):
            raise unknown("mark", mark, ["F", "strided", *kinds])
        case ast.Subscript(ast.Name(name), inside):
            if name.lower() not in _DTYPES_BY_ANY_NAME:
                raise unknown("dtype", name, _DTYPES)
            axes = inside.elts if isinstance(inside, ast.Tuple) else [inside]
            shape = tuple(size_from(axis, sizes) for axis in axes)
            if len(shape) > _MOST_AXES:
                raise SyntaxError(f"an operand has more than {_MOST_AXES} axes")
            dtype = _DTYPES_BY_ANY_NAME[name.lower()]
            if math.prod(shape) * dtype.itemsize >= 2**63:
                raise ImpossibleShapeError(f"{ast.unparse(node)} is larger than any array can be")
            # With at most one long axis the two orders are the same thing.
            long_axes = sum(size != 1 for size in shape)
            if long_axes == 0 or (long_axes == 1 and layout == "F"):
                layout = "C"
            return Operand(dtype, shape, layout, kind)
    raise SyntaxError(f"{ast.unparse(node)} is not an operand or a constant")


def size_from(node: ast.expr, sizes: Sizes) -> int:
    match node:
        case ast.Constant(size) if type(size) is int and size < 2**63:
            return size
        case ast.Name(name) if name.lower() in sizes:
            return sizes[name.lower()]
    raise SyntaxError(f"{ast.unparse(node)} is not a size")
