"""`@planner.function`: eager, graph, XLA or ahead of time, whichever is fastest."""

import functools
import inspect
import sys
import traceback
import types
import warnings
import weakref
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from linwise.core.caches import slots
from linwise.functions.arguments import described
from linwise.functions.decorated import Decorated
from linwise.functions.family import Family
from linwise.functions.mode_problem import ModeProblem, Subject
from linwise.functions.modes import EAGER, GRAPH, Modes
from linwise.functions.naming import dotted_name, fingerprint
from linwise.functions.signatures import brief_signature, signature
from linwise.planning.decider import Decider
from linwise.tasks.base import Runner
from linwise.timing.problem import TuningProblem

_FREE_STEPS = 8
_KERAS_STEPS = "train_step", "test_step", "predict_step"
_KERAS_TRAINER = "keras.src.backend.tensorflow.trainer"


class _Tuned:
    """What the function and its bound methods have in common."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._modes = subject, subject.modes
        self._modes.last_as_long_as(self)
        self._families, self._settled = slots(), slots()
        self._steps = 0  # The families with effects.

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not tf.executing_eagerly():
            _warn_if_inside_keras(self._subject.name)
            return self._modes[GRAPH](*args, **kwargs)
        if self._modes.specs is not None:
            args, kwargs = self._modes.conformed(args, kwargs)
        # The usual call has nothing but tensors, and is settled.
        brief = None if kwargs else brief_signature(args)
        if (known := self._settled(brief)) and not known[0].is_retired:
            known[0].count_call()
            return known[1](args, kwargs)
        sizes: list[Any] = []
        floats: list[float] = []
        slot = self._families(
            signature((args, kwargs) if kwargs else args, sizes, floats), not kwargs
        )
        # A step that is given a Python counter never meets it twice, and a trace would be lost.
        if not slot and self._steps >= _FREE_STEPS:
            slot.append(None)
            return self._modes.runner(EAGER, converts=True)(args, kwargs)
        if is_new := not any(slot):
            slot[:] = [Family(self._subject, (args, kwargs), floats)]
        result = slot[0].serve(tuple(sizes), floats, args, kwargs)
        self._steps += is_new and slot[0].has_effects
        if brief is not None:
            known[:] = slot[0].settled(tuple(sizes)) or ()
        return result

    def tuning_problem(self, /, *args: Any, **kwargs: Any) -> TuningProblem:
        """Raises `Unplanned`, with the reason, for a call that must run untuned."""
        if self._modes.specs is not None:
            args, kwargs = self._modes.conformed(args, kwargs)
        return ModeProblem(self._subject, args, kwargs)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> Any:
        """That of `tf.function`: a graph, whichever mode serves calls."""
        return self._modes[GRAPH].get_concrete_function(*args, **kwargs)

    @property
    def input_signature(self) -> Any:
        return self._modes[GRAPH].input_signature

    @property
    def python_function(self) -> Any:
        return self._modes[GRAPH].python_function


class TunedFunction(_Tuned, Decorated):
    """Call it like the function it was made from. `options` are those of `tf.function`."""

    def __init__(
        self,
        decider: Decider,
        function: Runner,
        tolerance: float | None,
        options: Mapping[str, Any],
    ) -> None:
        Decorated.__init__(self, function)
        names = dotted_name(function), fingerprint(function), lambda: self._filed_name
        _Tuned.__init__(self, Subject(decider, Modes(function, options), tolerance, *names))
        self._options = options
        self._methods: dict[int, _Tuned] = {}

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """Each object has traces of its own, in which it may make its variables."""
        if instance is None or not type(instance).__weakrefoffset__:
            return Decorated.__get__(self, instance, owner)
        if (method := self._methods.get(id(instance))) is None:
            modes = Modes(_weakly_bound(self.__wrapped__, instance), self._options)
            subject = self._subject._replace(modes=modes, leading=(described(instance),))
            method = self._methods[id(instance)] = _Method(subject)
            functools.update_wrapper(method, self.__wrapped__)
            weakref.finalize(instance, self._methods.pop, id(instance), None)
        return types.MethodType(method, instance)


class _Method(_Tuned):
    """Of one object, which only the bound method keeps alive."""

    def __call__(self, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _Tuned.__call__(self, *args, **kwargs)


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def _warn_if_inside_keras(name: str) -> None:
    if "keras" in sys.modules and (step := name.rpartition(".")[2]) in _KERAS_STEPS:
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if _KERAS_TRAINER in callers:
            warnings.warn(
                f"Keras calls {step} inside a graph of its own, so planner.function cannot choose "
                "its mode. Use `linwise run --tune`, or compile with run_eagerly=True.",
                stacklevel=1,
            )


def _weakly_bound(function: Runner, instance: Any) -> Runner:
    reference = weakref.ref(instance)

    def method(*args: Any, **kwargs: Any) -> Any:
        return function(reference(), *args, **kwargs)

    method.__name__ = getattr(function, "__name__", method.__name__)
    whole = inspect.signature(function)
    first, *others = whole.parameters.values()
    parameters = [first, *others] if first.kind is first.VAR_POSITIONAL else others
    vars(method)["__signature__"] = whole.replace(parameters=parameters)
    return method
