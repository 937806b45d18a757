"""Dispatches a framework's tensors: as views of their memory, wherever that will do."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linwise.arrays import kind_named, kind_of, unwrapped
from linwise.arrays.base import PLAIN_TYPES, OutOfReach
from linwise.core.errors import Unplanned
from linwise.core.problem import Problem, map_leaves
from linwise.executor.calls import Executor
from linwise.ops.base import Call, Op
from linwise.tasks.base import Runner
from linwise.tensors.embeddings import Embeddings, as_tensors
from linwise.tensors.nodes import Planning


def problem_of(op: Op, call: Call) -> Problem:
    """For operands of any kind."""
    call = call._replace(operands=map_leaves(unwrapped, call.operands))
    if (name := kind_of(call.operands)) == "numpy":
        return op.problem_of(call)[0]
    kind = kind_named(name)
    tensors = as_tensors(kind, call.operands)
    try:
        if kind.is_traced():
            raise OutOfReach
        views = [
            kind.memory(kind.widened(x)) if kind_of([given]) == name else given
            for x, given in zip(tensors, call.operands, strict=True)
        ]
    except OutOfReach:
        raise Unplanned("tensors that are traced or off the CPU go to their framework") from None
    return op.problem_of(call._replace(operands=tuple(views)), name)[0]


class Dispatch(NamedTuple):
    """What tensor_dispatch.hpp reads."""

    enter: Callable[..., Any]  # It has the op's signature.
    by_spelling: list[Callable[..., list[Runner]]]
    states: tuple[Callable[[], bool], ...]
    attributes: tuple[str, ...]
    failures: tuple[type[Exception], ...]  # If a runner raises one, `enter` decides the outcome.


class TensorDispatch:
    """One op's, for one kind of tensor."""

    def __init__(self, executor: Executor, context: Planning, name: str) -> None:
        self._executor, self._op = executor, executor.op
        self._kind = kind = kind_named(name)
        self.embeddings = embeddings = Embeddings(executor, context, kind)
        enter = self._through_views()
        enter = self._with_out(enter) if self._op.takes_out else enter
        self.parts = Dispatch(
            enter, embeddings.by_spelling, kind.states, kind.attributes, kind.singular
        )

    def _through_views(self) -> Callable[..., Any]:
        kind, embedded, ndarray = self._kind, self.embeddings.serve, np.ndarray
        view, wrap = kind.view, kind.wrap
        is_traced = kind.is_traced if kind.states else None
        result_adapter = functools.partial(
            self._op.result_adapter, for_tensors=not kind.has_scipys_results
        )
        on_views = self._executor.for_views(kind.name, result_adapter).function

        def wrapped(result: Any) -> Any:
            if isinstance(result, tuple):
                each = map(wrapped, result)
                return tuple(each) if type(result) is tuple else type(result)(*each)
            return result if result is None or type(result) is bool else wrap(np.asarray(result))

        def enter(*args: Any, **kwargs: Any) -> Any:
            try:
                if is_traced and is_traced():
                    raise OutOfReach
                arrays, options = [*map(view, args)], kwargs
                if kwargs and not PLAIN_TYPES.issuperset(map(type, kwargs.values())):
                    options = {name: view(value) for name, value in kwargs.items()}
            except OutOfReach:
                pass
            else:
                result = on_views(*arrays, **options)
                if type(result) is ndarray and "out" not in kwargs:
                    return wrap(result)
                return kwargs["out"] if kwargs.get("out") is not None else wrapped(result)
            return embedded(args, kwargs)

        return enter

    def _with_out(self, enter: Callable[..., Any]) -> Callable[..., Any]:
        def enter_with_out(*args: Any, **kwargs: Any) -> Any:
            if not kwargs and len(args) == 2:
                return enter(*args)
            out = args[2] if len(args) == 3 else kwargs.get("out")
            out = out[0] if type(out) is tuple and len(out) == 1 else out
            if out is None or kind_of([out]) == "numpy":
                result = enter(*args, **kwargs)
                # It may share the memory of `out`, which the program can write to again.
                return result if out is None or self._kind.is_mutable else out
            kind_of((*args[:2], out))
            self._executor.bind(args, kwargs)
            operands = tuple(self._kind.tensor(x, out) for x in args[:2])
            others = {name: value for name, value in kwargs.items() if name != "out"}
            return self._kind.write(out, enter(*operands, **others))

        return enter_with_out
