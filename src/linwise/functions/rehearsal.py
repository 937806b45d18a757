"""Checks modes against the graph on the arguments of a call, and leaves no trace of it."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.eager.record import stop_recording

from linwise.core.errors import may_pass, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.core.problem import Array
from linwise.functions import graphs
from linwise.timing.failures import Rejected, TransientFailure
from linwise.timing.variant_problem import agree

_JOSTLES = 3
_NOISE_MARGIN = 16


class Disagreement(Rejected):
    """A mode ran, with another outcome than the graph's."""


class Traced(NamedTuple):
    """A concrete function, with the arguments to call it on."""

    function: Any
    args: Any
    kwargs: Any


Run = Traced | Callable[[], Any]  # The second is eager.


def faults_of(
    modes: Mapping[str, Run], reference: Traced, tolerance: float | None
) -> dict[str, Rejected] | None:
    """Why any mode will not do. None if the reference fails, as it does for a caller's mistake."""
    traces = [x for x in (reference, *modes.values()) if isinstance(x, Traced)]
    given = [x for x in tf.nest.flatten(reference[1:]) if isinstance(x, tf.Variable)]
    captured = {id(x): x for each in traces for x in graphs.captured_variables(each.function.graph)}
    state, graph = _State([*given, *captured.values()]), reference.function.graph
    before, outcomes, faults = state.values(), dict[str, list[Array]](), dict[str, Rejected]()
    try:
        expected = state.outcome_from(before, reference)
    except tf.errors.OpError:
        return None
    except unless_interrupted(TypeError, ValueError) as error:
        return dict.fromkeys(modes, Rejected(one_line(error)))
    for mode, run in modes.items():
        if not isinstance(run, Traced) and state.variables and threading.active_count() > 1:
            faults[mode] = Rejected(
                "checking it would disturb variables that other threads may use"
            )
            continue
        try:
            outcomes[mode] = state.outcome_from(before, run)
        except unless_interrupted(Exception) as error:
            faults[mode] = (TransientFailure if may_pass(error) else Rejected)(one_line(error))

    noise: list[float] = []
    is_random = state.left_to_chance(graph, len(given))
    for mode, outcome in outcomes.items():
        if len(outcome) != len(expected):
            faults[mode] = Disagreement(state.complaint(len(state.variables)))
            continue
        for place, (ours, theirs) in enumerate(zip(outcome, expected, strict=True)):
            if _are_alike(ours, theirs) if place in is_random else agree(ours, theirs, tolerance):
                continue
            if place not in is_random and _are_comparable(ours, theirs):
                noise = noise or state.noise(before, reference, expected)
                if place < len(noise) and _distance(ours, theirs) <= _NOISE_MARGIN * noise[place]:
                    continue
            faults[mode] = Disagreement(state.complaint(place))
            break
    return faults


class _State:
    """An outcome is the values of the variables after a call, and then its results."""

    def __init__(self, variables: Sequence[Any]) -> None:
        self.variables = variables

    def values(self) -> list[Array]:
        return [np.asarray(variable.numpy()) for variable in self.variables]

    def _outcome(self, result: Any) -> list[Array]:
        flat = tf.nest.flatten(result, expand_composites=True)
        results = [np.asarray(tf.convert_to_tensor(x).numpy()) for x in flat if x is not None]
        return [*self.values(), *results]

    def outcome_from(self, values: Sequence[Array], run: Run) -> list[Array]:
        """Eager code can use only the real variables, so they are put back afterwards."""
        if isinstance(run, Traced):
            return self._on_copies(values, run)
        try:
            return self._outcome(run())
        finally:
            self._put(values)

    def _on_copies(self, values: Sequence[Array], traced: Traced) -> list[Array]:
        copies = {
            id(x.handle): tf.Variable(value, x.trainable, dtype=x.dtype, shape=x.shape)
            for x, value in zip(self.variables, values, strict=True)
        }
        function = copy.copy(traced.function)
        function.set_external_captures(
            [copies[id(x)].handle if id(x) in copies else x for x in function.captured_inputs]
        )
        args, kwargs = tf.nest.map_structure(
            lambda x: copies[id(x.handle)] if isinstance(x, tf.Variable) else x, traced[1:]
        )
        with stop_recording():
            result = function(*args, **kwargs)
        return _State([copies[id(x.handle)] for x in self.variables])._outcome(result)

    def _put(self, values: Sequence[Array]) -> None:
        for variable, now, value in zip(self.variables, self.values(), values, strict=True):
            if now.shape != value.shape or now.tobytes() != value.tobytes():
                variable.assign(value)

    def noise(self, values: Sequence[Array], run: Traced, usual: Sequence[Array]) -> list[float]:
        """How far each part of the outcome moves when the weights move by a rounding error.

        A gradient that should be zero is all noise, which Adam scales up to the size of a step.
        """
        random, farthest = np.random.default_rng(0), [0.0] * len(usual)

        def jostled(variable: Any, value: Array) -> Array:
            if not (variable.trainable and value.dtype.kind in "fc"):
                return value
            steps = random.integers(-2, 3, value.shape) * float(np.finfo(value.dtype).eps)
            return np.asarray(value * (1 + steps), value.dtype)

        for _ in range(_JOSTLES):
            try:
                outcome = self.outcome_from([*map(jostled, self.variables, values)], run)
            except tf.errors.OpError:
                continue
            for place, pair in enumerate(zip(outcome, usual, strict=True)):
                if _are_comparable(*pair):
                    farthest[place] = max(farthest[place], _distance(*pair))
        return farthest

    def left_to_chance(self, graph: Any, given_count: int) -> set[int]:
        """The places in an outcome that unseeded draws can reach."""
        chance = graphs.left_to_chance(graph)
        return {len(self.variables) + position for position in chance.results} | {
            place
            for place, variable in enumerate(self.variables)
            if (chance.arguments if place < given_count else id(variable.handle) in chance.handles)
        }

    def complaint(self, place: int) -> str:
        if place >= len(self.variables):
            return "its result disagrees with that of tf_function"
        return f"it leaves {self.variables[place].name} with another value than tf_function does"


def _are_comparable(one: Array, other: Array) -> bool:
    return (one.shape, one.dtype) == (other.shape, other.dtype) and one.dtype.kind in "fc"


def _distance(one: Array, other: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.abs(one - other).max(initial=0))


def _are_alike(ours: Array, expected: Array) -> bool:
    """As far as two draws can be. Even a shape may be random."""
    if (ours.ndim, ours.dtype) != (expected.ndim, expected.dtype):
        return False
    return ours.dtype.kind not in "fc" or bool(
        np.isfinite(ours).all() >= np.isfinite(expected).all()
    )
