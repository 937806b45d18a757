"""Checks a candidate before it serves a program's calls, at little cost to the program."""

from linwise.backends import BUILT_IN, Candidate
from linwise.core import interlock, native
from linwise.core.errors import one_line
from linwise.core.interruptions import own
from linwise.tasks.base import Runner
from linwise.timing.contest import Contest
from linwise.timing.failures import Rejected, Setback
from linwise.timing.stopwatch import Stopwatch
from linwise.wisdom.records import backend_of


def vetted(contest: Contest, candidate: Candidate) -> Runner | None:
    """Its runner. If it fails, the contest's `failures` say why."""
    with interlock.holding_off_forks():
        try:
            run: Runner = native.call_with_room(_check_and_build, contest, candidate)
        except Rejected as rejection:
            contest.failures[candidate.name] = type(rejection)(*rejection.args)
        except own(Exception) as error:
            contest.failures[candidate.name] = Setback(one_line(error))
        else:
            return run
    return None


def _check_and_build(contest: Contest, candidate: Candidate) -> Runner:
    """Our own kernels are tested at every size, so a small check shows that they work here."""
    small = contest.miniature()
    if backend_of(candidate.name) not in BUILT_IN or not small.candidate(candidate.name):
        contest.require_room()
        small = contest
    Stopwatch(small).check(candidate.name)
    return contest.build(candidate)
