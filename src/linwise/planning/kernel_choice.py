"""The choice inside a framework's own op: one of our kernels, or that op.

It times nothing and takes no lock. The thread that asks may be the framework's, and the one that
holds a planner's lock may be waiting for it, as it does in a race of a user's function.
"""

import copy
from collections.abc import Iterator

from linwise.arrays import KINDS
from linwise.backends.base import NativeKernel
from linwise.core.problem import Problem
from linwise.executor.route import Route
from linwise.ops.base import CallOptions
from linwise.planning.chooser import Choice
from linwise.planning.decider import Decider
from linwise.planning.many_cores import may_trail_library
from linwise.planning.ranking import Ranking
from linwise.tasks.base import Task
from linwise.timing.op_problem import OpProblem
from linwise.wisdom.records import backend_of


class KernelChoice:
    """For one problem on a framework's tensors."""

    def __init__(self, decider: Decider, problem: Problem) -> None:
        tuning = decider.tuning_problem(problem)
        assert isinstance(tuning, OpProblem)
        self._decider, self.tuning = decider, tuning

    def _choices(self) -> Iterator[Choice]:
        view = self._decider.snapshot
        return self._decider.choices(self._decider.ranking(self.tuning, view), view)

    def winner(self, is_gain_expected: bool) -> Choice | None:
        """Of our kernels. None if the framework's own op is ahead, or may well be."""
        own = KINDS[self.tuning.problem.kind].backends[0]
        may_trail = may_trail_library(self.tuning.task, self.tuning.threads)
        may_guess = (is_gain_expected and not may_trail) or bool(self._decider.settings.backends)
        for choice in self._choices():
            backend = backend_of(choice.candidate)
            if backend == own or (choice.source == "estimate" and not may_guess):
                break
            if backend == "cpp":
                return choice
        return None

    def kernel(self, options: CallOptions) -> tuple[Task, NativeKernel] | None:
        """The best of ours, whether or not it wins, with a task that the caller may change."""
        varied, settings = self.tuning.with_options(options), self._decider.settings
        known = (choice.candidate for choice in self._choices())
        for names in (known, Ranking(self.tuning, {}, settings).by_prior()):
            for name in names:
                candidate = varied.candidate(name) if backend_of(name) == "cpp" else None
                if candidate and candidate.kernel:
                    return copy.copy(varied.task), candidate.kernel
        return None

    def route(self, winner: Choice | None) -> Route:
        """It only counts calls, for `stats` and for a recording."""
        decider, problem = self._decider, self.tuning.problem
        if route := decider.routed.current(key := (problem, "in its framework")):
            return route
        if decider.observer:
            decider.observer.meet(problem)
        if winner:
            route = Route(self.tuning, winner.candidate, winner.source, self.tuning.reference)
        else:
            route = Route(self.tuning, "original", "missing", None)
        return decider.routed.add(key, route)
