"""Checks a candidate before it serves a program's calls, at little cost to the program."""

from linwise.backends import BUILT_IN, Candidate
from linwise.core import interlock, native
from linwise.core.errors import one_line
from linwise.core.interruptions import unless_interrupted
from linwise.tasks.base import Runner
from linwise.timing.failures import Rejected, TransientFailure
from linwise.timing.problem import TuningProblem
from linwise.timing.stopwatch import Stopwatch
from linwise.wisdom.records import backend_of


def vetted(tuning: TuningProblem, candidate: Candidate) -> Runner | None:
    """Its runner. If it fails, the tuning problem's `failures` say why."""
    with interlock.holding_off_forks():
        try:
            run: Runner = native.call_with_stack(_check_and_build, tuning, candidate)
        except Rejected as rejection:
            tuning.failures[candidate.name] = type(rejection)(*rejection.args)
        except unless_interrupted(Exception) as error:
            tuning.failures[candidate.name] = TransientFailure(one_line(error))
        else:
            return run
    return None


def _check_and_build(tuning: TuningProblem, candidate: Candidate) -> Runner:
    """Our own kernels are tested at every size, so a small check shows that they work here."""
    small = tuning.miniature()
    if backend_of(candidate.name) not in BUILT_IN or not small.candidate(candidate.name):
        tuning.require_room()
        small = tuning
    Stopwatch(small).check(candidate.name)
    return tuning.build(candidate)
