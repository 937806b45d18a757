"""What every op provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from linwise.core.errors import Unplanned, unknown
from linwise.core.problem import Array, DType, Operand, Problem, Shape
from linwise.tasks.base import Task

Flags: TypeAlias = Mapping[str, Any]
Errors: TypeAlias = Literal["raise", "nan"]
ResultAdapter: TypeAlias = Callable[[Any], Any]

_ERRORS: dict[str, Errors] = {"raise": "raise", "nan": "nan"}


class Call(NamedTuple):
    """A call's arguments, sorted into operands and flags. `overwrite_*` flags are dropped."""

    operands: tuple[Any, ...]
    flags: Flags
    out: Any = None
    errors: Errors = "raise"  # This is no part of the problem.


class CallOptions(NamedTuple):
    """What a call asks of its runner beyond its problem."""

    checks_finite: bool = False  # The runner must doubt input that is not finite.
    tolerances: tuple[tuple[str, float], ...] = ()
    by_rows: bool = False  # Its results are wanted in C order.
    signs: str | None = None  # As for a task.


USUAL = CallOptions()


def lapack_dtype(*dtypes: DType) -> DType:
    """SciPy's choice: the narrowest of LAPACK's four types that suits each argument."""
    is_complex = any(dtype.kind == "c" for dtype in dtypes)
    is_wide = any(dtype.char not in "?bBhHefF" for dtype in dtypes)
    return np.dtype("fdFD"[2 * is_complex + is_wide])


class Op(ABC):
    """A library's signature for a task: its arguments, dtypes, errors and reference.

    A call goes through `bind`, `dtypes` and `describe` to become a problem. Backends see only its
    `task`. Whatever they doubt, and whatever is not planned, goes to `reference`.
    """

    name: ClassVar[str]
    defaults: ClassVar[Flags] = {}  # Flags that keys omit.
    # Flags that are real numbers. A program may compute them, so they are no part of the problem.
    tolerances: ClassVar[tuple[str, ...]] = ()
    routed_tolerances: ClassVar[tuple[tuple[str, float], ...]] = ()  # Given to every routed call.
    can_fail: ClassVar[bool] = True  # It then takes `errors`, which `bind` never sees.
    takes_out: ClassVar[bool] = False  # `out` is its third argument.
    may_be_infinite: ClassVar[bool] = False  # Otherwise `errors="nan"` counts that as a failure.

    # A static method with the reference's signature and the public docstring. It only sorts its
    # arguments and checks flags: the operands may be descriptions rather than arrays.
    bind: ClassVar[Callable[..., Call]]

    @abstractmethod
    def task(self, call: Call) -> Task:
        """For a call on `Operand`s. Raises `Unplanned` unless backends can be given it."""

    @abstractmethod
    def reference(self, *operands: Any, **flags: Any) -> Any:
        """The reference's answer, error or warning. Never writes to an operand."""

    def surely_fails(self, *stacks: Array, **flags: Any) -> Any:
        """A mask over the stack: matrices that the reference need not be asked about."""
        return False

    def decisive(self, results: Sequence[Any]) -> Sequence[Any]:
        """Those of the reference's results that are finite unless a matrix has failed."""
        return results

    def call_options(self, call: Call) -> CallOptions:
        given = tuple((name, call.flags[name]) for name in self.tolerances if name in call.flags)
        return CallOptions(call.errors == "nan", given)

    def result_adapter(self, call: Call, for_tensors: bool = False) -> ResultAdapter | None:
        """What turns a plain array or tuple into the result that the reference gives."""
        return None

    def bound(self, args: Sequence[Any], kwargs: Flags) -> Call:
        if self.can_fail and "errors" in kwargs:
            others = dict(kwargs)
            if not isinstance(errors := others.pop("errors"), str) or errors not in _ERRORS:
                raise unknown("value of errors", errors, map(repr, _ERRORS))
            return self.bound(args, others)._replace(errors=_ERRORS[errors])
        try:
            return type(self).bind(*args, **kwargs)
        except TypeError as error:
            message = str(error).replace(f"{type(self).__name__}.bind", self.name)
            raise TypeError(message) from None

    def as_array(self, value: Any) -> Array:
        array = np.asarray(value)
        if array.dtype.kind not in "biufc" or hasattr(value, "_mask"):
            raise Unplanned("only plain numeric arrays are planned")
        return array

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        """What the reference converts each operand to."""
        return [lapack_dtype(*given)] * len(given)

    def convert(self, arrays: Sequence[Array], flags: Flags) -> list[Array]:
        wanted = self.dtypes([array.dtype for array in arrays], flags)
        return [
            array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)
            for array, dtype in zip(arrays, wanted, strict=True)
        ]

    def describe(self, operands: Sequence[Operand], flags: Flags) -> Problem:
        """The canonical problem, given converted operands. Raises `Unplanned`."""
        self.task(Call(tuple(operands), flags))
        if any(operand.size == 0 for operand in operands):
            raise Unplanned("an operand is empty")
        given = {name: flags[name] for name, usual in self.defaults.items() if flags[name] != usual}
        return Problem.of(self.name, self.arguments(operands, flags), given)

    def problem_of(self, call: Call, kind: str = "numpy") -> tuple[Problem, list[Array]]:
        """The problem that a call poses, and its operands converted. Raises `Unplanned`."""
        arrays = self.convert([self.as_array(operand) for operand in call.operands], call.flags)
        return self.describe([Operand.of(array, kind) for array in arrays], call.flags), arrays

    def core_axes(self, operands: Sequence[Array | Operand]) -> Sequence[int]:
        """How many of each operand's last axes are not its stack's."""
        return [min(operand.ndim, 2) for operand in operands]

    def placeholder_shapes(self, shapes: Sequence[tuple[Any, ...]]) -> list[Shape]:
        """For shapes that a tracer knows in part. Most formulas need only the number of axes."""
        return [(1,) * len(shape) for shape in shapes]

    def arguments(self, operands: Sequence[Any], flags: Flags) -> tuple[Any, ...]:
        """The positional arguments that `bind` took the operands from."""
        return tuple(operands)

    def call_of(self, problem: Problem) -> Call:
        return self.bound(problem.args, dict(problem.keywords))

    def needs_advice(self, args: Sequence[Any], kwargs: Flags) -> bool:
        """Whether a call spelt this way relies on a default that often surprises."""
        return False

    def advise(self, call: Call) -> str | None:
        """A `TriangleWarning` to give the first time this problem is called this way."""
        return None
