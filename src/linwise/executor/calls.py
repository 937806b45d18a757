"""The executor: a table from call signature to ready callable. A miss goes to the planner.

The table and the hit path are native (`Dispatcher`). This module is the miss path, and the whole
path for arguments that the table cannot key, such as lists.
"""

import functools
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from linwise.core import native
from linwise.core.errors import TriangleWarning
from linwise.core.problem import Array, Operand, Problem, leaves, map_leaves
from linwise.executor.route import Route, new_meter
from linwise.kinds import kind_of, unwrapped
from linwise.ops.base import Call, Flags, Op, Unplanned
from linwise.tasks.base import Partial, Runner

_MOST_ADVISED = 4096


def problem_of(op: Op, call: Call, kind: str = "numpy") -> tuple[Problem, list[Array]]:
    """The problem that a call poses, and its operands converted. Raises `Unplanned`."""
    arrays = op.convert([op.as_array(operand) for operand in call.operands])
    return op.describe([Operand.of(array, kind) for array in arrays], call.flags), arrays


def problem_of_any_kind(op: Op, call: Call) -> Problem:
    call = call._replace(operands=map_leaves(unwrapped, call.operands))
    kind = kind_of(call.operands)
    if kind == "tf":
        from linwise.arrays import tensorflow_tensors

        return tensorflow_tensors.problem_of(op, call)
    if kind == "torch":
        from linwise.arrays import torch_tensors

        call = call._replace(operands=torch_tensors.for_planning(call.operands))
    return problem_of(op, call, kind)[0]


class Executor:
    """`function` has the op's signature."""

    def __init__(self, op: Op, route_for: Callable[[Problem], Route], kind: str = "numpy") -> None:
        self.op, self._route_for, self._kind = op, route_for, kind
        self._torch_type: type | None = None
        self._for_torch: Callable[..., Any] = self._first_for_torch
        self._for_tensorflow: Callable[[Call], Any] = self._first_for_tensorflow
        self._advised: set[tuple[Any, ...]] = set()
        self._table = None
        if not native.load_failure:
            self._table = native.extension.Dispatcher(self.miss, Partial)
        self.function: Callable[..., Any] = self._table or functools.partial(self.miss)

    def _first_for_torch(self, args: Sequence[Any], kwargs: Flags) -> Any:
        from linwise.arrays import torch_tensors

        self._for_torch = torch_tensors.entrance(
            self.op, self.bind, self.for_kind("torch").function
        )
        self._torch_type = torch_tensors.TENSOR
        return self._for_torch(args, kwargs)

    def _first_for_tensorflow(self, call: Call) -> Any:
        from linwise.arrays import tensorflow_tensors

        self._for_tensorflow = tensorflow_tensors.entrance(self.op, self._route_for)
        return self._for_tensorflow(call)

    def for_kind(self, kind: str) -> "Executor":
        """The executor for NumPy views of that kind of tensor."""
        return Executor(self.op, self._route_for, kind)

    def bind(self, args: Sequence[Any], kwargs: Flags) -> Call:
        return self.op.bound(args, kwargs)

    def unplanned(self, call: Call, reason: Unplanned) -> Runner:
        return functools.partial(self.op.reference, **call.flags)

    def miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if "keras" in sys.modules:
            args = map_leaves(unwrapped, args)
            kwargs = {name: map_leaves(unwrapped, value) for name, value in kwargs.items()}
        if args and type(args[0]) is self._torch_type:
            return self._for_torch(args, kwargs)
        kind = kind_of(leaves((args, tuple(kwargs.values()))))
        if kind == "torch":
            return self._for_torch(args, kwargs)
        call = self.bind(args, kwargs)
        if kind == "tf":
            return self._for_tensorflow(call)
        try:
            problem, arrays = problem_of(self.op, call, self._kind)
        except Unplanned as reason:
            route, run = None, self.unplanned(call, reason)
        else:
            route = self._route_for(problem)
        if route is None:
            if call.out is not None:
                return run(*call.operands, out=call.out)
            self._remember(args, kwargs, call, run, run, new_meter())
            return run(*call.operands)

        self.advise(problem, call._replace(operands=tuple(arrays)), args, kwargs)
        run = route.run
        if any(array is not given for array, given in zip(arrays, call.operands, strict=True)):
            run = functools.partial(_converting, self.op, route.run)
        route.count_call()
        result = route.run(*arrays)
        if result is None:
            result = route.rerun(*arrays)
        elif type(result) is Partial:
            result = result.completed(route.rerun, *arrays)
        if call.out is None:
            rerun = functools.partial(_converting, self.op, route.rerun)
            self._remember(args, kwargs, call, run, rerun, route.meter)
            return result
        if call.out.shape != result.shape or call.out.dtype != result.dtype:
            # Casting and broadcasting into `out` have rules and errors of their own.
            return self.op.reference(*arrays, **call.flags, out=call.out)
        np.copyto(call.out, result)
        flags = call.out.flags
        if native.is_kernel(run) and flags.c_contiguous and flags.aligned:
            self._remember(args, kwargs, call, run, route.rerun, route.meter)
        return call.out

    def needs_advice(self, args: Sequence[Any], kwargs: Flags) -> bool:
        return self.op.needs_advice(args, kwargs)

    def advise(self, problem: Problem, call: Call, args: Sequence[Any], kwargs: Flags) -> None:
        if not self.needs_advice(args, kwargs):
            return
        if (spelling := (problem, len(args), *kwargs)) not in self._advised:
            if len(self._advised) >= _MOST_ADVISED:
                self._advised.clear()
            self._advised.add(spelling)
            if advice := self.op.advise(call):
                warnings.warn(advice, TriangleWarning, stacklevel=3)

    def _remember(
        self, args: Any, kwargs: Flags, call: Call, run: Runner, rerun: Runner, meter: Array
    ) -> None:
        if self._table is None or any(type(x) is not np.ndarray for x in call.operands):
            return
        # One array may be passed twice, so each place gets a view of its own to be known by.
        args, values = map_leaves(_own_view, (args, tuple(kwargs.values())))
        kwargs = dict(zip(kwargs, values, strict=True))
        arrays = [id(leaf) for leaf in leaves((args, values)) if type(leaf) is np.ndarray]
        call = self.bind(args, kwargs)
        wanted = [id(x) for x in (*call.operands, call.out) if x is not None]
        # The contents of any other array would be missing from the key.
        if sorted(arrays) == sorted(wanted):
            operands = tuple(arrays.index(id(operand)) for operand in call.operands)
            out = -1 if call.out is None else arrays.index(id(call.out))
            self._table.remember((operands, out, run, rerun, meter), *args, **kwargs)


def _own_view(value: Any) -> Any:
    return value.view() if type(value) is np.ndarray else value


def _converting(op: Op, run: Runner, *operands: Array) -> Any:
    return run(*op.convert(operands))
