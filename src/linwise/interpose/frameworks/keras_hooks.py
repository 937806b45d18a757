"""Makes the steps of Keras's `fit`, `evaluate` and `predict` choose between a graph and XLA.

On the CPU Keras takes `jit_compile="auto"` to mean a graph. Where it would make that `tf.function`,
it gets one of `planner.function`'s. Unless steps are being tuned or have been, nothing is changed.
"""

import functools
import inspect
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any

import tensorflow as tf
from keras.src.backend.tensorflow.trainer import Trainer
from keras.src.trainers.trainer import BaseTrainer, model_supports_jit

from linwise.interpose.callers import unseen
from linwise.interpose.frameworks import gate, keras_steps
from linwise.interpose.lazy import Lazy

Method = Callable[..., Any]

# Keras keeps only what "auto" came to, so these are the models that were left at it.
_at_default: "weakref.WeakSet[Any]" = weakref.WeakSet()


def attach(extension: Any) -> str | None:
    makers = {name: getattr(Trainer, name) for name in ("_make_function", "make_predict_function")}
    has_option = "jit_compile" in inspect.signature(Trainer.compile).parameters
    if (
        not has_option
        or "__setattr__" in vars(Trainer)
        or not all({"tf", "function"} <= {*x.__code__.co_names} for x in makers.values())
    ):
        return "it makes its steps in another way"
    # Keras will not restore the compilation of a class whose `compile` is not its base's.
    BaseTrainer.compile = _noting_default(BaseTrainer.compile)
    Trainer.__setattr__ = _set_attribute
    for name, maker in makers.items():
        setattr(Trainer, name, _tuning(maker))
    return None


def _noting_default(compile_model: Method) -> Method:
    @functools.wraps(compile_model)
    @unseen
    def noting(model: Any, *args: Any, **kwargs: Any) -> Any:
        result = compile_model(model, *args, **kwargs)
        given = inspect.signature(compile_model).bind(model, *args, **kwargs).arguments
        if given.get("jit_compile", "auto") == "auto":
            _at_default.add(model)
        return result

    return noting


@unseen
def _set_attribute(model: Any, name: str, value: Any) -> None:
    """The property would not hear of a value that it has already."""
    if name == "jit_compile":
        _at_default.discard(model)
    super(Trainer, model).__setattr__(name, value)


def _is_ours_to_choose(model: Any) -> bool:
    if model._jit_compile is None:  # It has never been compiled, as for `predict` it need not be.
        _at_default.add(model)
    return bool(
        model in _at_default
        and not (model.jit_compile or model.run_eagerly or tf.distribute.has_strategy())
        and model.distribute_strategy is tf.distribute.get_strategy()
        and model.steps_per_execution == 1  # Otherwise a step is inside another graph.
        and model_supports_jit(model)
    )


def _tuning(maker: FunctionType) -> Method:
    @functools.wraps(maker)
    @unseen
    def making(model: Any, *args: Any, **kwargs: Any) -> Any:
        if not (gate.setting and _may_choose(model)):
            return maker(model, *args, **kwargs)
        step = (
            "predict_step" if "predict" in maker.__name__ else getattr(args[0], "__name__", "step")
        )
        scope = maker.__globals__ | {"tf": _TensorFlow(step)}
        ours = FunctionType(maker.__code__, scope, None, maker.__defaults__, maker.__closure__)
        return ours(model, *args, **kwargs)

    return making


class _TensorFlow:
    """As one of Keras's makers sees it. The first function that it makes is the step's."""

    def __init__(self, step: str) -> None:
        self._steps = [step]

    def __getattr__(self, name: str) -> Any:
        return getattr(tf, name)

    def function(self, function: Method, **options: Any) -> Method:
        plain: Method = tf.function(function, **options)
        if not (self._steps and gate.setting):
            return plain
        options.pop("jit_compile", None)
        tuned = _tuned(gate.setting.decider(), self._steps.pop(), function, options) or plain
        return _Step(plain, tuned)


class _Step:
    """But for a call while routing is on, it is Keras's own `tf.function`."""

    def __init__(self, plain: Method, tuned: Method) -> None:
        self._plain, self._tuned = plain, tuned

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_ours = gate.setting and tf.executing_eagerly()
        return (self._tuned if is_ours else self._plain)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)


_may_choose = Lazy(lambda: _is_ours_to_choose, failure=False).call
_tuned = Lazy(lambda: keras_steps.tuned, failure=None).call
