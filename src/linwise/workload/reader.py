"""Reads workload files. docs/deployment.md has the format."""

import ast
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from linwise import notation
from linwise.errors import UsageError, cause_of
from linwise.ops import canonical
from linwise.planning.knowledge import shipped_folder
from linwise.problem import Problem
from linwise.textfile import read_text

Workload: TypeAlias = Counter[Problem]  # Calls by problem.

LARGEST_FILE = 8 * 2**20
MOST_PROBLEMS = 100_000
_KEYWORDS = re.compile(r"(?<=[\s)])(for|in)(?=[\s(\[])", re.IGNORECASE)


def read_workload(name: Path) -> Workload:
    """Reads a file or, if there is none of that name, a stock workload."""
    path = name
    if not name.exists():
        stock = {file.stem: file for file in sorted(shipped_folder().glob("workloads/*.txt"))}
        if str(name) not in stock:
            raise UsageError(f"there is no file {name}; the stock workloads are {', '.join(stock)}")
        path = stock[str(name)]
    try:
        # Only a comment can validly hold a byte that is not ASCII.
        text = read_text(path, LARGEST_FILE, errors="replace")
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {cause_of(error)}") from None
    workload: Workload = Counter()
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            workload.update(read_line(line, room=MOST_PROBLEMS - len(workload)))
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
    return workload


def read_line(line: str, room: int = MOST_PROBLEMS) -> Workload:
    if not (text := line.partition("#")[0].strip()):
        return Counter()
    text = _KEYWORDS.sub(lambda word: word[0].lower(), text)
    return notation.read_expression(text, lambda tree: _expand(tree, room), brackets=True)


def _expand(tree: ast.expr, room: int) -> Workload:
    loops: dict[str, Sequence[int]] = {}
    if isinstance(tree, ast.GeneratorExp):
        loops, tree = dict(map(_loop, tree.generators)), tree.elt
    if math.prod(map(len, loops.values())) > room:
        raise UsageError(f"a workload may hold {MOST_PROBLEMS:,} problems")
    calls = 1
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Mult):
        calls, tree = notation.size_from(tree.right, {}), tree.left
    workload: Workload = Counter()
    for sizes in itertools.product(*loops.values()):
        named = dict(zip(loops, sizes, strict=True))
        workload[canonical(notation.problem_from(tree, named))] += calls
    return workload


def _loop(clause: ast.comprehension) -> tuple[str, Sequence[int]]:
    sizes: Sequence[int] = ()
    match clause.iter:
        case ast.Tuple(items) | ast.List(items):
            sizes = [notation.size_from(item, {}) for item in items]
        case ast.Call(ast.Name(name), bounds, []) if (
            name.lower() == "range" and 0 < len(bounds) < 4
        ):
            sizes = range(*(notation.size_from(bound, {}) for bound in bounds))
    if not sizes or clause.ifs or not isinstance(clause.target, ast.Name):
        raise UsageError("sizes go like `for n in range(8, 65, 8)` or `for n in (3, 4, 6)`")
    return clause.target.id.lower(), sizes
