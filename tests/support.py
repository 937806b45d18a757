"""What the tests share: ways to run one candidate, to lay arrays out, and to start a program."""

import functools
import math
import os
import subprocess
import sys
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import oracle

from linwise import backends
from linwise.core.effort import Effort
from linwise.core.errors import Declined, Unplanned
from linwise.executor.calls import Executor
from linwise.executor.route import Route
from linwise.ops import OPS
from linwise.timing.op_problem import OpProblem
from linwise.wisdom.document import Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Record

FALLIBLE = [name for name, op in OPS.items() if op.can_fail]
DTYPES = [np.float32, np.float64, np.complex64, np.complex128]

exercised = set()  # Backends that have computed a result themselves.


@functools.cache
def installed_backends():
    names = []
    for name in backends.BUILT_IN:
        try:
            backends.backend_named(name).version()
        except Declined:
            continue
        names.append(name)
    return names


def general_backends():
    """tf_function runs tf_eager's kernels, and xla_aot those of tf_xla. tvm only multiplies."""
    return [name for name in installed_backends() if name not in ("tf_function", "xla_aot", "tvm")]


def takes(backend, name, dtype):
    args, kwargs, _ = oracle.example(name, {}, np.random.default_rng(0), (), 8, (8, 1), dtype)
    problem, _ = OPS[name].problem_of(OPS[name].bound(args, kwargs))
    return bool(OpProblem(problem, threads=1).offer(backend, Effort.MEASURE).candidates)


@functools.lru_cache(512)
def _built(candidate, problem):
    """Shared between tests, since building may mean compiling."""
    tuning = OpProblem(problem, threads=3)
    return tuning, tuning.build(tuning.candidate(candidate))


class Forced:
    """An op's public function with one candidate as the winner. Counts the reference's reruns."""

    def __init__(self, op, candidate):
        self.candidate, self.reruns = candidate, 0
        self.redone = 0  # The matrices in those reruns.
        self._function = Executor(op, self._route).function

    def assert_serves(self, problem):
        tuning, run = _built(self.candidate, problem)
        sample = tuning.sample()
        assert tuning.fault(run(*sample), sample) is None, self.candidate

    def _route(self, problem):
        tuning, run = _built(self.candidate, problem)

        def rerun(*operands, **tolerances):
            self.reruns += 1
            self.redone += math.prod(operands[0].shape[:-2])
            return tuning.reference(*operands, **tolerances)

        route = Route(tuning, self.candidate, "measured", run)
        route.reference = rerun
        return route

    def __call__(self, *args, **kwargs):
        result = self._function(*args, **kwargs)
        if not self.reruns:
            exercised.add(self.candidate.partition(".")[0])
        return result


def candidates(backend, name, *args, effort=Effort.MEASURE, **kwargs):
    """A `Forced` for each candidate that the backend offers for this call."""
    op = OPS[name]
    try:
        problem, _ = op.problem_of(op.bound(args, kwargs))
    except Unplanned:
        return [Forced(op, "unplanned")]
    offer = OpProblem(problem, threads=3).offer(backend, effort)
    assert "broken" not in (offer.declined or "")
    # Each size of these is another compilation; a few sizes show that they work.
    sizes_compiled = (
        problem.operands[0].shape[-1:] == (3,) and problem.operands[0].dtype == np.float64
    )
    return [Forced(op, c) for c in offer.candidates if c != "numba.unrolled" or sizes_compiled]


def candidates_with(options, name, *args):
    """The name and the runner of each light candidate, built for these `CallOptions`."""
    tuning = OpProblem(OPS[name].problem_of(OPS[name].bound(args, {}))[0], threads=3)
    names = (
        x for light in backends.LIGHT for x in tuning.offer(light, Effort.EXHAUSTIVE).candidates
    )
    return [(x, tuning.build_with(options, x)) for x in names]


def proven_candidates(backend, name, *args, **kwargs):
    """For input that a candidate must hand to the reference. Each is first seen to answer benign
    input of the same shape, so one that hands over everything cannot pass.
    """
    functions = candidates(backend, name, *args, **kwargs)
    problem, _ = OPS[name].problem_of(OPS[name].bound(args, kwargs))
    for function in functions:
        function.assert_serves(problem)
    return functions


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def _strided(array):
    wide = np.full([2 * length for length in array.shape], 77, array.dtype)
    view = wide[(slice(None, None, 2),) * array.ndim]
    view[...] = array
    return view


def _block(array):
    wide = np.full([length + 3 for length in array.shape], 77, array.dtype)
    view = wide[(slice(1, -2),) * array.ndim]
    view[...] = array
    return view


def _unaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def record_field(array):
    """A complex field's strides are then no whole number of elements."""
    records = np.full(array.shape, 7, [("value", array.dtype), ("weight", array.real.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "transposed": lambda array: array.mT.copy().mT if array.ndim > 1 else array,
    "strided": _strided,
    "block": _block,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "read-only": _read_only,
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": _unaligned,
}


def python(source, *arguments, check=True, timeout=300, **environment):
    """Runs a script in a new process."""
    return _run(["-c", textwrap.dedent(source), *arguments], check, timeout, environment)


def linwise(*arguments, check=True, **environment):
    return _run(["-m", "linwise", *arguments], check, 600, environment)


def _run(arguments, check, timeout, environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | environment,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def record(seconds=None, version="1", day=1, **facts):
    date = datetime(2026, 1, day, tzinfo=UTC)
    return Record(version, facts.pop("effort", "exhaustive"), date, seconds, **facts)


def write_wisdom(path, entries, profile=None):
    """`entries` maps problems to records, or to seconds for records that are up to date."""
    document = Document()
    for key, entry in entries.items():
        for name, value in entry.items():
            if not isinstance(value, Record):
                value = record(value, backends.backend_named(name.partition(".")[0]).version())
            document.add(profile or Profile.here(None), key, {name: value})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(document.to_bytes())
    return path


def stored(path):
    return {key: entry for _, key, entry in Document.read(Path(path)).entries()}


def calls(planner, op=None):
    """Those that the planner has served, of one op or of all."""
    rows = planner.stats().items()
    return sum(row["calls"] for key, row in rows if op in (None, key.partition("(")[0]))
