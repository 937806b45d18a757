"""Which kind of contest a problem calls for."""

from linwise.core.problem import Problem
from linwise.timing.contest import Contest
from linwise.timing.op_contest import OpContest, TensorContest
from linwise.timing.variant_contest import VariantContest
from linwise.wisdom.view import View


def contest_for(problem: Problem, threads: int, view: View) -> Contest:
    if problem.is_users:
        return VariantContest.as_recorded(problem, view)
    return (OpContest if problem.kind == "numpy" else TensorContest)(problem, threads)
