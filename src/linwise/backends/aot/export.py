"""Saves a function of tensors in the form that the compiler reads. Imports TensorFlow.

`python -m linwise.backends.aot.export PRIMITIVE DTYPE SHAPES FOLDER` does it for a primitive.
"""

import json
import sys
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from linwise.arrays.tensorflow_graphs import GRAPHS
from linwise.tasks.base import Runner


def save(function: Runner, inputs: Sequence[tuple[Any, Any]], folder: str) -> None:
    """`inputs` gives the shape and dtype of each argument."""

    def named_outputs(*tensors: Any) -> dict[str, Any]:
        return {f"out{i}": x for i, x in enumerate(tf.nest.flatten(function(*tensors)))}

    specs = [tf.TensorSpec(shape, dtype, f"in{i}") for i, (shape, dtype) in enumerate(inputs)]
    module = tf.Module()
    module.function = tf.function(named_outputs, input_signature=specs, autograph=False)
    tf.saved_model.save(module, folder, signatures=module.function)


if __name__ == "__main__":
    primitive, dtype_name, shapes, destination = sys.argv[1:]
    lower = (True,) if primitive == "solve_triangular" else ()
    save(
        lambda *tensors: GRAPHS[primitive](*tensors, *lower),
        [(shape, dtype_name) for shape in json.loads(shapes)],
        destination,
    )
