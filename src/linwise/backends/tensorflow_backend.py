"""`tf_eager`, `tf_function` and `tf_xla`: TensorFlow's three ways to run the same ops."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from linwise.backends.base import (
    Candidate,
    Offering,
    Search,
    TensorBackend,
    declining,
    require_32_bit_offsets,
    require_primitive,
)
from linwise.core.errors import Declined
from linwise.core.problem import Array
from linwise.tasks.base import Assume, Runner, Task
from linwise.tasks.matrices import levelling
from linwise.tasks.pivots import pivots_of
from linwise.tasks.subnormals import unless_extreme

Specs = tuple[Any, ...]  # A `tf.TensorSpec` for each operand.
# Turns a function of tensors into one of arrays that fit the specs.
Mode = Callable[[Runner, Specs], Runner]

_WIDEST_GRADING = 1000
_TRACING_SECONDS = 0.1
_SINGULAR = ("svd", "svdvals", "lstsq", "pinv")


def _unless_graded(run: Runner, a: Array, *options: bool) -> Any:
    """Eigen takes an entry for negligible by the size of the whole matrix, not of its block."""
    along_longer_sides = [axis for axis in (-1, -2) if a.shape[axis] == max(a.shape[-2:])]
    for sizes in (np.abs(a).max(axis=axis) for axis in along_longer_sides):
        if ((sizes > 0) & (sizes * _WIDEST_GRADING < sizes.max(axis=-1, keepdims=True))).any():
            return None
    return run(a, *options)


def _with_level_rows(run: Runner, a: Array, b: Array | None = None) -> Any:
    """XLA solves and inverts by QR, which loses the small rows and overflows on large ones."""
    rows, columns = (np.abs(a).max(axis=axis, keepdims=True) for axis in (-1, -2))
    spreads = [x.max(axis=(-2, -1)) / x.min(axis=(-2, -1)) for x in (rows, columns)]
    # With graded columns, one entry decides a row's size.
    has_graded_rows = (spreads[0] > spreads[1])[..., None, None]
    scales = levelling(np.where(has_graded_rows, rows, rows.max(axis=-2, keepdims=True)))
    if b is not None:
        return run(scales * a, scales * b)
    return None if (inverse := run(scales * a)) is None else inverse * scales.mT


@functools.lru_cache(512)
def _prepare(name: str, mode: Mode, options: tuple[Any, ...], specs: Specs) -> Runner:
    """Shared by problems that differ only in layout or flags, since XLA never frees its code."""
    from linwise.arrays.tensorflow_graphs import GRAPHS

    return mode(lambda *tensors: GRAPHS[name](*tensors, *options), specs)


def _primitive(name: str, mode: Mode) -> Runner:
    import tensorflow as tf

    # A cho_solve needs both values of its primitive's option.
    prepared: dict[tuple[Any, ...], Runner] = {}

    def run(*arguments: Any) -> Any:
        arrays = [x for x in arguments if isinstance(x, np.ndarray)]
        options = arguments[len(arrays) :]
        key = (*options, *(array.shape for array in arrays))
        try:
            # The operands are plain arrays, even if the caller is tracing or has a GPU.
            with tf.init_scope(), tf.device("CPU"):
                if key not in prepared:
                    specs = tuple(tf.TensorSpec(array.shape, array.dtype) for array in arrays)
                    prepared[key] = _prepare(name, mode, options, specs)
                result = prepared[key](*arrays)
        except tf.errors.InvalidArgumentError as error:
            if "not invertible" in error.message or "not successful" in error.message:
                return None
            raise
        # A copy, because TensorFlow may return a view of an input.
        result = tf.nest.map_structure(np.array, result)
        return (result[0], pivots_of(result[1])) if name == "lu" else result

    return run


def _eagerly(graph: Runner, specs: Specs) -> Runner:
    from linwise.arrays.tensorflow_kind import KIND

    return lambda *arrays: graph(*map(KIND.wrap, arrays))


def _traced(graph: Runner, specs: Specs, jit_compile: bool = False) -> Runner:
    import tensorflow as tf

    function = tf.function(graph, autograph=False, jit_compile=jit_compile)
    return _eagerly(function.get_concrete_function(*specs), specs)


def _in_session(graph: Runner, specs: Specs) -> Runner:
    import tensorflow as tf

    with tf.Graph().as_default() as explicit, tf.device("CPU"):
        feeds = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
        fetches = graph(*feeds)
    run: Runner = tf.compat.v1.Session(graph=explicit).make_callable(fetches, feeds)
    return run


def _offering(modes: dict[str, Mode], careful: Runner | None = None) -> Offering:
    """A candidate for each mode. `careful` stands between the task and the primitive."""

    def build(name: str, mode: Mode) -> Runner:
        run = _primitive(name, mode)
        return unless_extreme(functools.partial(careful, run) if careful else run)

    def offer(task: Task, search: Search) -> Iterator[Candidate]:
        name = require_primitive(task)
        require_32_bit_offsets(task)
        if name == "lu" and task.inputs[0].rows != task.inputs[0].cols:
            raise Declined("it factors only square matrices")
        if careful is _with_level_rows and task.dtype.kind == "c":
            raise Declined(f"XLA does not compile a complex {name}")
        for variant, mode in modes.items():
            yield Candidate(variant, functools.partial(build, name, mode), True, "tensorflow")

    return offer


def _table(modes: dict[str, Mode]) -> dict[str, Offering]:
    plain = _offering(modes)
    return {
        **dict.fromkeys(("matmul", "solve_triangular", "cho_solve", "lu_solve"), plain),
        **dict.fromkeys(("cholesky", "lu_factor", "lu", "solve", "inv", "det", "slogdet"), plain),
        **dict.fromkeys(("eigh", "eigvalsh", *_SINGULAR), _offering(modes, _unless_graded)),
        **dict.fromkeys(("qr", "expm"), plain),
        **dict.fromkeys(("eig", "eigvals"), declining("it does not balance a matrix")),
    }


class TensorFlow(TensorBackend):
    module = "tensorflow"
    distributions = ("tensorflow", "tensorflow-cpu", "tf-nightly")
    how_to_get = 'install linwise with its extra: pip install ".[tensorflow]"'
    survives_fork = False

    def on_own_tensors(self, task: Task, search: Search) -> Iterable[Candidate]:
        if task.assume is Assume.POSITIVE:
            # TensorFlow has no solver for definite matrices, so the task tests definiteness.
            task = copy.copy(task)
            task.assume = Assume.GENERAL
        *_, direct = self.candidates(task, search)
        seconds = 0 if self.name == "tf_eager" else _TRACING_SECONDS
        return [direct._replace(name=f"{self.name}.tensors", build_seconds=seconds)]


class Eager(TensorFlow):
    name = "tf_eager"
    table = _table({"tf_eager.raw_ops": _eagerly})


class Function(TensorFlow):
    name = "tf_function"
    table = _table({"tf_function.session": _in_session, "tf_function.concrete": _traced})


_JIT: dict[str, Mode] = {"tf_xla.jit": functools.partial(_traced, jit_compile=True)}
_ROUGH_EIGH = "XLA's eigh stops iterating well short of working precision"
_ROUGH_SVD = "XLA's SVD stops iterating well short of working precision"
_ROUGH_DET = "XLA's determinant of an exactly singular matrix is not zero"


def _if_xla_has_room(candidate: Candidate) -> Candidate:
    def build() -> Runner | None:
        from linwise.arrays.tensorflow_graphs import why_xla_must_not_compile

        if reason := why_xla_must_not_compile():
            raise MemoryError(reason)
        return candidate.build() if candidate.build else None

    return candidate._replace(build=build)


class Xla(TensorFlow):
    name = "tf_xla"
    table: ClassVar = _table(_JIT) | {
        **dict.fromkeys(("solve", "inv"), _offering(_JIT, _with_level_rows)),
        **dict.fromkeys(("det", "slogdet"), declining(_ROUGH_DET)),
        **dict.fromkeys(("eigh", "eigvalsh"), declining(_ROUGH_EIGH)),
        **dict.fromkeys(_SINGULAR, declining(_ROUGH_SVD)),
        **dict.fromkeys(("lu_factor", "lu"), declining("XLA has no LU factorisation")),
        "expm": declining("XLA cannot compile it for every dtype"),
    }

    def candidates(self, task: Task, search: Search) -> Iterable[Candidate]:
        return map(_if_xla_has_room, super().candidates(task, search))
