"""Dispatches tensors that their framework follows, or keeps on another device."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from linwise.arrays import kind_of, unwrapped
from linwise.arrays.base import PLAIN_TYPES, Kind
from linwise.core.caches import slots
from linwise.core.errors import Invalid, Unplanned, UsageError
from linwise.core.problem import DType, Operand, leaves, map_leaves
from linwise.executor.calls import Executor
from linwise.ops.base import Call, Flags
from linwise.tasks.base import Runner, Task
from linwise.tensors.nodes import OpNode, Planning, sizes_of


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
    """One op's, for one kind of tensor."""

    def __init__(self, executor: Executor, context: Planning, kind: Kind) -> None:
        self._executor, self._op, self._kind = executor, executor.op, kind
        self._context = context
        # Once it is in use, the slots for the keys of tensor_dispatch.hpp.
        self.by_spelling: list[Callable[..., list[Runner]]] = []
        self._runners, self._nodes = slots(), slots()

    @functools.cached_property
    def on_views(self) -> Callable[..., Any]:
        """The op on views, with a plain array or tuple for its result."""
        return self._executor.for_views(self._kind.name, lambda call: None).function

    def serve(self, args: Sequence[Any], kwargs: Flags) -> Any:
        call, kind = self._on_tensors(args, kwargs), self._kind
        runner = self._known_runner(call)
        are_operands = [*map(id, args)] == [*map(id, call.operands)]
        is_plain = are_operands and PLAIN_TYPES.issuperset(map(type, kwargs.values()))
        if is_plain and kind.states and kind.shows_in_attributes(args):
            key: list[Any] = [state() for state in kind.states]
            for tensor in args:
                key += [type(tensor), *(getattr(tensor, name) for name in kind.attributes)]
            spelling = (*key, *leaves(tuple(kwargs.items())))
            self.by_spelling[:] = self.by_spelling or [slots()]
            self.by_spelling[0](*spelling)[:] = [getattr(runner, "shortcut", None) or runner]
        return runner(*call.operands)

    def _known_runner(self, call: Call) -> Runner:
        key = (*map(self._kind.traits, call.operands), call.errors, *call.flags.items())
        try:
            slot: list[Runner] = self._runners(*key) if call.out is None else []
        except TypeError:  # A size is symbolic, or a flag is a list.
            return self._runner_for(call)
        slot[:] = slot or [self._runner_for(call)]
        return slot[0]

    def by_framework(self, args: Sequence[Any], kwargs: Flags) -> Any:
        call = self._on_tensors(args, kwargs)
        return self._runner_for(call, may_leave=False)(*call.operands)

    def _on_tensors(self, args: Sequence[Any], kwargs: Flags) -> Call:
        call = self._executor.bind(args, kwargs)
        kind_of(leaves(map_leaves(unwrapped, call.operands)))
        return call._replace(operands=tuple(as_tensors(self._kind, call.operands)))

    def _runner_for(self, call: Call, may_leave: bool = True) -> Runner:
        """A function of such tensors as the call has."""
        kind, (node, task, dtypes, is_planned) = self._kind, self._posed(call)
        run: Runner = functools.partial(node.by_framework, task)
        if may_leave and is_planned:
            run = kind.embedding(node, task, call.operands)
        adapter = self._op.result_adapter(call, for_tensors=True)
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
            dtypes = op.dtypes(dtypes, call.flags)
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
        slot = self._nodes(call.errors, *call.flags.items())
        slot[:] = slot or [OpNode(self._context, kind, op, call, self.on_views)]
        return _Posed(slot[0], task, dtypes, is_planned and task.has_pullback)
