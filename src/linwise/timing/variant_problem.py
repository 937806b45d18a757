"""Tuning problems whose candidates the user supplies."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from linwise.arrays import KINDS, kind_named, kind_of_type
from linwise.backends import Backend, Candidate, Search, backend_named
from linwise.core.effort import Effort
from linwise.core.errors import Declined
from linwise.core.family import Template, nearest
from linwise.core.problem import Array, Problem
from linwise.tasks.base import Runner, Task
from linwise.timing.problem import TuningProblem
from linwise.wisdom import earlier
from linwise.wisdom.view import View

FARTHEST_BATCH = 32  # A choice holds for batches within this factor.
_FIRST_SIZE = re.compile(r"(?<=\[)\d{1,19}(?=[,\]])")


class Variant(Backend):
    """One implementation, as a backend. `build` may be the reason it declines."""

    effort = Effort.MEASURE

    def __init__(
        self, name: str, version: str, build: Callable[[], Runner] | str, least: Effort = effort
    ) -> None:
        vars(self)["name"] = name
        self.least_effort, self._version, self._build = least, version, build

    def version(self) -> str:
        return self._version

    def candidates(self, task: Task | None, search: Search) -> list[Candidate]:
        if isinstance(self._build, str):
            raise Declined(self._build)
        return [Candidate(self.name, self._build)]


class VariantProblem(TuningProblem):
    """The first variant defines the right answer. Runners take `(args, kwargs)`."""

    least_care = Effort.PATIENT  # Python code varies more from call to call than a kernel does.
    uses_worker = False
    tolerates_writes = True
    # For a training step, whose wisdom serves other batch sizes too.
    known_batches: Callable[[Template], list[int]] | None = None

    def __init__(
        self,
        problem: Problem,
        variants: Iterable[Variant],
        sample: Callable[[], Sequence[Any]] = tuple,
        tolerance: float | None = None,
        plain_name: str | None = None,
    ) -> None:
        super().__init__(problem, threads=1)
        self._plain_name = plain_name or problem.op
        if self._plain_name != problem.op:
            self.miss_hint = "; if the script was edited or renamed, its wisdom has expired"
        self._variants = {variant.name: variant for variant in variants}
        self._sample, self._tolerance = sample, tolerance
        self._expected: tuple[Any, Sequence[Any]] | None = None

    @classmethod
    def as_recorded(cls, problem: Problem, view: View) -> "VariantProblem":
        """For looking at the wisdom of a function that this process does not have."""

        def batches_of_steps(template: Template) -> list[int]:
            entries = {size: view.entry(template.key(size)) for size in view.sizes(template)}
            return [n for n in entries if any(x.evidence == "program" for x in entries[n].values())]

        view.store.refresh()
        tuning = cls(problem, [])
        tuning.known_batches = batches_of_steps
        tuning.miss_hint = "; only the program can tune its function, so run it with this wisdom"
        for name, record in next(filter(None, map(view.entry, tuning.keys)), {}).items():
            version = _version_of_mode(name) or record.version
            tuning._variants[name] = Variant(name, version, lambda: _absent)
        return tuning

    @property
    def keys(self) -> Sequence[str]:
        former = earlier.former_keys(self.key, self._plain_name)
        return [self.key, *former, *self._at_other_batches()]

    def _at_other_batches(self) -> list[str]:
        found = _FIRST_SIZE.search(self.key)
        if not (self.known_batches and found and (batch := int(found[0]))):
            return []
        longer = _FIRST_SIZE.sub(lambda x: str(batch + 1) if x[0] == found[0] else x[0], self.key)
        template = Template.between(self.key, longer)
        sizes = nearest(batch, self.known_batches(template))
        return [template.key(n) for n in sizes if max(n / batch, batch / n) <= FARTHEST_BATCH]

    def backend(self, name: str) -> Backend | None:
        return self._variants.get(name)

    def backend_names(self, effort: Effort, with_plug_ins: bool = True) -> Sequence[str]:
        effort = max(effort, Effort.MEASURE)
        return [name for name, variant in self._variants.items() if variant.least_effort <= effort]

    def permits(self, named: Sequence[str] | None) -> Sequence[str] | None:
        return [name for name in named or () if name in self._variants] or None

    def _candidates(self, backend: Backend, search: Search) -> list[Candidate]:
        return self._variants[backend.name].candidates(None, search)

    def reference(self, *operands: Any) -> Any:
        first = self.candidate(next(iter(self._variants)))
        assert first
        return self.build(first)(*operands)

    def sample(self) -> Sequence[Any]:
        return self._sample()

    def prepare(self) -> None:
        """If the first variant raises, that is the caller's error and nobody's rejection."""
        operands = self.sample()
        self._expected = self.reference(*operands), operands

    def fault(self, result: Any, operands: Sequence[Any]) -> str | None:
        assert self._expected
        if not agree(result, self._expected[0], self._tolerance):
            return f"its result disagrees with that of {next(iter(self._variants))}"
        pairs = zip(_arrays_in(operands), _arrays_in(self._expected[1]), strict=False)
        if not all(
            ours is theirs or agree(ours, theirs, self._tolerance) for ours, theirs in pairs
        ):
            return "it leaves its arguments in a different state"
        return None


def _version_of_mode(name: str) -> str | None:
    """TensorFlow's, for the modes of `@planner.function`."""
    try:
        return backend_named("tf_eager").version() if name in KINDS["tf"].backends else None
    except Declined:
        return None


def _absent(*operands: Any) -> None:
    raise LookupError("the function is not defined in this process")


def _arrays_in(operands: Sequence[Any]) -> list[Any]:
    args, kwargs = operands
    values = (*args, *kwargs.values())
    return [x for x in values if isinstance(x, np.ndarray) or _shares_memory(x)]


def _shares_memory(value: Any) -> bool:
    return (kind := kind_of_type(value.__class__)) != "numpy" and kind_named(kind).is_mutable


def _as_array(value: Any) -> Array:
    kind = kind_of_type(value.__class__)
    return np.asarray(value) if kind == "numpy" else kind_named(kind).detached(value)


def agree(value: Any, expected: Any, tolerance: float | None) -> bool:
    """Floating-point arrays may differ by a tolerance times their largest entry."""
    if isinstance(expected, Mapping):
        same_keys = isinstance(value, Mapping) and value.keys() == expected.keys()
        return same_keys and all(agree(value[key], expected[key], tolerance) for key in expected)
    if isinstance(expected, tuple | list):
        same_length = isinstance(value, tuple | list) and len(value) == len(expected)
        return same_length and all(agree(*x, tolerance) for x in zip(value, expected, strict=True))
    ours, theirs = _as_array(value), _as_array(expected)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if theirs.dtype.kind not in "fc":
        return bool(np.array_equal(ours, theirs))
    if tolerance is None:
        tolerance = 4 * float(np.finfo(theirs.dtype).eps) ** (2 / 3)
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return bool(np.allclose(ours, theirs, rtol=0, atol=tolerance * largest, equal_nan=True))
