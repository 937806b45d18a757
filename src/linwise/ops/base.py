"""What every op provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from linwise.core.errors import UsageError
from linwise.core.problem import Array, DType, Operand, Problem
from linwise.tasks.base import Partial, Runner, Task

Flags: TypeAlias = Mapping[str, Any]
Computed: TypeAlias = Sequence[Array] | Partial | None
Random: TypeAlias = "np.random.Generator"


class Call(NamedTuple):
    """A call's arguments, sorted into operands and flags. `overwrite_*` flags are dropped."""

    operands: tuple[Any, ...]
    flags: Flags
    out: Any = None


class Unplanned(UsageError):  # noqa: N818
    """The call is outside what is planned. The reference computes it, or raises its own error."""


class Invalid(Unplanned):
    """The call looks wrong; the reference has the last word, and its own wording."""


def lapack_dtype(*dtypes: DType) -> DType:
    """SciPy's choice: the narrowest of LAPACK's four types that suits each argument."""
    is_complex = any(dtype.kind == "c" for dtype in dtypes)
    is_wide = any(dtype.char not in "?bBhHefF" for dtype in dtypes)
    return np.dtype("fdFD"[2 * is_complex + is_wide])


class Op(ABC):
    """The meaning of an operation, whoever computes it.

    A call goes through `bind`, `dtypes` and `describe` to become a problem. Backends see only its
    `task`. Whatever they find suspicious, and whatever is not planned, goes to `reference`.
    """

    name: ClassVar[str]
    defaults: ClassVar[Flags] = {}  # Flags that keys omit.
    tolerance: ClassVar[float] = 30  # The largest `error` accepted, as in LAPACK's tests.

    # A static method with the namesake's signature and the public docstring. It only sorts its
    # arguments and checks flags: the operands may be descriptions rather than arrays.
    bind: ClassVar[Callable[..., Call]]

    def bound(self, args: Sequence[Any], kwargs: Flags) -> Call:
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

    def dtypes(self, given: Sequence[DType]) -> Sequence[DType]:
        """What the namesake converts each operand to."""
        return [lapack_dtype(*given)] * len(given)

    def convert(self, arrays: Sequence[Array]) -> list[Array]:
        wanted = self.dtypes([array.dtype for array in arrays])
        return [
            array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)
            for array, dtype in zip(arrays, wanted, strict=True)
        ]

    def describe(self, operands: Sequence[Operand], flags: Flags) -> Problem:
        """The canonical problem, given converted operands. Raises `Unplanned`."""
        self.validate(operands, flags)
        if any(operand.size == 0 for operand in operands):
            raise Unplanned("an operand is empty")
        given = {name: flags[name] for name, usual in self.defaults.items() if flags[name] != usual}
        return Problem.of(self.name, self.arguments(operands, flags), given)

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

    def adapt(self, call: Call, run: Runner) -> Runner:
        """Makes a runner of the task into a runner of the problem."""
        return run

    @abstractmethod
    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        """Raises `Unplanned` or `Invalid` unless backends can be given this call."""

    @abstractmethod
    def task(self, call: Call) -> Task:
        """The canonical form, given a valid call on `Operand`s."""

    @abstractmethod
    def reference(self, *operands: Any, **flags: Any) -> Any:
        """LAPACK's answer, error or warning. Never writes to an operand."""

    @abstractmethod
    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        """The results by way of an array library's primitive, which checks nothing.

        Returns None for the reference to decide, or a `Partial` for it to redo some matrices. The
        caller sees to inputs and results that are not finite.
        """

    @abstractmethod
    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        """Well-conditioned values for the operands, with noise in any part that must be ignored."""

    @abstractmethod
    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        """LAPACK's test ratio: the residual over the norms, the size and epsilon."""
