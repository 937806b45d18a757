"""Makes a stand-in's results like those of the installed library, whatever its version.

Each kind of call is tried once, on tiny operands, by the original and by a kernel. It is routed
only if the original neither raises nor warns and the values agree, and then takes its form.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from linwise.backends import LIGHT
from linwise.core import captured_warnings, interlock
from linwise.core.effort import Effort
from linwise.core.errors import Unplanned, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Array, DType, Operand, map_leaves
from linwise.ops.base import Flags, ResultAdapter
from linwise.ops.forms import axis_order, conversion, flattened
from linwise.ops.in_place import Place, place_of
from linwise.ops.translation import Translate, Translation, translated
from linwise.tasks.base import Partial
from linwise.timing.op_problem import OpProblem

_HARMLESS_TOLERANCE = 1e-3


class _Argument(NamedTuple):
    """As much of one as can change a result's form. Its type is here because True == 1."""

    kind: type
    value: Any = None
    array: Operand | None = None  # Without a value, it is filled with a sample.


class _Form(NamedTuple):
    """What a trial adds to a `Translation`."""

    conversion: ResultAdapter | None
    by_rows: bool
    place: Place | None


class Conformance:
    """One function's."""

    def __init__(self, original: Callable[..., Any], translate: Translate) -> None:
        self._form_for = functools.cache(functools.partial(_form_for, original, translate))

    def conformed(
        self, translation: Translation, args: Sequence[Any], kwargs: Flags
    ) -> Translation:
        """Raises `Unplanned` with the reason for leaving such calls to the original."""
        if translation.has_own_form:
            return translation
        values = (tuple(args), tuple(kwargs.values()))
        try:
            form = self._form_for(*_in_miniature(values, translation), tuple(kwargs))
        except TypeError:
            raise Unplanned("its arguments are unusual") from None
        if isinstance(form, str):
            raise Unplanned(form)
        return translation._replace(**form._asdict())


def _in_miniature(values: tuple[Any, ...], translation: Translation) -> Any:
    """Sizes become 1, 2, 3 and so on, and keep their order."""
    operands = {id(x): np.asarray(x) for x in translation.call.operands}
    sizes = sorted({1}.union(*(array.shape for array in operands.values())))

    def described(value: Any) -> Any:
        if (array := operands.get(id(value))) is not None:
            return _Argument(np.ndarray, None, shrunk(array))
        if translation.extra and value is translation.extra.value:
            return _Argument(tuple, translation.extra.harmless)
        if type(value) in (tuple, list):
            return tuple(map(described, value))
        if type(value) is np.ndarray:  # A flag for each matrix of a stack.
            return _Argument(np.ndarray, value.flat[0], shrunk(value))
        is_tolerance = isinstance(value, float | np.floating) and value
        return _Argument(type(value), _HARMLESS_TOLERANCE if is_tolerance else value)

    def shrunk(array: Array) -> Operand:
        shape = tuple(sizes.index(size) + 1 if size in sizes else size for size in array.shape)
        return replace(Operand.of(array), shape=shape)

    return described(values)


def _made(numbers: Iterator[int], argument: _Argument) -> Any:
    if (array := argument.array) is None:
        return argument.value
    if argument.value is not None:
        return np.full(array.shape, argument.value)
    # Small whole numbers suit any dtype. Whichever triangle is read, the matrix is definite.
    # Operands differ, so that a pair of them has no repeated eigenvalue.
    counts = np.arange(math.prod(array.shape)).reshape(array.shape) + (number := next(numbers))
    values = 1 + counts % 3 + 1j * (1 + counts % 2)
    if array.ndim > 1:
        rows, cols = array.shape[-2:]
        diagonal = np.eye(rows, cols) * (30 + (7 - 3 * number) * np.arange(cols))
        values = np.where(diagonal, diagonal, values)
    if array.dtype.kind == "b":
        return array.arrange(values.real > 3)
    return array.arrange(values if array.dtype.kind == "c" else values.real)


def _form_for(original: Callable[..., Any], translate: Translate, *call: Any) -> _Form | str:
    """Or the reason why there is none."""
    try:
        with np.errstate(all="ignore"):
            return interlock.undisturbed(functools.partial(_compared, original, translate, *call))
    except unless_interrupted(Exception) as error:
        return str(error) if isinstance(error, Unplanned) else f"a trial gave {one_line(error)}"


def _compared(
    original: Callable[..., Any], translate: Translate, described: Any, named: Any, names: Any
) -> _Form:
    args, values = map_leaves(functools.partial(_made, itertools.count()), (described, named))
    kwargs = dict(zip(names, values, strict=True))
    translation, problem, arrays = translated(translate, args, kwargs, any_signs=True)
    for given, array in zip(translation.call.operands, arrays, strict=False):
        if array.dtype.kind == "i":  # Pivots, which must be row numbers.
            given[...] = array[...] = array.shape[-1] - 1
    tuning = OpProblem(problem, threads=1)
    name = next(name for x in LIGHT for name in tuning.offer(x, Effort.MEASURE).candidates)
    ours = translation.on_operands(tuning.build_with(translation.call_options, name))(*arrays)
    if (
        ours is None
        or type(ours) is Partial
        or (ours := translation.adapted(ours)) is NotImplemented
    ):
        raise Unplanned("no kernel would answer a trial")

    if isinstance(original, FunctionType):
        original = captured_warnings.copy_of(original)
    captured = captured_warnings.Captured()
    theirs = captured_warnings.capture(captured, functools.partial(original, *args, **kwargs))
    if captured:
        raise Unplanned(f"the installed library gives a {captured[0][1].__name__}")

    convert, pairs = conversion(ours, theirs), [*zip(*map(flattened, (ours, theirs)), strict=True)]
    place, dtype = place_of(theirs, translation.call.operands), arrays[0].dtype
    if not all(_agree(x, y, dtype, translation.has_free_signs, bool(place)) for x, y in pairs):
        raise Unplanned("the installed library's results have other values")
    first, wanted = map(axis_order, pairs[0])
    is_reordered = first != wanted == sorted(wanted) and not translation.is_transposed
    return _Form(
        convert, translation.by_rows or (is_reordered and tuning.task.takes_any_order), place
    )


def _agree(ours: Any, theirs: Any, dtype: DType, has_free_signs: bool, is_in_place: bool) -> bool:
    """`dtype` is the one that was computed in."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if theirs.dtype.kind not in "fc":
        return bool((ours == theirs).all())
    errors = abs(abs(ours) - abs(theirs)) if has_free_signs else abs(ours - theirs)
    if (epsilon := np.finfo(theirs.dtype).eps) < np.finfo(ours.dtype).eps:
        return False
    allowed = max(epsilon, np.finfo(dtype).eps) ** 0.6 * max(abs(theirs).max(initial=0), 1)
    # Where we leave zeros, as in `cho_factor`, a library may leave anything. In an operand's
    # memory that is the program's data.
    return bool(((errors <= allowed) | ((ours == 0) & (not is_in_place))).all())
