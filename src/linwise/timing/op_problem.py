"""Tuning problems of the built-in ops."""

import copy
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from linwise import backends
from linwise.arrays import KINDS
from linwise.backends import Backend, Candidate, Search
from linwise.backends.base import TensorBackend
from linwise.core.effort import Effort
from linwise.core.errors import ImpossibleShapeError
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Problem
from linwise.ops import op_named
from linwise.ops.base import CallOptions
from linwise.ops.lengths import Length, length_of
from linwise.ops.recovery import recovery
from linwise.tasks.base import Partial, Runner, Task
from linwise.tasks.guard import guarded
from linwise.timing.problem import TuningProblem


class OpProblem(TuningProblem):
    """It can be rebuilt from its problem, so a worker process can hold it."""

    def __init__(self, problem: Problem, threads: int) -> None:
        super().__init__(problem, threads)
        self.op = op_named(problem.op)
        self.call = self.op.call_of(problem)
        self.posed = self.op.task(self.call)
        self.task = self._fitted(self.posed.simplified())
        self.rough_seconds, self.nbytes = self.task.rough_seconds, self.task.nbytes
        if any(block.size * block.dtype.itemsize >= 2**63 for block in self.task.results):
            raise ImpossibleShapeError(f"the result of {problem} is larger than any array can be")
        self.incumbent, self.is_resizable = self.task.incumbent, self.posed.is_resizable

    def _fitted(self, task: Task) -> Task:
        """To the kind of array that its results will become."""
        return task

    @functools.cached_property
    def length(self) -> Length | None:
        return length_of(self.problem, self.posed)

    def backend(self, name: str) -> Backend | None:
        return backends.find_backend(name)

    def backend_names(self, effort: Effort, with_plug_ins: bool = True) -> Sequence[str]:
        if effort <= Effort.MEASURE:
            plug_ins = backends.plug_ins()[0] if with_plug_ins else {}
            return [*backends.LIGHT, *(name for name, b in plug_ins.items() if not b.is_heavy)]
        return [n for n in backends.backend_names() if backends.backend_named(n).effort <= effort]

    def _candidates(self, backend: Backend, search: Search) -> Iterable[Candidate]:
        return backend.candidates(self.task, search)

    def _runner(self, candidate: Candidate | None) -> Runner | None:
        if not (candidate and candidate.build and (run := candidate.build())):
            return None
        return self.posed.adapt(guarded(self.task, run) if candidate.is_primitive else run)

    def build(self, candidate: Candidate) -> Runner:
        by_reference = functools.partial(recovery(self.op, self.call, self.reference), None)
        return self._runner(candidate) or by_reference

    def with_options(self, options: CallOptions) -> "OpProblem":
        varied = copy.copy(self)
        varied._offers = {}
        if options.tolerances:
            flags = {**self.call.flags, **dict(options.tolerances)}
            varied.posed = self.op.task(self.call._replace(flags=flags))
            varied.task = self._fitted(varied.posed.simplified())
        if options.by_rows:
            varied.task = varied.task.by_rows()
        if options.checks_finite:
            varied.task = varied.task.checking_finite()
        if options.signs:
            varied.task = varied.task.with_signs(options.signs)
        return varied

    def build_with(self, options: CallOptions, name: str) -> Runner:
        varied = self.with_options(options)
        try:
            candidate = varied.candidate(name)
            if options.signs and not (candidate and candidate.kernel):
                return _doubt_all  # A library's routine has won, and the original is one too.
            return varied._runner(candidate) or _doubt_all
        except unless_interrupted(MemoryError):
            return _doubt_all  # There is no room for a second runner, but the reference can answer.

    def reference(self, *operands: Any, **tolerances: float) -> Any:
        return self.op.reference(*operands, **self.call.flags, **tolerances)

    def sample(self) -> Sequence[Any]:
        values = self.posed.sample(np.random.default_rng(0))
        return [x.arrange(v) for x, v in zip(self.call.operands, values, strict=True)]

    def fault(self, result: Any, operands: Sequence[Any]) -> str | None:
        if result is None or type(result) is Partial:
            return "it gave no finite answer for a well-conditioned sample"
        with np.errstate(all="ignore"):
            ratio = self.posed.error_of(result, *operands)
        if ratio <= self.posed.tolerance:
            return None
        return f"wrong result: its error ratio is {ratio:.3g}, above {self.posed.tolerance:g}"


def _doubt_all(*operands: Any) -> None:
    return None


class TensorProblem(OpProblem):
    """For views of a framework's tensors. Its own op competes too, since it is loaded anyway."""

    def __init__(self, problem: Problem, threads: int) -> None:
        super().__init__(problem, threads)
        self._own = KINDS[problem.kind].backends

    def _fitted(self, task: Task) -> Task:
        return task.for_tensors()

    def backend(self, name: str) -> Backend | None:
        if name == self._own[0] and (backend := copy.copy(super().backend(name))):
            vars(backend)["effort"] = Effort.MEASURE
            return backend
        return super().backend(name)

    def backend_names(self, effort: Effort, with_plug_ins: bool = True) -> Sequence[str]:
        return list(dict.fromkeys([*super().backend_names(effort, with_plug_ins), self._own[0]]))

    def _candidates(self, backend: Backend, search: Search) -> Iterable[Candidate]:
        if backend.name in self._own and isinstance(backend, TensorBackend):
            return backend.on_own_tensors(self.task, search)
        return super()._candidates(backend, search)


def op_problem_for(problem: Problem, threads: int) -> OpProblem:
    return (OpProblem if problem.kind == "numpy" else TensorProblem)(problem, threads)
