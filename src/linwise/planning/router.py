"""A planner's routes: one for each problem it has met lately."""

import os
import threading
import time
import weakref
from collections.abc import Callable

from linwise.backends import backend_named
from linwise.core import interlock, native, system
from linwise.core.problem import Problem
from linwise.executor.route import Route
from linwise.ops import OPS
from linwise.planning.chooser import Chooser
from linwise.planning.settings import Settings
from linwise.timing.contest import Contest, OpContest

MOST_ROUTES = 4096
_PAUSE_A_ROUTE = 2e-5

_routers: "weakref.WeakSet[Router]" = weakref.WeakSet()


class Router:
    def __init__(self, settings: Settings) -> None:
        self.chooser = Chooser(settings, self._seconds_worked)
        self.routes: dict[Problem, Route] = {}
        self.lock = threading.RLock()
        self._retired_seconds = self._counted_seconds = self._recount_at = 0.0
        self._recorder = None
        if path := os.environ.get("LINWISE_RECORD"):
            from linwise.workload.recorder import Recorder

            self._recorder = Recorder(path)
        _routers.add(self)

    def contest(self, problem: Problem) -> Contest:
        knowledge = self.chooser.knowledge
        if problem.op not in OPS:
            from linwise.functions.contest import VariantContest

            return VariantContest.as_recorded(problem, knowledge.entry(str(problem)))
        if problem.operands[0].kind == "tf":
            backend_named("tf_eager").require()
            from linwise.arrays.tensorflow_tensors import TensorContest

            return TensorContest(problem, knowledge.profile.threads)
        return OpContest(problem, knowledge.profile.threads)

    def route(
        self, problem: Problem, at_once: bool = False, contest: Callable[[], Contest] | None = None
    ) -> Route:
        old = self.routes.get(problem)
        if old and not old.has_expired and not at_once:
            return old
        with self.lock:
            if (newer := self.routes.get(problem)) and newer is not old and not at_once:
                return newer
            if self._recorder:
                self._recorder.meet(problem)
            # Users' own code and TensorFlow's tapes belong to the caller's thread.
            if contest:
                route = self.chooser.route(contest(), at_once)
            elif any(operand.kind == "tf" for operand in problem.operands):
                route = self._choose(problem, at_once)
            else:
                route = native.call_with_room(self._choose, problem, at_once)
            if old := self.routes.pop(problem, None):
                route.succeed(old)
            elif len(self.routes) >= MOST_ROUTES:
                retired = self.routes.pop(next(iter(self.routes)))
                retired.expire_after(0)
                self._retired_seconds += retired.calls * retired.seconds
            if self._recorder:
                self._recorder.follow(route)
            self.routes[problem] = route
            return route

    def _choose(self, problem: Problem, at_once: bool) -> Route:
        with interlock.holding_off_forks():
            return self.chooser.route(self.contest(problem), at_once)

    def expire_all(self) -> None:
        """The next call of each problem chooses again."""
        for route in list(self.routes.values()):
            route.expire_after(0)

    def _seconds_worked(self) -> float:
        """A program that keeps meeting new problems would spend its time adding this up."""
        if time.monotonic() >= self._recount_at:
            served = sum(route.calls * route.seconds for route in self.routes.values())
            self._counted_seconds = self._retired_seconds + served
            self._recount_at = time.monotonic() + len(self.routes) * _PAUSE_A_ROUTE
        return self._counted_seconds


def expire_every_route() -> None:
    for router in list(_routers):
        router.expire_all()


def _start_afresh_in_child() -> None:
    """Another thread may have held the lock, and some backends do not survive a fork."""
    for router in _routers:
        router.lock = threading.RLock()
    expire_every_route()


system.after_fork(_start_afresh_in_child)
