"""Which kind of tuning problem a problem calls for."""

from linwise.core.problem import Problem
from linwise.timing.op_problem import op_problem_for
from linwise.timing.problem import TuningProblem
from linwise.wisdom.view import View


def tuning_problem_for(problem: Problem, threads: int, view: View) -> TuningProblem:
    if problem.is_users:
        from linwise.timing.variant_problem import VariantProblem

        return VariantProblem.as_recorded(problem, view)
    return op_problem_for(problem, threads)
