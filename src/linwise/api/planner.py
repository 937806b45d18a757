"""`Planner`, the public face of linwise."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linwise.api.plan import Plan
from linwise.api.routines import Routines, name_of_routine
from linwise.arrays import KINDS
from linwise.backends import backend_named
from linwise.core import notation
from linwise.core.errors import Invalid, Unplanned, UsageError, WisdomWarning
from linwise.core.problem import Problem
from linwise.ops import op_named
from linwise.ops.base import Op
from linwise.ops.reading import read_problem
from linwise.planning.decider import Decider
from linwise.planning.settings import IN_MEMORY, PathLike, Settings
from linwise.tensors.context import TensorContext, TensorExecutor
from linwise.wisdom.document import Document
from linwise.wisdom.files import write_out
from linwise.wisdom.store import Store
from linwise.workload import recorder_if_asked

if TYPE_CHECKING:
    from linwise.wisdom.transfer import ImportReport


class Planner(Routines):
    """Runs each linear-algebra call on the backend that is fastest for it on this machine.

    wisdom: the file that keeps the timings, or ":memory:". By default the user's own.
    effort: "estimate", "measure" (the default), "patient" or "exhaustive".
    backends: the only backends to use, at any effort. By default those the effort includes.
    wisdom_only: never time, borrow or write; a problem without wisdom raises `WisdomMiss`.
    threads: caps linwise's own threads. By default they follow the limit on NumPy's BLAS.
    time_limit: the most seconds to spend tuning any one problem.
    graph_kernels: put our kernels in TensorFlow's graphs, which then need such a planner to load.

    `LINWISE_WISDOM`, `LINWISE_EFFORT`, `LINWISE_BACKENDS`, `LINWISE_WISDOM_ONLY` and
    `LINWISE_THREADS` set the defaults. A planner may be shared between threads, and pickled.
    """

    def __init__(
        self,
        *,
        wisdom: PathLike | None = None,
        effort: str | None = None,
        backends: Iterable[str] | None = None,
        wisdom_only: bool | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
        graph_kernels: bool = False,
    ) -> None:
        settings = Settings.resolve(wisdom, effort, backends, wisdom_only, threads, time_limit)
        if graph_kernels:
            backend_named("tf_eager").require()
            from linwise.arrays import tensorflow_op

            tensorflow_op.register()
        self._decider = decider = Decider(settings, recorder_if_asked())
        insists = bool(settings.backends)
        self._context = TensorContext(
            decider.route,
            decider.may_refuse,
            insists,
            bool(graph_kernels),
            functools.partial(_graph_scope, decider),
        )
        # The user's own store is another file for whoever unpickles this.
        location = wisdom and settings.wisdom
        effort = str(settings.effort) if settings.is_effort_named else None
        self._arguments = settings._asdict() | {"wisdom": location, "effort": effort}
        del self._arguments["is_wisdom_named"], self._arguments["is_effort_named"]
        if graph_kernels:
            self._arguments["graph_kernels"] = True

    def plan(self, op: str, /, *args: Any, **kwargs: Any) -> Plan:
        """Tunes a problem now, unless it is known, and returns its plan.

        Give an op's name and arguments like the real ones, whose values are never used, or the
        problem's notation alone: `plan("solve(f64[8,8], f64[8])")`.
        """
        problem = self._problem(op, args, kwargs)
        if not args and not kwargs:
            typed = notation.parse(op, KINDS)
            args, kwargs = typed.args, dict(typed.keywords)
        named = op_named(problem.op)
        needs_advice, call = named.needs_advice(args, kwargs), named.bound(args, kwargs)
        route = self._decider.plan(problem)
        pinned = functools.partial(self._decider.pinned, candidate=route.candidate)
        tolerances = named.call_options(call).tolerances
        return Plan(self.plan, route, pinned, self._context, needs_advice, call.errors, tolerances)

    def explain(self, op: str | Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
        """Says who would serve a problem, given as for `plan`, and why. It measures nothing.

        `op` may also be a planner's method, or a function made by `tunable` or `function`.
        """
        from linwise.planning.explanation import Text, explain, unplanned

        op = name_of_routine(op) or op
        try:
            if isinstance(op, str):
                tuning = self._decider.tuning_problem(self._problem(op, args, kwargs))
            elif hasattr(op, "tuning_problem"):
                tuning = op.tuning_problem(*args, **kwargs)
            else:
                raise UsageError("give an op's name, a planner's method or a decorated function")
        except Invalid:
            raise
        except Unplanned as reason:
            return Text(unplanned(getattr(op, "__name__", str(op)), reason))
        with self._decider.lock:
            routes = {key: route for key, route, _ in self._decider.direct.served()}
            route = routes.get(tuning.key)
            return Text(explain(self._decider, tuning, route=route))

    def tunable(
        self, function: Callable[..., Any] | None = None, /, *, rtol: float | None = None
    ) -> Any:
        """Decorates the first implementation of an op of your own; `.variant` adds others.

        For each signature they are timed on copies of the arguments, and the fastest that agrees
        with the first serves. Arrays agree within `rtol` of their largest entry.
        """
        from linwise.functions.tunable import Tunable

        decorate = functools.partial(Tunable, self._decider, tolerance=rtol)
        return decorate if function is None else decorate(function)

    def function(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        rtol: float | None = None,
        **options: Any,
    ) -> Any:
        """Decorates a function written in TensorFlow ops, to run eagerly, as a graph or by XLA.

        It takes the options of `tf.function`, and as there the function must be pure in Python. It
        may write variables and draw random numbers. A mode must agree with the graph within `rtol`.
        """
        backend_named("tf_eager").require()
        from linwise.functions.tensorflow_function import TunedFunction

        decorate = functools.partial(TunedFunction, self._decider, tolerance=rtol, options=options)
        return decorate if function is None else decorate(function)

    def stats(self) -> dict[str, dict[str, Any]]:
        """For each problem or function met, its `calls`, `backend`, `candidate` and `source`."""
        fields = ("backend", "candidate", "source")
        return {
            key: {"calls": calls} | {field: getattr(route, field) for field in fields}
            for key, route, calls in self._decider.served()
        }

    def export_wisdom(self, path: PathLike) -> None:
        """Writes all stored wisdom, for every machine, to one file."""
        from linwise.wisdom.transfer import export_file

        with self._decider.lock:
            export_file(self._decider.store, Path(path), write_out)

    def import_wisdom(self, path: PathLike, *, adopt: bool = False) -> "ImportReport":
        """Merges a file into the store, whole or not at all, and says how much applies here.

        With `adopt`, other machines' entries also serve problems that this one has not measured.
        Raises `WisdomError`, and warns if nothing in the file applies.
        """
        report = self._import([Document.read(Path(path))], adopt)
        if report.foreign and not report.applicable and not adopt:
            warnings.warn(f"{path}: {report}".replace("\n", "; "), WisdomWarning, stacklevel=2)
        return report

    def forget_wisdom(self) -> None:
        """Empties the store. System wisdom, which is read-only, stays."""
        with self._changing_wisdom() as store:
            store.forget()

    def dask_plugin(self) -> Any:
        """For `Client.register_plugin`: hands this planner's wisdom to every Dask worker.

        If this planner is `wisdom_only`, so is every planner on the workers.
        """
        from linwise.workload.cluster import WisdomPlugin

        with self._decider.lock:
            wisdom = self._decider.store.everything().to_bytes()
        return WisdomPlugin(wisdom, self._decider.settings.wisdom_only)

    def _import(self, documents: list[Document], adopt: bool = False) -> "ImportReport":
        from linwise.wisdom.transfer import import_documents

        with self._changing_wisdom() as store:
            return import_documents(store, documents, self._decider.profile, adopt)

    @contextlib.contextmanager
    def _changing_wisdom(self) -> Iterator[Store]:
        self._decider.store.wait_until_free()
        with self._decider.lock:
            yield self._decider.store
            self._decider.choose_again()

    def _function_for(self, op: Op) -> Callable[..., Any]:
        return TensorExecutor(op, self._decider.route, self._context).function

    def _problem(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Problem:
        if not isinstance(name, str):
            raise UsageError(f"give an op's name, like 'solve', not {name!r}")
        if not args and not kwargs:
            return read_problem(name)
        if "(" in name:
            raise UsageError("a problem's notation takes no further arguments")
        from linwise.tensors import dispatch

        op = op_named(name)
        try:
            return dispatch.problem_of(op, op.bound(args, kwargs))
        except Unplanned as reason:
            raise type(reason)(f"this call of {op.name} is not planned: {reason}") from None

    def __getstate__(self) -> tuple[dict[str, Any], bytes | None]:
        """A file's wisdom stays in the file; a planner in memory takes its own along."""
        with self._decider.lock:
            store = self._decider.store
            store.save()
            return self._arguments, None if store.path else store.everything().to_bytes()

    def __setstate__(self, state: tuple[dict[str, Any], bytes | None]) -> None:
        arguments, wisdom = state
        if wisdom:
            arguments["wisdom"] = IN_MEMORY
        Planner.__init__(self, **arguments)
        if wisdom:
            self._import([Document.parse(wisdom)])


def _graph_scope(decider: Decider) -> str:
    from linwise.interpose.frameworks import gate

    return gate.scope_for(decider)
