"""What a routed program saves loads and runs where linwise cannot be imported."""

from pathlib import Path

from framework_cases import routable
from support import linwise, python

WITHOUT = "import sys; sys.modules['linwise'] = None\n"
STACK = "import numpy as np; a = np.tile(4 * np.eye(4, dtype='f'), (900, 1, 1))\n"
SERVED = (
    "\nimport linwise; print(*(key for key, x in linwise.planner.stats().items() if x['calls']))"
)


def routed(source, **environment):
    return linwise("run", "-c", STACK + source + SERVED, **environment).stdout


def test_a_saved_model_and_a_keras_file():
    routable("tensorflow")
    served = routed("""
import keras, tensorflow as tf
from linwise import planner
module = tf.Module()
module.f = tf.function(lambda a: tf.linalg.cholesky(a @ a) + planner.inv(a))
module.f(a)
tf.saved_model.save(module, "saved")
given = keras.Input((4, 4))
model = keras.Model(given, keras.ops.matmul(keras.layers.Dense(4)(given), given))
model.compile("sgd", "mse")
model.fit(a, a, batch_size=900, verbose=0)
np.save("predicted.npy", model.predict(a, batch_size=900, verbose=0))
model.save("model.keras")
""")
    assert all(f"{op}(f32[1024,4,4].tf" in served for op in ("matmul", "cholesky", "inv"))
    python(
        WITHOUT
        + STACK
        + """
import keras, tensorflow as tf
np.testing.assert_allclose(tf.saved_model.load("saved").f(a), a + a / 16)
predicted = keras.saving.load_model("model.keras").predict(a, batch_size=900, verbose=0)
np.testing.assert_allclose(predicted, np.load("predicted.npy"), atol=1e-4)
"""
    )


def test_a_torch_export():
    routable("torch")
    served = routed("""
import torch
class Model(torch.nn.Module):
    def forward(self, a):
        return torch.linalg.cholesky(a @ a)
Model()(a := torch.tensor(a))
torch.export.save(torch.export.export(Model(), (a,)), "model.pt2")
""")
    assert "cholesky(" in served
    python(
        WITHOUT
        + STACK
        + """
import torch
assert torch.equal(torch.export.load("model.pt2").module()(torch.tensor(a)), torch.tensor(a))
"""
    )


def test_a_jax_export_and_its_compilation_cache():
    routable("jax")
    cache = {
        "JAX_COMPILATION_CACHE_DIR": "cache",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    call = """
import jax, pathlib
function = jax.jit(lambda a: jax.numpy.linalg.cholesky(a @ a))
np.testing.assert_array_equal(function(a), a)
"""
    export = "pathlib.Path('f').write_bytes(jax.export.export(function)(a).serialize())"
    assert "matmul(" in routed(call + export, **cache)
    entries = {*Path("cache").iterdir()}
    assert (
        entries and "cholesky(" in routed(call, **cache) and {*Path("cache").iterdir()} == entries
    )
    load = "exported = jax.export.deserialize(bytearray(pathlib.Path('f').read_bytes()))\n"
    python(
        WITHOUT + STACK + call + load + "np.testing.assert_array_equal(exported.call(a), a)",
        **cache,
    )
    assert {*Path("cache").iterdir()} > entries


def test_a_converter_that_keeps_the_gil_while_it_folds_constants():
    routable("tensorflow")
    source = """
import tensorflow as tf, linwise
linwise.install()
function = tf.function(lambda x: x + tf.linalg.inv(tf.constant(a)))
traced = function.get_concrete_function(tf.TensorSpec(a.shape))
assert tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module()).convert()
assert tf.linalg.inv(a)[0, 0, 0] == 0.25
"""
    assert python(STACK + source + SERVED, timeout=120).stdout.startswith("inv(")
