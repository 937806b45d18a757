"""`@planner.function`: eager, graph, XLA or ahead of time, chosen for each input signature."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from linwise.arrays.tensorflow_graphs import MODES, why_xla_must_not_compile
from linwise.core import system
from linwise.core.effort import Effort
from linwise.core.errors import Unplanned, one_line
from linwise.core.interruptions import own
from linwise.executor.route import Route
from linwise.functions import graphs
from linwise.functions.arguments import problem_for
from linwise.functions.decorated import Decorated
from linwise.functions.naming import dotted_name
from linwise.planning.decider import Decider
from linwise.tasks.base import Runner
from linwise.timing.contest import Contest
from linwise.timing.variant_contest import Variant, VariantContest

_MOST_SIGNATURES = 1024
_LEAST_EFFORT = {"xla_aot": Effort.EXHAUSTIVE}
_EAGER_TENSOR = type(tf.constant(0))


def _signature(value: Any) -> Any:
    """Whatever tf.function would trace again for."""
    if type(value) is _EAGER_TENSOR:
        # The dtypes of eager tensors are interned, and their own hash is slow.
        return id(value.dtype), *value.shape.as_list()
    if isinstance(value, np.ndarray | np.generic | tf.Variable):
        return type(value), value.dtype, *value.shape
    if isinstance(value, tuple | list):
        return type(value), *map(_signature, value)
    if isinstance(value, dict):
        return dict, *((key, _signature(item)) for key, item in value.items())
    return type(value), value if value.__hash__ and not tf.is_tensor(value) else id(value)


def _is_numpy(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _as_tensors(arguments: Any) -> Any:
    """Eager code then sees what traced code would."""
    return tf.nest.map_structure(lambda x: tf.constant(x) if _is_numpy(x) else x, arguments)


class TunedFunction(Decorated):
    """Call it like the function it was made from."""

    def __init__(self, decider: Decider, function: Runner, tolerance: float | None) -> None:
        super().__init__(function)
        self._decider, self._function, self._tolerance = decider, function, tolerance
        self._modes = {name: mode(function) for name, mode in MODES.items()}
        self._routes: dict[Any, Route | None] = {}  # None where it runs untuned.

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly():
            return self._function(*args, **kwargs)
        key = _signature((args, kwargs)) if kwargs else tuple([_signature(x) for x in args])
        route = self._routes.get(key)
        if route.is_retired if route else key not in self._routes:
            if len(self._routes) >= _MOST_SIGNATURES:
                self._routes.clear()
            route = self._routes[key] = self._choose(args, kwargs)
        if route is None:
            args, kwargs = _as_tensors((args, kwargs))
            return self._function(*args, **kwargs)
        route.count_call()
        return route.run(args, kwargs)

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Route | None:
        # This pauses any gradient tape, which would otherwise record every timed call.
        with tf.init_scope():
            try:
                contest = self.contest(*args, **kwargs)
            except Unplanned:
                return None
            route = copy.copy(self._decider.route(contest.problem, contest=lambda: contest))
            # Closures over different tensors share a graph, and so a choice, but not a runner.
            if (winner := contest.candidate(route.candidate)) is None:
                return None
            route.run = contest.build(winner)
            return route

    def contest(self, /, *args: Any, **kwargs: Any) -> Contest:
        """Raises `Unplanned`, with the reason, for a call that must run untuned."""
        name, untuned = dotted_name(self._function), "runs eagerly, once a call and untuned"
        if tf.config.list_logical_devices("GPU"):
            raise Unplanned(f"{name} {untuned}: wisdom describes the CPU, and there is a GPU")
        try:
            traced = self._modes["tf_function"].get_concrete_function(*args, **kwargs)  # type: ignore[attr-defined]
        except own(Exception) as error:
            raise Unplanned(f"{name} {untuned}: tracing failed with {one_line(error)}") from None
        if graphs.has_effects(traced.graph):
            raise Unplanned(f"{name} {untuned}: it writes variables or draws random numbers")

        digest, flat = graphs.digest(traced.graph), tf.nest.flatten((args, kwargs))
        converts = any(map(_is_numpy, flat))

        def build(run: Runner) -> Runner:
            def run_converted(args: Any, kwargs: Any) -> Any:
                args, kwargs = _as_tensors((args, kwargs))
                return run(*args, **kwargs)

            return run_converted if converts else lambda args, kwargs: run(*args, **kwargs)

        builds: dict[str, Callable[[], Runner] | str] = {
            mode: functools.partial(build, run) for mode, run in self._modes.items()
        }
        builds["xla_aot"] = functools.partial(self._compile, digest, traced, args, kwargs)
        if any(map(tf.is_tensor, flat)) or list(traced.graph.captures):
            builds["xla_aot"] = "it has no gradients, so it takes only NumPy arguments"
        builds["tf_xla"] = why_xla_must_not_compile() or builds["tf_xla"]
        if graphs.has_assertions(traced.graph):
            builds["tf_xla"] = builds["xla_aot"] = "XLA would drop the graph's assertions"
        variants = [
            Variant(mode, tf.__version__, how, _LEAST_EFFORT.get(mode, Effort.MEASURE))
            for mode, how in builds.items()
        ]
        problem = problem_for(self._filed_name, args, kwargs | {"graph": digest})
        return VariantContest(problem, variants, lambda: (args, kwargs), self._tolerance, name)

    def _compile(self, digest: str, traced: Any, *arguments: Any) -> Runner:
        from linwise.backends.aot import export
        from linwise.backends.aot.build import library_for
        from linwise.backends.aot.library import CompiledGraph

        flat = tf.nest.flatten(arguments)
        inputs = [(value.shape, value.dtype) for value in flat if _is_numpy(value)]
        structure = traced.structured_outputs
        outputs = [(tuple(x.shape), np.dtype(x.dtype.name)) for x in tf.nest.flatten(structure)]

        def of_tensors(*tensors: Any) -> Any:
            supply = iter(tensors)
            values = [next(supply) if _is_numpy(value) else value for value in flat]
            args, kwargs = tf.nest.pack_sequence_as(arguments, values)
            return self._modes["tf_function"](*args, **kwargs)

        path = library_for(digest, lambda folder: export.save(of_tensors, inputs, str(folder)))
        graph = CompiledGraph(path, inputs, outputs, system.usable_cores())

        def run(*arguments: Any) -> Any:
            results = graph(*filter(_is_numpy, tf.nest.flatten(arguments)))
            return tf.nest.pack_sequence_as(structure, [*map(tf.constant, results)])

        return run
