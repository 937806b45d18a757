"""Builds C plans for a chosen kernel, and calls them through ctypes."""

import ctypes
import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from linwise.core.effort import Effort
from linwise.core.problem import Problem
from linwise.ops import OPS
from linwise.standalone import library
from linwise.standalone.plan import Choice, Request
from linwise.timing.op_problem import OpProblem

_ROOT = Path(__file__).parents[1]
_STOOD_IN_FOR = {"careful": r"linwise_\w+_carefully", "tuned": r"linwise_(?!\w+_carefully)\w+"}
_GUARD = 64  # Bytes on either side of a result, which must stay as they are.


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory()


@functools.cache
def _doubter():
    target = Path(_scratch().name, "doubts_all.o")
    flags = ["-std=c++20", "-O1", "-fPIC", f"-I{_ROOT}/src/native", "-c", "-o", target]
    subprocess.run(["c++", *flags, _ROOT / "tests/standalone/doubts_all.cpp"], check=True)
    return target


def candidates_for(text, threads=3):
    tuning = OpProblem(Request.read(text).problem, threads)
    return list(tuning.offer("cpp", Effort.MEASURE).candidates.values())


def build(text, name, folder, candidate=None):
    candidate = candidate or candidates_for(text)[0]
    made = library.Library(name, Path(folder))
    made.write(Request.read(text), Choice(candidate.name, "estimate", candidate.kernel))
    return made.paths[1]


class CPlan:
    """`without` is "careful" or "tuned", to show that the other one answers."""

    def __init__(self, text, candidate=None, without=None):
        self.request, folder = Request.read(text), tempfile.mkdtemp(dir=_scratch().name)
        source = library.source

        def altered(*args):
            return re.sub(_STOOD_IN_FOR[without], "linwise_doubts_all", source(*args))

        with (
            mock.patch.dict(os.environ, {"CXX": f"c++ {_doubter()}"} if without else {}),
            mock.patch.object(library, "source", altered if without else source),
        ):
            self.function = ctypes.CDLL(str(build(text, "run_it", folder, candidate))).run_it

    def __call__(self, *operands):
        """The status and the results."""
        task = self.request.task
        inputs = [
            np.array(x, b.dtype, order="C") for x, b in zip(operands, task.inputs, strict=True)
        ]
        assert [x.shape for x in inputs] == [block.shape for block in task.inputs]
        before = [x.tobytes() for x in inputs]
        rooms = [
            np.full(b.size * b.dtype.itemsize + 2 * _GUARD, 77, np.uint8) for b in task.results
        ]
        results = [
            room[_GUARD:-_GUARD].view(block.dtype).reshape(block.shape)
            for room, block in zip(rooms, task.results, strict=True)
        ]
        status = self.call(*inputs, *results)
        assert [x.tobytes() for x in inputs] == before
        assert all((room[:_GUARD] == 77).all() and (room[-_GUARD:] == 77).all() for room in rooms)
        return status, results

    def call(self, *arrays):
        return self.function(*(x if x is None else ctypes.c_void_p(x.ctypes.data) for x in arrays))

    def like_python(self, *operands):
        """What the planner's function returns."""
        status, results = self(*operands)
        assert status == 0
        op = self.request.op
        result = tuple(x[()] for x in results) if results[1:] else results[0][()]
        adapter = op.result_adapter(op.call_of(self.request.problem))
        return adapter(result) if adapter else result


def notation_of(name, *args, **kwargs):
    """For a call's arguments, whatever their layout; and the operands among them."""
    op = OPS[name]
    call = op.bound(args, kwargs)
    call = call._replace(operands=tuple(np.ascontiguousarray(x) for x in call.operands))
    problem, operands = op.problem_of(call)
    keywords = dict(problem.keywords + op.call_options(call).tolerances)
    return str(Problem.of(name, problem.args, keywords)), operands


@functools.cache
def c_plan(text):
    return CPlan(text)


def in_c(name, *args, **kwargs):
    """The status and the results of a call."""
    text, operands = notation_of(name, *args, **kwargs)
    return c_plan(text)(*operands)
