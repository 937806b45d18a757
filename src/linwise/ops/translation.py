"""A call of NumPy's or SciPy's own function, in terms of an op."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from linwise.core import captured_warnings, native
from linwise.core.errors import Unplanned
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Array, DType, Problem
from linwise.ops.base import Call, CallOptions, Flags, Op, ResultAdapter
from linwise.ops.in_place import Place
from linwise.ops.members import Members
from linwise.ops.signs import Signs, known_steps
from linwise.tasks.base import Partial, Runner

_NO_CALL = Call((), {})


class Extra(NamedTuple):
    """An argument that is no part of the problem. Each call hands it over after the operands."""

    value: Any
    harmless: tuple[float, ...]  # One that suits operands of any size.
    serve: Callable[..., Any]  # It is given the runner first, and may return None.


class Translation(NamedTuple):
    op: Op
    call: Call  # Its operands are the very arguments.
    # Turns the task's results into the function's, or into NotImplemented.
    adapter: ResultAdapter | None
    reference: Runner  # The function, on some of the matrices. Its vectors follow our own rule.
    dtype: DType | None = None  # To compute in, if the op's rule is not the function's.
    reference_is_adapted: bool = True
    is_transposed: bool = False  # The op is given the operand's transpose.
    signs: Signs | None = None  # Without them, vectors follow our own rule.
    has_free_signs: bool = False  # That rule has taken their place.
    extra: Extra | None = None
    tolerances: tuple[tuple[str, float], ...] = ()  # Beyond the op's signature.
    conversion: ResultAdapter | None = None  # Applied after the adapter.
    by_rows: bool = False  # C order spares the adapter or `conversion` a copy.
    place: Place | None = None
    has_own_form: bool = False  # Its runner asks the function, since no one trial would tell.

    @property
    def call_options(self) -> CallOptions:
        given = self.op.call_options(self.call).tolerances
        tolerances = given + self.op.routed_tolerances + self.tolerances
        return CallOptions(False, tolerances, self.by_rows, self.signs and self.signs.steps)

    @property
    def arguments(self) -> tuple[Any, ...]:
        """Those that a runner is given."""
        return (*self.call.operands, self.extra.value) if self.extra else self.call.operands

    def posed(self) -> tuple[Problem, list[Array]]:
        """The problem, and the arguments converted. Raises `Unplanned`."""
        arrays = [np.asarray(plain(operand), self.dtype) for operand in self.call.operands]
        given = [array.mT for array in arrays] if self.is_transposed else arrays
        problem, given = self.op.problem_of(self.call._replace(operands=tuple(given)))
        given = [array.mT for array in given] if self.is_transposed else given
        return problem, [*given, np.asarray(self.extra.value)] if self.extra else given

    def on_operands(self, run: Runner) -> Runner:
        run = self.signs.unless_tied(run) if self.signs else run
        if self.extra:
            return functools.partial(self.extra.serve, run)
        return (lambda a: run(a.mT)) if self.is_transposed else run

    def steps(self, run: Runner) -> tuple[Runner, Runner, ResultAdapter | None]:
        """For operands, for doubts and for results. None may keep the call's operands alive."""
        bare, run = self._replace(call=_NO_CALL), self.on_operands(run)
        has_both = self.adapter and self.conversion
        finish = bare.finished if has_both else self.adapter or self.conversion
        if self.place:
            return self.place.filled_by(run, finish), bare._recovered, None
        return run, bare._recovered, finish

    def _recovered(self, outcome: Partial | None, *operands: Array) -> Any:
        """Redoes a few doubtful matrices. To raise or warn, the function needs the whole call."""
        if outcome is None:
            return NotImplemented
        members = Members(operands, self.op.core_axes(operands))
        if 2 * len(outcome.doubtful) > members.count:
            return NotImplemented
        where, captured = members.index(outcome.doubtful), captured_warnings.Captured()
        reference = self.signs.reference if self.signs else self.reference
        try:
            redone = native.call_with_stack(
                captured_warnings.capture, captured, reference, *members.at(where)
            )
        except unless_interrupted(ValueError):
            return NotImplemented
        if captured:
            return NotImplemented
        if not self.reference_is_adapted:
            members.write(outcome.result, where, redone)
            return self.finished(outcome.result)
        with np.errstate(all="ignore"):  # The doubtful entries may be anything.
            result = self.adapted(outcome.result)
        if result is not NotImplemented:
            members.write(result, where, redone)
        return self._converted(result)

    def adapted(self, result: Any) -> Any:
        return self.adapter(result) if self.adapter else result

    def _converted(self, result: Any) -> Any:
        return (
            self.conversion(result) if self.conversion and result is not NotImplemented else result
        )

    def finished(self, result: Any) -> Any:
        return self._converted(self.adapted(result))


# Has the function's signature. It may raise `TypeError` or `ValueError`, which `Unplanned` is.
Translate = Callable[..., Translation]


def plain(operand: Any) -> Any:
    if type(operand) not in (np.ndarray, list, tuple):
        raise Unplanned(f"an operand is a {type(operand).__name__}, not a plain array")
    return operand


def translated(
    translate: Translate, args: Sequence[Any], kwargs: Flags, any_signs: bool
) -> tuple[Translation, Problem, list[Array]]:
    """Raises `Unplanned` with the reason for leaving the call to the function."""
    try:
        translation = translate(*args, **kwargs)
        problem, arrays = translation.posed()
    except Unplanned:
        raise
    except unless_interrupted(TypeError, ValueError, AttributeError) as error:
        raise Unplanned("its arguments are unusual") from error
    if (signs := translation.signs) and any_signs:
        translation = translation._replace(signs=None, has_free_signs=True)
    elif signs:
        if not (known := known_steps(signs.package, translation.op.name)):
            raise FreeSigns(problem)
        if signs.steps == "divide":
            translation = translation._replace(signs=signs._replace(steps=known))
    return translation, problem, arrays


class FreeSigns(Unplanned):
    def __init__(self, problem: Problem) -> None:
        super().__init__("this library's signs are not known; see --any-signs")
        self.problem = problem
