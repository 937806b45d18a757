"""The tuning problem of a TensorFlow function's modes, for one call."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from msgspec.structs import replace

from linwise.arrays.tensorflow_graphs import why_xla_must_not_compile
from linwise.core.effort import Effort
from linwise.core.errors import Unplanned
from linwise.core.problem import Problem
from linwise.functions import graphs
from linwise.functions.arguments import problem_for
from linwise.functions.modes import AHEAD_OF_TIME, EAGER, GRAPH, XLA, Modes, is_numpy
from linwise.functions.xla_hazards import why_xla_would_differ
from linwise.planning.decider import Decider
from linwise.tasks.base import Runner
from linwise.timing.variant_problem import Variant, VariantProblem


class Subject(NamedTuple):
    """A function, or a method of one object."""

    decider: Decider
    modes: Modes
    tolerance: float | None
    name: str
    source: str  # Its fingerprint.
    filed_name: Callable[[], str]
    leading: tuple[Any, ...] = ()  # The object's description, which comes first in a problem.

    def problem(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Problem:
        problem = problem_for(self.filed_name(), args, kwargs)
        return replace(problem, args=(*self.leading, *problem.args))


class ModeProblem(VariantProblem):
    """Raises `Unplanned`, with the reason, for a call that must run untuned."""

    def __init__(self, subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        traced = _traced(subject, args, kwargs)
        graph, modes, flat = traced.graph, subject.modes, tf.nest.flatten((args, kwargs))
        self.has_effects, self.has_loops = graphs.has_effects(graph), graphs.has_loops(graph)
        self.is_timed_on_samples = not self.has_effects
        digest = graphs.outline(graph, subject.source) if self.has_effects else graphs.digest(graph)
        converts = any(map(is_numpy, flat))
        builds: dict[str, Callable[[], Runner] | str] = {
            mode: functools.partial(modes.runner, mode, converts) for mode in (GRAPH, EAGER, XLA)
        }
        builds[XLA] = why_xla_must_not_compile() or builds[XLA]
        builds[AHEAD_OF_TIME] = functools.partial(_ahead_of_time, modes[XLA], traced, args, kwargs)
        if self.has_effects or any(map(tf.is_tensor, flat)) or list(graph.captures):
            builds[AHEAD_OF_TIME] = "it has no gradients or state, so it takes only NumPy arguments"
        if hazard := why_xla_would_differ(graph):
            builds[XLA] = builds[AHEAD_OF_TIME] = hazard
        if modes.jit_compile is False:
            builds[XLA] = builds[AHEAD_OF_TIME] = "jit_compile is False"
        least = {AHEAD_OF_TIME: Effort.EXHAUSTIVE}
        variants = [
            Variant(mode, tf.__version__, how, least.get(mode, Effort.MEASURE))
            for mode, how in builds.items()
        ]
        problem = subject.problem(args, kwargs | {"graph": digest})
        super().__init__(problem, variants, lambda: (args, kwargs), subject.tolerance, subject.name)
        if self.has_effects:
            self.known_batches = lambda template: subject.decider.view.sizes(template)


def _traced(subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    untuned = f"{subject.name} is left to tf.function, untuned"
    if subject.modes.jit_compile:
        raise Unplanned(f"{untuned}: jit_compile is True")
    if tf.config.functions_run_eagerly():
        raise Unplanned(f"{untuned}: TensorFlow has been told to run functions eagerly")
    if tf.config.list_logical_devices("GPU"):
        raise Unplanned(f"{untuned}: wisdom describes the CPU, and there is a GPU")
    traced = subject.modes[GRAPH].get_concrete_function(*args, **kwargs)
    if effect := graphs.lasting_effect(traced.graph):
        raise Unplanned(f"{untuned}: {effect} cannot be undone")
    return traced


def _ahead_of_time(*arguments: Any) -> Runner:
    from linwise.functions.ahead_of_time import compiled

    return compiled(*arguments)
