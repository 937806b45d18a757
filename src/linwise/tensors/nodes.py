"""The planner's side of a call that a framework records, transforms or compiles."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from linwise.arrays.base import Kind, OutOfReach
from linwise.arrays.node import USUAL_LENGTH, GraphKernel, Node, is_long_stack
from linwise.backends import kernels
from linwise.core.errors import LinwiseError
from linwise.core.problem import Operand, Problem, Shape
from linwise.executor.route import Route
from linwise.ops.base import Call, Op
from linwise.tasks.base import Task
from linwise.tasks.blocks import Shaped
from linwise.tasks.gradients import Record, gradients
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.pieces import in_pieces
from linwise.tensors.algebra import PlannedAlgebra


class Planning(Protocol):
    """What a node needs of its planner."""

    route_for: Callable[[Problem], Route]
    may_refuse: Callable[[], bool]  # Whether a problem can lack a route.
    insists: bool  # Backends are named.
    graph_kernels: bool
    graph_scope: Callable[[], str]

    def on_views(self, kind: str, name: str, /, *arrays: Any, **flags: Any) -> Any: ...

    def on_tensors(self, kind: str, name: str, /, *tensors: Any, **flags: Any) -> Any: ...


def sizes_of(tensor: Any, unknown: Sequence[int] = ()) -> Shape:
    """`unknown` has what to put for the first axes if their lengths are not known. Then it is 1."""
    defaults = itertools.chain(unknown, itertools.repeat(1))
    pairs = zip(tensor.shape, defaults, strict=False)
    return tuple(size if isinstance(size, int) else default for size, default in pairs)


class OpNode(Node):
    """`on_views` is the op on NumPy arrays, with its results as the task gives them."""

    def __init__(
        self, context: Planning, kind: Kind, op: Op, call: Call, on_views: Callable[..., Any]
    ) -> None:
        self._context, self._kind, self._op, self._call = (
            context,
            kind,
            op,
            call._replace(operands=()),
        )
        self.spares_failed = call.errors == "nan"
        self.insists, self.enters_graphs = context.insists, context.graph_kernels
        names = [name for name in (*op.defaults, *op.tolerances) if name in call.flags]
        errors = {"errors": call.errors} if op.can_fail else {}
        self._on_views = functools.partial(on_views, **{n: call.flags[n] for n in names}, **errors)

    def __repr__(self) -> str:
        return self._op.name

    def task(self, tensors: Sequence[Any]) -> Task:
        operands = tuple(Operand(self._kind.dtype_of(x), sizes_of(x)) for x in tensors)
        return self._op.task(self._call._replace(operands=operands))

    def on_arrays(self, *arrays: Any) -> Any:
        return self._on_views(*self._op.arguments(arrays, self._call.flags))

    def by_framework(self, task: Task, *tensors: Any) -> Any:
        try:
            with self._kind.evaluating(task, tensors[0]):
                if self.spares_failed:
                    return self._kind.node_or_nan(task, tensors, self._op.may_be_infinite)
                return self._kind.node(task, tensors)
        except self._kind.singular as error:
            raise np.linalg.LinAlgError(str(error)) from None

    def gradients(self, task: Task, record: Record, given: Sequence[Any]) -> list[Any]:
        kind, context = self._kind, self._context
        spares_failed = self.spares_failed and record.results[0] is not None
        try:
            # Unless this pass is differentiated too, it runs on views, where a transpose is free.
            if kind.is_traced():
                raise OutOfReach
            inputs, results, views = (
                [x if x is None else kind.unwatched(x) for x in group]
                for group in (record.inputs, record.results, given)
            )
            if len(views) > 1 and any(is_used := [x is not None and x.any() for x in views]):
                views = [x if used else None for x, used in zip(views, is_used, strict=True)]
            algebra = PlannedAlgebra(NUMPY, kind, context.on_views)
            pull = functools.partial(gradients, task, algebra, spares_failed=spares_failed)
            with np.errstate(all="ignore"):
                found = in_pieces(task, pull, Record(inputs, results, *record[2:]), views)
            return [x if x is None else kind.wrap(np.asarray(x)) for x in found]
        except (OutOfReach, LinwiseError):
            algebra = PlannedAlgebra(kind, kind, context.on_tensors)
            return gradients(task, algebra, record, given, spares_failed)

    def _route(self, operands: Sequence[Shaped], counts: bool = False) -> Route | None:
        marked = [Operand(x.dtype, x.shape, kind=self._kind.name) for x in operands]
        try:
            route = self._context.route_for(problem := self._op.describe(marked, self._call.flags))
        except LinwiseError:
            return None
        if counts:
            route.count_call(problem)
        return route

    def is_served(self, task: Task) -> bool:
        return not self._context.may_refuse() or self._route(task.inputs) is not None

    def graph_scope(self) -> str:
        return self._context.graph_scope()

    def graph_kernel(self, tensors: Sequence[Any]) -> GraphKernel | None:
        operands = [Operand(self._kind.dtype_of(x), sizes_of(x, [USUAL_LENGTH])) for x in tensors]
        # A graph raises nothing for entries that are not finite, so it need not look for them.
        flags = {**self._call.flags} | {"check_finite": False} if self._op.can_fail else {}
        try:
            posed = self._op.task(Call(tuple(operands), flags))
        except LinwiseError:
            return None
        task = posed.simplified()
        # The framework, too, factors a shared matrix only once.
        is_folded = task.inputs[-1].shape != posed.inputs[-1].shape
        if is_folded or (task.is_fused and not self.insists and not is_long_stack(task)):
            return None
        route = self._route(operands)
        if not (route and (winner := route.tuning.candidate(route.candidate)) and winner.kernel):
            return None
        self._route(operands, counts=True)
        task = task.checking_finite() if self.spares_failed else task
        description = kernels.described(task.for_tensors(), winner.kernel)
        return GraphKernel(description, task) if description else None
