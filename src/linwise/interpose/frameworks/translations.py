"""What each framework's table of translations provides, and what they share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from linwise.core.errors import Unplanned
from linwise.core.problem import Array, Operand
from linwise.interpose.frameworks.plans import Convention, Plan
from linwise.interpose.frameworks.values import Value


class GateCall(NamedTuple):
    """What the gate asks about. Its `compute` lasts only until it has an answer."""

    kind: str  # The framework's mark in the notation.
    name: str  # Of the original.
    flags: tuple[int, ...]
    operands: tuple[Operand, ...]  # Empty if our kernels cannot read one of them.
    length: int  # Unless it is 0, the answer serves the size class of this first axis.
    is_large: bool
    # Takes operands, and a plan's text or None for the original. Gives no results if it fails.
    compute: Callable[[tuple[Array, ...], str | None], tuple[Array, ...]]


class Translations(NamedTuple):
    """Each takes the original's name."""

    # A translation takes a plan to fill in, the operands and the flags. It may raise `Unplanned`.
    translation: Callable[[str], Callable[..., None]]
    conventions: Callable[[str], Sequence[Convention]]  # The likeliest first.
    needs_trial: Callable[[str], bool] = lambda name: False
    most_threads: Callable[[], int | None] = lambda: None

    def plan(self, call: GateCall, convention: Convention, any_signs: bool) -> Plan:
        translate = self.translation(call.name)
        plan = Plan(call.kind, call.operands, convention, any_signs)
        arguments = (plan, *plan.operands, *call.flags)
        translate(*arguments[: translate.__code__.co_argcount])
        return plan


def require_usual(holds: object) -> None:
    if not holds:
        raise Unplanned("its arguments are unusual")


def substituted(
    plan: Plan, a: Value, b: Value, *, lower: bool, left: bool, trans: int, unit: bool
) -> Value:
    """`trans` is SciPy's. X A = B is the transpose of a system in A's transpose."""
    if not left:
        a, b, lower = a.mT, b.mT, not lower
    x: Value = plan.compute("solve_triangular", a, b, trans=trans, lower=lower, unit_diagonal=unit)
    return x if left else x.mT
