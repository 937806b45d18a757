"""Calls of a TensorFlow function that differ only in sizes and Python floats, and share choices."""

import copy
import functools
import math
from collections.abc import Hashable, Sequence
from time import perf_counter
from typing import Any, TypeAlias

import tensorflow as tf

from linwise.core.caches import slots
from linwise.core.errors import Unplanned
from linwise.executor.route import Route
from linwise.functions.choice import Choice
from linwise.functions.mode_problem import ModeProblem, Subject
from linwise.functions.modes import AHEAD_OF_TIME, EAGER, GRAPH, XLA, is_numpy
from linwise.functions.runners import Runners
from linwise.tasks.base import Runner
from linwise.timing.variant_problem import FARTHEST_BATCH, VariantProblem

Sizes: TypeAlias = tuple[tuple[int, ...], ...]

# Each member may cost a compilation. Beyond the first few, a step's must earn that. Those of a
# function without effects stay in the graph, since a later change of mode would change bits.
_FREE_MEMBERS, _CALLS_TO_EARN = 8, 100


class _Member:
    """The calls that one trace serves."""

    def __init__(self, choice: Choice | None, is_deferred: bool, has_new_floats: bool) -> None:
        self.choice, self.calls_to_wait = choice, _CALLS_TO_EARN * is_deferred
        # A graph is traced again for each float that it holds as a constant.
        self.meanwhile = EAGER if has_new_floats else GRAPH
        self.runners: dict[str, Runner] = {}  # By the mode that was asked for.
        self.run: Runner | None = None  # Once nothing is left to decide.
        self.route: Route | None = None


class Family:
    def __init__(self, subject: Subject, arguments: Any, floats: Sequence[float]) -> None:
        self._subject, self._first_floats, self._may_lift = subject, floats, True
        self._runners = Runners(subject, any(map(is_numpy, tf.nest.flatten(arguments))))
        self._forget_members()
        self._choices: list[tuple[Sizes, Choice]] = []
        self._is_untuned = False
        self._untuned_route: Route | None = None  # It only counts calls.
        self._before_lifting: Family | None = None  # It keeps its floats, and so their bits.

    def _forget_members(self) -> None:
        self._members, self._member_count = slots(), 0
        self._first_members: dict[Choice | None, _Member] = {}

    @property
    def has_effects(self) -> bool:
        return self._runners.has_effects

    def serve(self, sizes: Sizes, floats: list[float], args: Any, kwargs: Any) -> Any:
        if (earlier := self._before_lifting) and not earlier._changed(floats):
            return earlier.serve(sizes, floats, args, kwargs)
        constants = [x.hex() for i, x in enumerate(floats) if i not in self._runners.lifted]
        member: _Member | None = next(iter(self._members(key := (sizes, *constants))), None)
        if member and member.route and member.route.is_retired:
            self._forget_members()
            self._choices, member = [], None
        if member is None:
            choice, changed = self._nearest_choice(sizes), self._changed(floats)
            if choice and changed and self._may_lift and (choice.is_open or choice.mode != EAGER):
                return self._lift(choice, sizes, floats, args, kwargs)
            is_deferred = self._member_count >= _FREE_MEMBERS and bool(choice)
            choice = choice or self._new_choice(sizes, args, kwargs)
            member = _Member(choice, is_deferred and self.has_effects, bool(changed))
            self._members(key)[:] = [member]
            if choice and is_deferred and not self.has_effects and choice.mode != EAGER:
                member.runners[choice.mode] = self._runners.plain
            self._first_members.setdefault(choice, member)
            self._member_count += 1
        if member.route:
            member.route.count_call()
        if member.run:
            return member.run(args, kwargs)
        member.calls_to_wait -= 1
        return self._unsettled(member, key, args, kwargs)

    def settled(self, sizes: Sizes) -> tuple[Route, Runner] | None:
        """For calls without floats, once nothing is left to decide."""
        member = next(iter(self._members((sizes,))), None)
        return (member.route, member.run) if member and member.route and member.run else None

    def _nearest_choice(self, sizes: Sizes) -> Choice | None:
        """A step is tuned once. Another function may be another matter at a very different size."""
        for theirs, choice in self._choices:
            pairs = [*zip(sizes, theirs, strict=True)]
            is_alike = self._subject.modes.is_for_any_size or all(x[1:] == y[1:] for x, y in pairs)
            low, high = sorted(1 + sum(map(math.prod, each)) for each in (sizes, theirs))
            if choice.tuning.has_effects or (is_alike and high <= FARTHEST_BATCH * low):
                return choice
        return None

    def _new_choice(self, sizes: Sizes, args: Any, kwargs: Any) -> Choice | None:
        if self._is_untuned or (tuning := self._tuning_problem(args, kwargs)) is None:
            # Tracing again at each new size would cost more than any call.
            self._is_untuned = not self._choices
            return None
        self._choices.append((sizes, choice := Choice(self._subject, tuning)))
        return choice

    def _tuning_problem(self, args: Any, kwargs: Any) -> ModeProblem | None:
        try:
            tuning = ModeProblem(self._subject, args, kwargs)
        except Unplanned:
            return None
        self._runners.has_effects |= tuning.has_effects
        self._runners.has_loops |= tuning.has_loops
        return tuning

    def _unsettled(self, member: _Member, key: Hashable, args: Any, kwargs: Any) -> Any:
        if (choice := member.choice) is None:
            return self._untuned(args, kwargs)
        in_mode = functools.partial(self._in_mode, member, args, kwargs)
        with choice.lock:
            choice.route.count_call()
            is_waiting = member.calls_to_wait >= 0
            if choice.is_open and not (is_waiting and member.meanwhile == EAGER):
                return choice.try_out(key, self._runners, (args, kwargs), in_mode)
            if is_waiting:
                return in_mode(choice.mode)
            return self._settle(member, choice, args, kwargs)

    def _untuned(self, args: Any, kwargs: Any) -> Any:
        if self._untuned_route is None:
            tuning = VariantProblem(self._subject.problem(args, kwargs), [])
            mode = XLA if self._subject.modes.jit_compile else GRAPH
            self._untuned_route = self._subject.decider.untuned(tuning, mode)
        self._untuned_route.count_call()
        return self._runners.plain(args, kwargs)

    def _settle(self, member: _Member, choice: Choice, args: Any, kwargs: Any) -> Any:
        tuning, mode = choice.tuning, choice.mode
        is_its_own = (
            self._first_members.setdefault(choice, member) is member and not self._runners.lifted
        )
        if not (tuning.has_effects or is_its_own or self._runners.lifted):
            return self._settle_by_nearest(member, choice, args, kwargs)
        if mode == AHEAD_OF_TIME and is_its_own and (winner := tuning.candidate(mode)):
            member.runners[mode] = tuning.build(winner)
        result = self._in_mode(member, args, kwargs, mode)
        member.run, member.route = member.runners[mode], choice.route
        return result

    def _settle_by_nearest(self, member: _Member, nearest: Choice, args: Any, kwargs: Any) -> Any:
        """Its own wisdom comes first. Else it leaves a record, so that `wisdom_only` serves it."""
        decider, mode = self._subject.decider, nearest.mode
        if (tuning := self._tuning_problem(args, kwargs)) is None:
            member.choice = None
            return self._unsettled(member, None, args, kwargs)
        with decider.lock:
            is_known = any(decider.ranking(tuning).serving_order())
        if is_known or tuning.has_effects or not tuning.candidate(mode):
            tuning.is_timed_on_samples = not is_known and not tuning.has_effects
            member.choice = Choice(self._subject, tuning)
            return self._unsettled(member, None, args, kwargs)
        start = perf_counter()
        result = self._in_mode(member, args, kwargs, mode)
        if nearest.route.source not in ("estimate", "untuned"):
            decider.direct.note_call(tuning, mode, perf_counter() - start)
        member.run, member.route = member.runners[mode], nearest.route
        return result

    def _in_mode(self, member: _Member, args: Any, kwargs: Any, mode: str) -> Any:
        asked = member.meanwhile if member.calls_to_wait >= 0 and mode != EAGER else mode
        if run := member.runners.get(asked):
            return run(args, kwargs)
        member.runners[asked], result = self._runners.first_call(asked, args, kwargs)
        return result

    def _changed(self, floats: Sequence[float]) -> list[int]:
        """The places of those that graphs hold as constants, with another value."""
        pairs = enumerate(zip(floats, self._first_floats, strict=True))
        return [i for i, (x, y) in pairs if i not in self._runners.lifted and x.hex() != y.hex()]

    def _lift(self, choice: Choice, sizes: Sizes, floats: list[float], *arguments: Any) -> Any:
        mode = XLA if choice.mode in (XLA, AHEAD_OF_TIME) else GRAPH
        lifting = self._runners.lifting(self._changed(floats))
        with choice.lock:
            result, faults = lifting.rehearsed([mode], arguments)
        self._may_lift = faults == {}
        if self._may_lift:
            self._before_lifting = None if self.has_effects else copy.copy(self)
            self._runners = lifting
            self._forget_members()
        if not self.has_effects:
            return self.serve(sizes, floats, *arguments)
        choice.route.count_call()
        return result
