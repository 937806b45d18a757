"""The ways in for a framework's tensors."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from linwise.arrays import kind_named, kind_of, own_backends, unwrapped
from linwise.arrays.base import Kind, OutOfReach
from linwise.core.errors import Invalid, Unplanned, UsageError
from linwise.core.problem import DType, Operand, Problem, leaves, map_leaves
from linwise.executor.route import Route
from linwise.ops.base import USUAL, Call, Flags, Op
from linwise.ops.recovery import recovery
from linwise.tasks.base import Task, parts

Entrance: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], Any]
Bind: TypeAlias = Callable[[Sequence[Any], Flags], Call]

_FLAG_TYPES = frozenset({bool, int, float, str, type(None)})


def problem_of(op: Op, call: Call) -> Problem:
    """For operands of any kind."""
    call = call._replace(operands=map_leaves(unwrapped, call.operands))
    if (name := kind_of(call.operands)) == "numpy":
        return op.problem_of(call)[0]
    kind = kind_named(name)
    if own_backends(name):
        return _describe(name, op, call, _posed(kind, op, call, None)[1])
    try:
        if kind.is_traced():
            raise OutOfReach
        views = tuple(map(kind.view, call.operands))
    except OutOfReach:
        raise Unplanned("tensors with gradients or off the CPU go to their framework") from None
    return op.problem_of(call._replace(operands=views), name)[0]


def entrance(
    name: str,
    op: Op,
    bind: Bind,
    route_for: Callable[[Problem], Route],
    on_views: Callable[..., Any],
) -> Entrance:
    """`on_views` is the op on NumPy arrays, with its problems marked as of this kind."""
    if own_backends(name):
        return _staying(name, op, bind, route_for)
    enter = _sharing(kind_named(name), op, bind, on_views)
    return _with_out(kind_named(name), bind, enter) if op.takes_out else enter


def _posed(kind: Kind, op: Op, call: Call, beside: Any) -> tuple[Task, list[Any]]:
    """The task, and the operands converted for it. Refuses what only SciPy could compute."""
    tensors = [kind.tensor(operand, beside) for operand in call.operands]
    dtypes: Sequence[DType] = [kind.dtype_of(tensor) for tensor in tensors]
    try:
        dtypes = op.dtypes(dtypes)
    except Unplanned:
        dtypes = [np.result_type(*dtypes)] * len(dtypes)
    shapes = [tuple(tensor.shape) for tensor in tensors]
    if not all(isinstance(size, int) for shape in shapes for size in shape):
        shapes = op.stand_ins(shapes)
    try:
        task = op.task(call._replace(operands=tuple(map(Operand, dtypes, shapes))))
        if task.beyond_formula:
            raise Unplanned(f"{task.beyond_formula} is for NumPy arrays")
        if call.out is not None:
            raise Unplanned("`out` is for NumPy arrays")
    except Invalid:
        raise
    except Unplanned as reason:
        raise UsageError(f"{reason}, which would drop gradients; pass NumPy arrays") from None
    return task, list(map(kind.cast, tensors, dtypes))


def _describe(name: str, op: Op, call: Call, tensors: Sequence[Any]) -> Problem:
    dtypes = op.dtypes([kind_named(name).dtype_of(tensor) for tensor in tensors])
    pairs = zip(dtypes, tensors, strict=True)
    return op.describe([Operand(t, tuple(x.shape), kind=name) for t, x in pairs], call.flags)


def _node(kind: Kind, op: Op, call: Call, task: Task, tensors: Sequence[Any]) -> Any:
    if call.errors == "nan":
        return kind.node_or_nan(task, tensors, op.may_be_infinite)
    return kind.node(task, tensors)


def _dressed(op: Op, call: Call, result: Any) -> Any:
    dress = op.dressing(call.flags, for_tensors=True)
    return dress(result) if dress else result


def _staying(name: str, op: Op, bind: Bind, route_for: Callable[[Problem], Route]) -> Entrance:
    kind = kind_named(name)

    def compute(call: Call) -> Any:
        task, tensors = _posed(kind, op, call, None)
        if op.manner(call) != USUAL or kind.is_traced() or not all(map(kind.is_on_cpu, tensors)):
            return _node(kind, op, call, task, tensors)
        try:
            problem = _describe(name, op, call, tensors)
        except Unplanned:
            return kind.node(task, tensors)
        route = route_for(problem)
        route.count_call()

        def by_reference() -> Any:
            return recovery(op, call, route.reference)(None, *map(kind.detached, tensors))

        try:
            result = route.run(*tensors)
        except kind.failure:
            answer = by_reference()
            if task.primitive not in kind.without_gradient:
                raise
            return tuple(map(kind.wrap, answer))
        given = tensors if call.flags.get("check_finite") else ()
        checked = (*op.decisive(parts(result)), *given)
        if not all(np.isfinite(kind.detached(tensor)).all() for tensor in checked):
            by_reference()  # It raises if this is an error. If not, the framework's result stands.
        return result

    def enter(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kind_of(leaves((args, tuple(kwargs.values()))))
        call = bind(args, kwargs)
        return _dressed(op, call, compute(call))

    return enter


def _sharing(kind: Kind, op: Op, bind: Bind, on_views: Callable[..., Any]) -> Entrance:
    is_traced, view, wrap, ndarray = kind.is_traced, kind.view, kind.wrap, np.ndarray

    def by_framework(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kind_of(values := leaves((args, tuple(kwargs.values()))))
        beside = next(value for value in values if kind_of([value]) != "numpy")
        call = bind(args, kwargs)
        task, tensors = _posed(kind, op, call, beside)
        try:
            return _dressed(op, call, _node(kind, op, call, task, tensors))
        except kind.failure as error:
            raise np.linalg.LinAlgError(str(error)) from None

    def wrapped(result: Any) -> Any:
        if isinstance(result, tuple):
            each = map(wrapped, result)
            return tuple(each) if type(result) is tuple else type(result)(*each)
        return result if type(result) is bool else wrap(np.asarray(result))

    def enter(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            if is_traced():
                raise OutOfReach
            arrays, options = [view(value) for value in args], kwargs
            if kwargs and not _FLAG_TYPES.issuperset(map(type, kwargs.values())):
                options = {name: view(value) for name, value in kwargs.items()}
        except OutOfReach:
            return by_framework(args, kwargs)
        result = on_views(*arrays, **options)
        if type(result) is ndarray and "out" not in kwargs:
            return wrap(result)
        return kwargs["out"] if kwargs.get("out") is not None else wrapped(result)

    return enter


def _with_out(kind: Kind, bind: Bind, enter: Entrance) -> Entrance:
    def enter_with_out(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        out = args[2] if len(args) == 3 else kwargs.get("out")
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        if out is None or kind_of([out]) == "numpy":
            return enter(args, kwargs)
        kind_of((*args[:2], out))
        bind(args, kwargs)
        operands = tuple(kind.tensor(x, out) for x in args[:2])
        return kind.write(out, enter(operands, {k: v for k, v in kwargs.items() if k != "out"}))

    return enter_with_out
