"""A planner's ops with tensors among their operands, and what those calls share."""

from collections.abc import Callable
from typing import Any

from linwise.arrays import kind_of, may_be_wrapped, unwrapped
from linwise.core.errors import LinwiseError
from linwise.core.problem import Problem, leaves, map_leaves
from linwise.executor.calls import Executor
from linwise.executor.route import Route
from linwise.ops import op_named
from linwise.ops.base import Op
from linwise.tensors import compiling


class TensorExecutor(Executor):
    """Takes any kind of array."""

    def __init__(
        self, op: Op, route_for: Callable[[Problem], Route], context: "TensorContext"
    ) -> None:
        super().__init__(op, route_for)
        self._context, self._dispatches = context, dict[str, Any]()
        compiling.make_traceable(self.function, compiling.traceable_for(self))

    def dispatch_for(self, kind: str) -> Any:
        from linwise.tensors.dispatch import TensorDispatch

        if kind not in self._dispatches:
            self._dispatches[kind] = TensorDispatch(self, self._context, kind)
        return self._dispatches[kind]

    def miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if may_be_wrapped():
            args = map_leaves(unwrapped, args)
            kwargs = {name: map_leaves(unwrapped, value) for name, value in kwargs.items()}
        if (kind := kind_of(leaves((args, tuple(kwargs.values()))))) == "numpy":
            return super().miss(*args, **kwargs)
        parts = self.dispatch_for(kind).parts
        if self._table and args and kind_of(args[:1]) == kind:
            self._table.tensor_types[type(args[0])] = parts
        return parts.enter(*args, **kwargs)


class TensorContext:
    """It is the `Planning` of nodes.py, and has the ops that derivatives call."""

    def __init__(
        self,
        route_for: Callable[[Problem], Route],
        may_refuse: Callable[[], bool],
        insists: bool,
        graph_kernels: bool,
        graph_scope: Callable[[], str],
    ) -> None:
        self.route_for, self.may_refuse = route_for, may_refuse
        self.insists, self.graph_kernels, self.graph_scope = insists, graph_kernels, graph_scope
        self._executors: dict[str, TensorExecutor] = {}
        self.traceable = compiling.traceable_for(self)

    def _executor(self, name: str) -> TensorExecutor:
        if name not in self._executors:
            self._executors[name] = TensorExecutor(op_named(name), self.route_for, self)
        return self._executors[name]

    def miss(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes an op's name first. It serves a compiler that is the first to ask for that op."""
        return self._executor(args[0]).miss(*args[1:], **kwargs)

    def on_views(self, kind: str, name: str, /, *arrays: Any, **flags: Any) -> Any:
        return self._executor(name).dispatch_for(kind).embeddings.on_views(*arrays, **flags)

    def on_tensors(self, kind: str, name: str, /, *tensors: Any, **flags: Any) -> Any:
        embeddings = self._executor(name).dispatch_for(kind).embeddings
        try:
            return embeddings.serve(tensors, flags)
        except LinwiseError:
            # Wisdom for a call need not cover its derivative.
            return embeddings.by_framework(tensors, flags)
