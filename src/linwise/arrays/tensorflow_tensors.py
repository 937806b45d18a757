"""TensorFlow tensors. An active gradient tape cannot be detected, so they never leave TensorFlow:
the choice is among its own differentiable modes.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from linwise.arrays.tensorflow_ops import TensorFlowOps
from linwise.backends import Backend, Candidate, Search
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.core.problem import Operand, Problem
from linwise.executor.route import Route
from linwise.ops.base import Call, Op, Unplanned
from linwise.tasks.base import Runner
from linwise.timing.contest import OpContest

MODES: dict[str, Callable[[Runner], Runner]] = {
    "tf_eager": lambda function: function,
    "tf_function": tf.function,
    "tf_xla": functools.partial(tf.function, jit_compile=True),
}
# In the others XLA hides a singular matrix, stops short of full accuracy, or does not compile.
_SAFE_UNDER_XLA = ("matmul", "solve_triangular", "cholesky", "cho_solve")
_OPS = TensorFlowOps()


def _as_numpy(result: Any) -> Any:
    return tf.nest.map_structure(lambda x: np.asarray(x) if tf.is_tensor(x) else x, result)


class TensorContest(OpContest):
    uses_worker = False
    setup_seconds = 0.1

    def backend_names(self, effort: Effort, with_plug_ins: bool = True) -> Sequence[str]:
        return list(MODES)

    def _candidates(self, backend: Backend, search: Search) -> list[Candidate]:
        if backend.name not in MODES:
            raise Declined("it would drop TensorFlow's gradients")
        if backend.name == "tf_xla" and self.task.kernel not in _SAFE_UNDER_XLA:
            raise Declined(f"XLA cannot be trusted with {self.problem.op}")
        return [Candidate(f"{backend.name}.tensors", functools.partial(self._build, backend.name))]

    def _build(self, mode: str) -> Runner:
        @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
        def compute(*tensors: Any) -> Any:
            return _OPS.compute(self.op, tensors, self.call)

        run = MODES[mode](compute)
        if self.problem.op == "cho_factor":
            # A graph would turn the flag into a tensor.
            return lambda a: (run(a)[0], self.call.flags["lower"])
        return run

    def build(self, candidate: Candidate) -> Runner:
        run = candidate.build() if candidate.build else None
        assert run
        return run

    def sample(self) -> Sequence[Any]:
        return [tf.constant(array) for array in super().sample()]

    def fault(self, result: Any, operands: Sequence[Any]) -> str | None:
        return super().fault(_as_numpy(result), _as_numpy(operands))


def problem_of(op: Op, call: Call) -> Problem:
    return _describe(op, call, _OPS.operands(op, call, None))


def _describe(op: Op, call: Call, tensors: Sequence[Any]) -> Problem:
    dtypes = op.dtypes([_OPS.dtype_of(tensor) for tensor in tensors])
    pairs = zip(dtypes, tensors, strict=True)
    return op.describe([Operand(t, tuple(x.shape), kind="tf") for t, x in pairs], call.flags)


def _all_finite(values: Any) -> bool:
    return all(np.isfinite(array).all() for array in tf.nest.flatten(_as_numpy(values)))


def entrance(op: Op, route_for: Callable[[Problem], Route]) -> Callable[..., Any]:
    def enter(call: Call) -> Any:
        tensors = _OPS.operands(op, call, None)
        if not tf.executing_eagerly() or any("CPU" not in tensor.device for tensor in tensors):
            return _OPS.compute(op, tensors, call)
        try:
            problem = _describe(op, call, tensors)
        except Unplanned:
            return _OPS.compute(op, tensors, call)
        route = route_for(problem)
        route.count_call()
        try:
            result = route.run(*tensors)
        except tf.errors.OpError:
            result = route.rerun(*_as_numpy(tensors))
            if op.name != "lu_factor":
                raise
            # A singular matrix has factors, and they have no gradient to lose.
            return tuple(map(tf.constant, result))
        if not _all_finite([result, tensors if call.flags.get("check_finite") else []]):
            # The reference raises if this is an error. If it is not, TensorFlow's result stands.
            route.rerun(*_as_numpy(tensors))
        return result

    return enter
