"""The ways to run one function of TensorFlow ops, under the options that `tf.function` takes."""

import functools
import inspect
import weakref
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import tensorflow as tf

from linwise.arrays import unwrapped
from linwise.functions.xla_rewrites import with_rewrites
from linwise.tasks.base import Runner

EAGER, GRAPH, XLA, AHEAD_OF_TIME = "tf_eager", "tf_function", "tf_xla", "xla_aot"
_EAGER_TENSOR = tf.__internal__.EagerTensor


def is_numpy(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def as_tensors(arguments: Any) -> Any:
    """Eager code then sees what traced code would."""
    return tf.nest.map_structure(lambda x: tf.constant(x) if is_numpy(x) else x, arguments)


def as_from_a_graph(result: Any) -> Any:
    """A graph returns tensors in place of variables and Python's numbers."""

    def tensor(value: Any) -> Any:
        value = unwrapped(value)
        is_converted = isinstance(
            value, tf.Variable | np.ndarray | np.generic | Number | str | bytes
        )
        return tf.convert_to_tensor(value) if is_converted else value

    return result if type(result) is _EAGER_TENSOR else tf.nest.map_structure(tensor, result)


class Modes(dict[str, Any]):
    """Each is called like the function, and all but the eager one are `tf.function`s."""

    def __init__(self, function: Runner, options: Mapping[str, Any]) -> None:
        super().__init__({EAGER: function, GRAPH: tf.function(function, **options)})
        self[XLA] = tf.function(with_rewrites(function), **{**options, "jit_compile": True})
        self.jit_compile, self.specs = options.get("jit_compile"), options.get("input_signature")
        self.is_for_any_size = self.specs is not None or bool(options.get("reduce_retracing"))
        self._options = dict(options)

    def of_another(self, function: Runner) -> "Modes":
        """With the same options, but for the parameters."""
        return Modes(function, self._options | {"input_signature": None})

    def runner(self, mode: str, converts: bool) -> Runner:
        """It takes `(args, kwargs)`. `converts` says that there are NumPy arrays among them."""

        def eagerly(args: Any, kwargs: Any) -> Any:
            args, kwargs = as_tensors((args, kwargs)) if converts else (args, kwargs)
            return as_from_a_graph(self[EAGER](*args, **kwargs))

        return eagerly if mode == EAGER else lambda args, kwargs: self[mode](*args, **kwargs)

    def last_as_long_as(self, owner: object) -> None:
        """The planner keeps its routes, and would keep with them all that these have captured."""
        weakref.finalize(owner, self.clear).atexit = False

    @functools.cached_property
    def _parameters(self) -> inspect.Signature:
        return inspect.signature(self[EAGER])

    def conformed(self, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """To the `input_signature`, so that an eager call takes and refuses what a graph would."""
        assert self.specs is not None
        if kwargs or len(args) < len(self.specs):
            bound = self._parameters.bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        return (*map(_conformed, self.specs, args), *args[len(self.specs) :]), kwargs


def _conformed(spec: Any, value: Any) -> Any:
    if not isinstance(spec, tf.TypeSpec):
        return tf.__internal__.nest.map_structure_up_to(spec, _conformed, spec, value)
    if type(spec) is tf.TensorSpec and not isinstance(value, tf.Tensor):
        value = tf.convert_to_tensor(value, dtype_hint=spec.dtype)
    if type(spec) is tf.TensorSpec and value.dtype == spec.dtype:
        fits = spec.shape.is_compatible_with(value.shape)
    else:
        fits = spec.is_compatible_with(value)
    if not fits:
        raise TypeError(
            f"{tf.type_spec_from_value(value)} does not fit the input_signature's {spec}"
        )
    return value
