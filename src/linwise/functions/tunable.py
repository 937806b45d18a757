"""`@planner.tunable`: an op of the user's own, with the user's own implementations."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from linwise.arrays import kind_named, kind_of_type
from linwise.core.errors import UsageError
from linwise.core.problem import Problem
from linwise.functions.arguments import problem_for, tensors_in
from linwise.functions.decorated import Decorated
from linwise.functions.naming import dotted_name, fingerprint
from linwise.planning.decider import Decider
from linwise.tasks.base import Runner
from linwise.timing.problem import TuningProblem
from linwise.timing.variant_problem import Variant, VariantProblem

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _copied(value: Any) -> Any:
    if (kind := kind_of_type(value.__class__)) != "numpy":
        kind_named(kind).wait_for(copied := kind_named(kind).copy(value))
        return copied
    try:
        return value if inspect.ismodule(value) else copy.deepcopy(value)
    except TypeError as error:
        raise UsageError(f"variants are timed on copies of the arguments, but {error}") from None


class Tunable(Decorated):
    """Call it like the function it was made from. Add implementations with `variant`."""

    def __init__(self, decider: Decider, function: Callable[..., Any], tolerance: float | None):
        super().__init__(function)
        self._decider, self._tolerance = decider, tolerance
        self._name, self._signature = dotted_name(function), inspect.signature(function)
        self._positional = len(self._signature.parameters)
        self._functions: dict[str, Callable[..., Any]] = {}
        self._first = function
        self.variant(function)

    def variant(self, function: _Function) -> _Function:
        """Registers another implementation with the same parameters, and returns it unchanged.

        It replaces a variant of the same name, as when a notebook's cell is run again.
        """
        name = getattr(function, "__name__", "").replace("<lambda>", "anonymous")
        old = self._functions.get(name)
        is_another_lambda = (
            name == "anonymous" and old and fingerprint(old) != fingerprint(function)
        )
        if not name.isidentifier() or old is self._first or is_another_lambda:
            raise UsageError(f"each variant of {self._name} needs a name of its own, not {name!r}")
        self._functions[name] = function
        self._decider.direct.retire(lambda problem: problem.is_users)
        return function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._canonical(args, kwargs)
        problem = self._problem(args, kwargs)
        route = self._decider.route(problem, lambda: self.tuning_problem(*args, **kwargs))
        route.count_call()
        # Closures of one definition share a route, so it may have been built for another.
        return self._functions.get(route.candidate, self._first)(*args, **kwargs)

    def tuning_problem(self, /, *args: Any, **kwargs: Any) -> TuningProblem:
        args, kwargs = self._canonical(args, kwargs)

        def sample() -> tuple[Any, ...]:
            return tuple(map(_copied, args)), {name: _copied(x) for name, x in kwargs.items()}

        def build(function: Runner) -> Runner:
            def run(args: Any, kwargs: Any) -> Any:
                result = function(*args, **kwargs)
                for kind, tensor in tensors_in((result, args, kwargs)):
                    kind.wait_for(tensor)
                return result

            return run

        # An edit of the first changes what is right, and so expires them all.
        first = fingerprint(self._first)
        variants = [
            Variant(name, f"{first}-{fingerprint(function)}", functools.partial(build, function))
            for name, function in self._functions.items()
        ]
        problem = self._problem(args, kwargs)
        tuning = VariantProblem(problem, variants, sample, self._tolerance, self._name)
        tuning.trusts_expired_checks = False
        return tuning

    def _problem(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Problem:
        """A profile describes only the CPU, so any other device is part of the problem."""
        devices = {kind.accelerator_of(x) for kind, x in tensors_in((*args, *kwargs.values()))}
        named = {"_on": " and ".join(sorted(filter(None, devices)))} if any(devices) else {}
        return problem_for(self._filed_name, args, kwargs | named)

    def _canonical(self, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """One problem, however the call is spelt."""
        if not kwargs and len(args) == self._positional:
            return args, kwargs
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.args, bound.kwargs
