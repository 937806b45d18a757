"""A user's own function, compiled ahead of time by XLA for one signature of NumPy arrays."""

from typing import Any

import numpy as np
import tensorflow as tf

from linwise.backends.aot import export
from linwise.backends.aot.build import library_for
from linwise.backends.aot.library import CompiledGraph
from linwise.core import system
from linwise.functions import graphs
from linwise.functions.modes import is_numpy
from linwise.tasks.base import Runner


def compiled(function: Any, traced: Any, *arguments: Any) -> Runner:
    """`arguments`, here and for the runner, are `args` and `kwargs`."""
    flat = tf.nest.flatten(arguments)
    inputs = [(value.shape, value.dtype) for value in flat if is_numpy(value)]
    structure = traced.structured_outputs
    outputs = [(tuple(x.shape), np.dtype(x.dtype.name)) for x in tf.nest.flatten(structure)]

    def of_tensors(*tensors: Any) -> Any:
        supply = iter(tensors)
        values = [next(supply) if is_numpy(value) else value for value in flat]
        args, kwargs = tf.nest.pack_sequence_as(arguments, values)
        return function(*args, **kwargs)

    args, kwargs = arguments
    digest = graphs.digest(function.get_concrete_function(*args, **kwargs).graph)
    path = library_for(digest, lambda folder: export.save(of_tensors, inputs, str(folder)))
    graph = CompiledGraph(path, inputs, outputs, system.usable_cores())

    def run(*arguments: Any) -> Any:
        results = graph(*filter(is_numpy, tf.nest.flatten(arguments)))
        return tf.nest.pack_sequence_as(structure, [*map(tf.constant, results)])

    return run
