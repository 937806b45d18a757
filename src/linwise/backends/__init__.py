"""The registry of backends: the built-in ones, and plug-ins found through entry points."""

import functools
import importlib

from linwise.backends.base import Backend, Candidate, Search
from linwise.core import isolation
from linwise.core.effort import Effort
from linwise.core.errors import Declined, one_line, unknown
from linwise.core.interruptions import unless_interrupted
from linwise.tasks.base import Task

__all__ = ["Backend", "Candidate", "Declined", "Effort", "Search", "Task"]

ENTRY_POINT_GROUP = "linwise.backends"

# Imported on first use, so that start-up pays only for the ones that wisdom names.
BUILT_IN = {
    "cpp": "cpp_backend:Cpp",
    "scipy": "scipy_backend:Scipy",
    "numpy": "numpy_backend:Numpy",
    "numba": "numba_backend:Numba",
    "tf_eager": "tensorflow_backend:Eager",
    "tf_function": "tensorflow_backend:Function",
    "tf_xla": "tensorflow_backend:Xla",
    "xla_aot": "xla_aot_backend:XlaAot",
    "torch": "torch_backend:Torch",
    "tvm": "tvm_backend:Tvm",
}
# These serve only their own framework's arrays.
_FOR_TENSORS = {"jax": "jax_backend:Jax"}
LIGHT = ("cpp", "numpy", "scipy")  # NumPy is timed before SciPy's threads wake.


@functools.cache
def plug_ins() -> tuple[dict[str, Backend], dict[str, str]]:
    """The plug-ins that load, and the reason for each that does not."""
    from importlib.metadata import entry_points

    working, broken = {}, {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            backend = entry.load()()
            if not isinstance(backend, Backend) or backend.name != entry.name:
                raise TypeError(f"expected a Backend whose name is {entry.name!r}")
            if entry.name in BUILT_IN | _FOR_TENSORS:
                raise ValueError("a built-in backend has that name")
            working[entry.name] = backend
        except unless_interrupted(Exception) as error:
            broken[entry.name] = one_line(error)
            isolation.warn(f"skipping the linwise plug-in {entry.name!r}: {one_line(error)}")
    return working, broken


def backend_names() -> list[str]:
    return [*BUILT_IN, *plug_ins()[0]]


@functools.cache
def find_backend(name: str) -> Backend | None:
    ours = BUILT_IN | _FOR_TENSORS
    if name not in ours:
        return plug_ins()[0].get(name)
    module, _, attribute = ours[name].partition(":")
    backend: Backend = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)()
    return backend


def backend_named(name: str) -> Backend:
    if (backend := find_backend(name) or find_backend(name.lower())) is None:
        raise unknown("backend", name, backend_names())
    return backend
