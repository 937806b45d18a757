"""Answers the gate: for each kind of call, a plan or the reason for leaving it to the original."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from linwise.arrays import KINDS
from linwise.core import interlock, native, size_classes
from linwise.core.errors import Unplanned
from linwise.core.isolation import Isolation
from linwise.core.problem import Array, Operand, Problem
from linwise.interpose.frameworks import gate, trials
from linwise.interpose.frameworks.plan_text import text_of
from linwise.interpose.frameworks.plans import Convention, Plan
from linwise.interpose.frameworks.prior import is_gain_expected
from linwise.interpose.frameworks.translations import GateCall, Translations
from linwise.interpose.tally import Line
from linwise.ops.base import CallOptions
from linwise.ops.translation import FreeSigns
from linwise.planning.decider import Decider
from linwise.planning.kernel_choice import KernelChoice


class Report(NamedTuple):
    line: Line
    computed: Sequence[int] = ()  # The numbers of the results to compare.


class Verdict(NamedTuple):
    plan: str | None = None
    meter: Array | None = None
    report: Report | None = None


def decide(kind: str, name: str, owner: int, flags: Any, arrays: Any, *others: Any) -> Verdict:
    """`owner` is the number of the planner that traced the call, or 0."""
    is_readable = all(x is not None for x in arrays)
    operands = tuple(Operand.of(x, kind) for x in arrays) if is_readable else ()
    call, setting = GateCall(kind, name, flags, operands, *others), gate.setting
    is_watched = bool(setting and setting.watcher)
    find_decider: Callable[[], Decider]
    if planner := gate.planners.get(owner):
        find_decider, any_signs = lambda: planner, True  # Its formula goes on to set the signs.
    elif setting:
        find_decider, any_signs = setting.decider, setting.any_signs
    else:
        return Verdict()

    def verdict() -> Verdict:
        if not native.frameworks():
            return Verdict()
        return _Server(call, find_decider(), any_signs, is_watched).verdict()

    with Isolation(), np.errstate(all="ignore"):
        return interlock.undisturbed(verdict)


def observe(verdict: Verdict, seconds: float, routed_seconds: float, *results: Any) -> None:
    if gate.setting and gate.setting.watcher and (report := verdict[2]):
        compared = [tuple(x[i] for i in report.computed) if all(results) else () for x in results]
        gate.setting.watcher.note_call(report.line, seconds, routed_seconds, *compared)


@functools.cache
def _translations(kind: str) -> Translations:
    module = importlib.import_module(f"{__package__}.{KINDS[kind].package}_calls")
    translations: Translations = module.TRANSLATIONS
    return translations


class _Server:
    def __init__(self, call: GateCall, decider: Decider, any_signs: bool, is_watched: bool) -> None:
        self._decider, self._any_signs, self._is_watched = decider, any_signs, is_watched
        self._translations = _translations(call.kind)
        # A report or a recording must have the sizes that the program used.
        self._call = call if is_watched or decider.observer else _largest_of_class(call)
        self._choice_for = functools.cache(functools.partial(KernelChoice, decider))

    def verdict(self) -> Verdict:
        call = self._call
        try:
            return self._planned()
        except FreeSigns as signs:
            line = Line(str(signs.problem), signs.problem, str(signs))
        except Unplanned as reason:
            shown = ", ".join(map(repr, call.operands)) or "..."
            line = Line(f"{call.name}({shown})", reason=str(reason))
        return Verdict(report=Report(line))

    def _planned(self) -> Verdict:
        call, translations = self._call, self._translations
        if not call.operands or call.operands[0].dtype.kind == "i":
            raise Unplanned("an operand has an unusual dtype, or a lazy sign or conjugate")
        conventions = translations.conventions(call.name)
        plan = translations.plan(call, conventions[0], self._any_signs)
        problem = plan.problem
        assert problem
        if not call.is_large:
            return Verdict(report=Report(Line(str(problem), reason="too small to gain")))
        choice = self._choice_for(problem)
        winner = choice.winner(is_gain_expected(call.kind, choice.tuning.task))
        if winner:
            if translations.needs_trial(call.name):
                plan = self._agreeing(problem, conventions)
            text = text_of(plan, self._kernel_for, translations.most_threads())
            report = Report(Line(str(problem), problem), plan.computed)
        else:
            text, report = None, Report(Line(str(problem), reason="no gain is known"))
        return Verdict(text, None if self._is_watched else choice.route(winner).meter, report)

    def _agreeing(self, problem: Problem, conventions: Sequence[Convention]) -> Plan:
        call, translations = self._call, self._translations
        for convention in conventions:
            plan = translations.plan(call, convention, self._any_signs)
            text_for = functools.partial(self._text_for, convention)
            if trials.agrees(call, plan, text_for, self._any_signs):
                return plan
        if plan.has_signs and not self._any_signs:
            raise FreeSigns(problem)
        raise Unplanned("this version's results are not those that linwise knows")

    def _text_for(self, convention: Convention, call: GateCall) -> str:
        return text_of(self._translations.plan(call, convention, self._any_signs), self._kernel_for)

    def _kernel_for(self, problem: Problem, options: CallOptions) -> Any:
        return self._choice_for(problem).kernel(options)


def _largest_of_class(call: GateCall) -> GateCall:
    """Every call with its key must get the same verdict, whichever comes first."""
    if call.length <= size_classes.LARGEST_EXACT:
        return call
    longest = size_classes.largest_of_class((call.length,))
    operands = (
        replace(x, shape=(*longest, *x.shape[1:])) if x.shape[:1] == (call.length,) else x
        for x in call.operands
    )
    return call._replace(operands=tuple(operands))
