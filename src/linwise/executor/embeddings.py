"""The way in for tensors that their framework follows, or keeps on another device."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from linwise.arrays import kind_of, unwrapped
from linwise.arrays.base import PLAIN_TYPES, Kind
from linwise.core.errors import Invalid, Unplanned, UsageError
from linwise.core.problem import DType, Operand, leaves, map_leaves
from linwise.executor.nodes import OpNode, sizes_of
from linwise.ops.base import Call, Flags
from linwise.tasks.base import Runner, Task

if TYPE_CHECKING:
    from linwise.executor.calls import Executor

_Value = TypeVar("_Value")

_MOST_REMEMBERED = 1024


def as_tensors(kind: Kind, operands: Sequence[Any]) -> list[Any]:
    operands = [*map(unwrapped, operands)]
    beside = next((x for x in leaves(tuple(operands)) if kind_of([x]) != "numpy"), None)
    return [kind.tensor(operand, beside) for operand in operands]


class _Posed(NamedTuple):
    node: OpNode
    task: Task
    dtypes: Sequence[DType]
    is_planned: bool  # Otherwise only the framework's own ops can compute it.


class Embeddings:
    """One op's, for one kind of tensor. A way is a function of a call's operands."""

    def __init__(self, executor: "Executor", kind: Kind) -> None:
        self._executor, self._op, self._kind = executor, executor.op, kind
        self.by_spelling: dict[tuple[Any, ...], Runner] = {}  # With the keys of entrance.hpp.
        self._ways: dict[tuple[Any, ...], Runner] = {}
        self._nodes: dict[tuple[Any, ...], OpNode] = {}

    @functools.cached_property
    def on_views(self) -> Callable[..., Any]:
        """The op on views, with a plain array or tuple for its result."""
        return self._executor.for_views(self._kind.name, lambda flags: None).function

    def serve(self, args: Sequence[Any], kwargs: Flags) -> Any:
        call, kind = self._on_tensors(args, kwargs), self._kind
        way = self._known_way_for(call)
        are_operands = [*map(id, args)] == [*map(id, call.operands)]
        is_plain = are_operands and PLAIN_TYPES.issuperset(map(type, kwargs.values()))
        if is_plain and kind.states and kind.shows_in_attributes(args):
            key: list[Any] = [state() for state in kind.states]
            for tensor in args:
                key += [type(tensor), *(getattr(tensor, name) for name in kind.attributes)]
            spelling = (*key, *leaves(tuple(kwargs.items())))
            _kept(self.by_spelling, spelling, getattr(way, "shortcut", None) or way)
        return way(*call.operands)

    def _known_way_for(self, call: Call) -> Runner:
        key = (*map(self._kind.traits, call.operands), call.errors, *call.flags.items())
        try:
            way = self._ways.get(key) if call.out is None else None
        except TypeError:  # A size is symbolic, or a flag is a list.
            return self._way_for(call)
        return way or _kept(self._ways, key, self._way_for(call))

    def by_framework(self, args: Sequence[Any], kwargs: Flags) -> Any:
        call = self._on_tensors(args, kwargs)
        return self._way_for(call, may_leave=False)(*call.operands)

    def _on_tensors(self, args: Sequence[Any], kwargs: Flags) -> Call:
        call = self._executor.bind(args, kwargs)
        kind_of(leaves(map_leaves(unwrapped, call.operands)))
        return call._replace(operands=tuple(as_tensors(self._kind, call.operands)))

    def _way_for(self, call: Call, may_leave: bool = True) -> Runner:
        """A function of such tensors as the call has."""
        kind, (node, task, dtypes, is_planned) = self._kind, self._posed(call)
        run: Runner = functools.partial(node.by_framework, task)
        if may_leave and is_planned:
            run = kind.embedding(node, task, call.operands)
        adapter = self._op.result_adapter(call.flags, for_tensors=True)
        if not adapter and [*map(kind.dtype_name, call.operands)] == [x.name for x in dtypes]:
            return run

        def converting(*tensors: Any) -> Any:
            result = run(*map(kind.cast, tensors, dtypes))
            return adapter(result) if adapter else result

        return converting

    def _posed(self, call: Call) -> _Posed:
        """Refuses what only SciPy could compute."""
        kind, op = self._kind, self._op
        dtypes: Sequence[DType] = [kind.dtype_of(tensor) for tensor in call.operands]
        shapes = [sizes_of(tensor) for tensor in call.operands]
        is_planned = all(map(all, shapes))
        try:
            dtypes = op.dtypes(dtypes)
        except Unplanned:
            dtypes, is_planned = [np.result_type(*dtypes)] * len(dtypes), False
        dtypes = [*map(kind.usable, dtypes)]
        cores = op.core_axes([*map(Operand, dtypes, shapes)])
        sides = [
            tuple(x.shape)[len(x.shape) - n :] for x, n in zip(call.operands, cores, strict=True)
        ]
        if not all(isinstance(side, int) for pair in sides for side in pair):
            shapes, is_planned = (
                op.placeholder_shapes([tuple(x.shape) for x in call.operands]),
                False,
            )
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
        assert self._executor.host
        if (node := self._nodes.get(key := (call.errors, *call.flags.items()))) is None:
            node = _kept(
                self._nodes, key, OpNode(self._executor.host, kind, op, call, self.on_views)
            )
        return _Posed(node, task, dtypes, is_planned)


def _kept(table: dict[Any, _Value], key: Any, value: _Value) -> _Value:
    if len(table) >= _MOST_REMEMBERED:
        table.clear()
    table[key] = value
    return value
