"""What a C plan computes, and the kernel chosen for it."""

from typing import NamedTuple

from linwise.arrays import KINDS
from linwise.backends.base import NativeKernel
from linwise.core import notation
from linwise.core.errors import Invalid, NoBackendError, Unplanned, UsageError
from linwise.core.family import Family
from linwise.core.problem import Problem
from linwise.ops import OPS
from linwise.ops.base import Op
from linwise.ops.reading import canonical
from linwise.planning.decider import Decider
from linwise.tasks.base import Task

# A status is an `int` that counts matrices, and the values above this have other meanings.
MOST_MATRICES = 2**31 - 3


class Request(NamedTuple):
    problem: Problem
    tolerances: tuple[tuple[str, float], ...]  # No part of the problem, but fixed in the library.
    op: Op
    task: Task

    @classmethod
    def read(cls, text: str) -> "Request":
        if Family.is_key(text):
            raise UsageError("a library is for one problem, not a range")
        typed = notation.parse(text, KINDS)
        try:
            problem = canonical(typed)
        except Invalid:
            raise
        except Unplanned as reason:
            raise UsageError(f"there is no native kernel: {reason}") from None
        if problem.op not in OPS:
            raise UsageError(f"there is no native kernel for {problem.op}, which is no built-in op")
        if odd := [x for x in problem.operands if (x.layout, x.kind) != ("C", "numpy")]:
            raise UsageError(f"a C plan's arrays are plain and row-major, unlike {odd[0]}")
        op = OPS[problem.op]
        tolerances, call = op.call_options(op.call_of(typed)).tolerances, op.call_of(problem)
        task = op.task(call._replace(flags={**call.flags, **dict(tolerances)}))
        if not task.has_c_plan:
            raise UsageError(f"there is no C plan for {task.beyond_formula or problem.op}")
        if task.count > MOST_MATRICES:
            raise UsageError(f"a C plan's stack may hold {MOST_MATRICES:,} matrices")
        return cls(problem, tolerances, op, task)

    def __str__(self) -> str:
        keywords = dict(self.problem.keywords + self.tolerances)
        return str(Problem.of(self.problem.op, self.problem.args, keywords))


class Choice(NamedTuple):
    candidate: str
    source: str
    kernel: NativeKernel


def choose(decider: Decider, request: Request) -> Choice:
    """Tunes, unless wisdom knows. The decider's only backend is `cpp`."""
    route = decider.plan(request.problem)
    winner = route.tuning.candidate(route.candidate)
    if not (winner and winner.kernel):
        raise NoBackendError(f"there is no native kernel for {request}")
    return Choice(winner.name, route.source, winner.kernel)
