"""Which kind of contest a problem calls for."""

from collections.abc import Callable

from linwise.backends import backend_named
from linwise.core.problem import Problem
from linwise.ops import OPS
from linwise.timing.contest import Contest, OpContest
from linwise.timing.variant_contest import VariantContest
from linwise.wisdom.records import Entry


def contest_for(problem: Problem, threads: int, recorded: Callable[[str], Entry]) -> Contest:
    if problem.op not in OPS:
        return VariantContest.as_recorded(problem, recorded(str(problem)))
    if needs_callers_thread(problem):
        backend_named("tf_eager").require()
        from linwise.arrays.tensorflow_tensors import TensorContest

        return TensorContest(problem, threads)
    return OpContest(problem, threads)


def needs_callers_thread(problem: Problem) -> bool:
    return any(operand.kind == "tf" for operand in problem.operands)
