"""Backends as release 0.1.0 documented them. They must run unchanged, so never edit them."""

import functools

import numpy as np
from linwise.effort import Effort
from linwise.errors import Declined as SameDeclined
from linwise.problem import Array
from linwise.task import Assume, Block, Runner, Task

from linwise.backends import Backend, Candidate, Declined
from linwise.backends.base import Search, require_32_bit_offsets, require_primitive


class Einsum(Backend):
    name = "einsum"

    def version(self):
        return "1"

    def candidates(self, task, search):
        if task.primitive != "matmul":
            raise Declined("it only multiplies")
        multiply = functools.partial(np.einsum, "...ij,...jk->...ik")
        yield Candidate("einsum.plain", build=lambda: multiply, is_primitive=True)


def _substitute(a: Array, b: Array, lower: bool) -> Array:
    return np.linalg.solve(np.tril(a) if lower else np.triu(a), b)


def _eliminate(a):
    import scipy.linalg

    return scipy.linalg.lu_factor(a)


class Primitives(Backend):
    name = "primitives"
    effort = Effort.MEASURE

    def candidates(self, task: Task, search: Search):
        name = require_primitive(task)
        require_32_bit_offsets(task)
        special = {"solve_triangular": _substitute, "lu": _eliminate}
        run: Runner = special.get(name) or getattr(np.linalg, name)
        yield Candidate(f"primitives.{name}", lambda: run, True, pool="numpy", prior=4)


class Whole(Backend):
    """Reads every attribute of a task, and computes two of them with no help."""

    name = "whole"
    effort = Effort.MEASURE

    def candidates(self, task, search):
        (a, *_), (result, *_) = task.inputs, task.results
        flags = task.lower, task.transpose, task.conjugate, task.unit_diagonal, task.check_finite
        sizes = task.flops, task.nbytes, task.count, task.rough_seconds, a.rows, a.cols, a.size
        assert all(type(flag) is bool for flag in flags) and min(sizes) > 0
        assert isinstance(a, Block) and task.dtype == a.dtype and task.iteration_seconds >= 0
        assert task.assume in Assume and len(task.stack) >= len(a.stack)

        def cholesky(a):
            factor = result.conform(np.linalg.cholesky(a, upper=not task.lower))
            return task.pack(factor) if task.pack else factor

        if task.kernel == "cholesky":
            yield Candidate("whole.cholesky", lambda: cholesky)
        elif task.kernel == "det" and task.primitive == "slogdet":
            yield Candidate("whole.slogdet", lambda: lambda a: task.pack(np.linalg.slogdet(a)))
        else:
            raise SameDeclined(f"it has no {task.kernel}")
