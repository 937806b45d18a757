"""Runs one family of calls in any mode, and falls back where a mode cannot take a call."""

import copy
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record

from linwise.arrays.tensorflow_graphs import why_xla_must_not_compile
from linwise.core.interruptions import unless_interrupted
from linwise.functions import floats, graphs
from linwise.functions.mode_problem import Subject
from linwise.functions.modes import AHEAD_OF_TIME, EAGER, GRAPH, XLA
from linwise.functions.rehearsal import Run, Traced, faults_of
from linwise.functions.xla_hazards import has_indices, why_xla_would_differ
from linwise.tasks.base import Runner
from linwise.timing.failures import Rejected


class Runners:
    """A runner takes `(args, kwargs)`. `converts` says that NumPy arrays are among them."""

    has_effects = has_loops = False
    lifted: tuple[int, ...] = ()  # The places of the floats that graphs take as inputs.

    def __init__(self, subject: Subject, converts: bool) -> None:
        self._subject, self._graphs, self._converts = subject, subject.modes, converts

    def lifting(self, places: Iterable[int]) -> "Runners":
        other, modes = copy.copy(self), self._subject.modes
        other.lifted = tuple(sorted({*self.lifted, *places}))
        other._graphs = modes.of_another(floats.taking_lifted(modes[EAGER], other.lifted))
        return other

    def _for_graphs(self, arguments: Any) -> Any:
        return floats.lifted(arguments, self.lifted) if self.lifted else arguments

    @property
    def is_xla_unsafe(self) -> bool:
        """Under a tape a loop's intermediate values would have to leave XLA, which can crash."""
        return self.has_loops and could_possibly_record()

    def __getitem__(self, mode: str) -> Runner:
        if mode == EAGER:
            return self._subject.modes.runner(EAGER, self._converts)
        direct = self._graphs.runner(mode, self._converts)
        run: Runner = (lambda *call: direct(*self._for_graphs(call))) if self.lifted else direct
        if mode != XLA or not self.has_loops:
            return run
        graph = self[GRAPH]
        return lambda *call: (graph if self.is_xla_unsafe else run)(*call)

    def _traced(self, mode: str, arguments: Any) -> Traced | None:
        """None if the call cannot be traced."""
        try:
            args, kwargs = self._for_graphs(arguments)
            return Traced(self._graphs[mode].get_concrete_function(*args, **kwargs), args, kwargs)
        except unless_interrupted(Exception):
            return None

    @property
    def plain(self) -> Runner:
        """`tf.function` itself, whose results and errors are the right ones."""
        return self._subject.modes.runner(GRAPH, self._converts)

    def first_call(self, mode: str, args: Any, kwargs: Any) -> tuple[Runner, Any]:
        """At sizes or floats that a mode has not met. Returns what serves, and the result."""
        if mode == EAGER:
            return (run := self[EAGER]), run(args, kwargs)
        options = [mode]
        if mode in (XLA, AHEAD_OF_TIME):
            options = [GRAPH] if why_xla_must_not_compile() else [XLA, GRAPH]
        for option in options:
            traced = self._traced(option, (args, kwargs))
            if traced is None or graphs.lasting_effect(graph := traced.function.graph):
                break
            if option == XLA and why_xla_would_differ(graph):
                continue
            self.has_loops = self.has_loops or graphs.has_loops(graph)
            if option != XLA:
                return (run := self[option]), run(args, kwargs)
            if has_indices(graph):
                result = self[GRAPH](args, kwargs)  # The graph checks the indices.
                if self.has_effects:
                    return self._xla_if_it_compiles(), result
            return (run := self._xla_if_it_compiles()), run(args, kwargs)
        return self.plain, self.plain(args, kwargs)

    def _xla_if_it_compiles(self) -> Runner:
        run, is_proven = self[XLA], False

        def compiled(args: Any, kwargs: Any) -> Any:
            nonlocal run, is_proven
            if is_proven:
                return run(args, kwargs)
            try:
                result = run(args, kwargs)
            except tf.errors.OpError:  # XLA writes no variable until it has finished.
                run = self[GRAPH]
                result = run(args, kwargs)
            is_proven = True
            return result

        return compiled

    def rehearsed(
        self, modes: Sequence[str], arguments: Any
    ) -> tuple[Any, dict[str, Rejected] | None]:
        """Serves a call as a graph, and gives each mode's fault, or None if it cannot tell."""
        faults = self._faults(modes, arguments)
        return self.plain(*arguments), faults

    def _faults(self, modes: Sequence[str], arguments: Any) -> dict[str, Rejected] | None:
        # What a call writes can depend on its sizes and floats.
        args, kwargs = arguments
        plain = self._subject.modes[GRAPH].get_concrete_function(*args, **kwargs)
        traced = self._traced(GRAPH, arguments)
        if traced is None or graphs.lasting_effect(graph := traced.function.graph):
            return None
        if self.lifted and floats.reaches_an_integer(graph):
            return None
        self.has_loops = self.has_loops or graphs.has_loops(graph)
        runs: dict[str, Run] = {}
        refused: dict[str, Rejected] = {}
        for mode in modes:
            hazard = mode == XLA and why_xla_would_differ(graph)
            if mode == EAGER:
                runs[mode] = functools.partial(self[EAGER], *arguments)
            elif not hazard and (run := self._traced(mode, arguments)):
                runs[mode] = run
            else:
                refused[mode] = Rejected(hazard or "it cannot be traced")
        faults = faults_of(runs, Traced(plain, args, kwargs), self._subject.tolerance)
        return faults if faults is None else faults | refused
