"""`solve` and `inv`, which must never be silent about a matrix that is close to singular."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.namesakes import scipy_linalg
from linwise.core.problem import Array, DType, Operand
from linwise.ops.base import Call, Computed, Flags, Op, Random, Unplanned, lapack_dtype
from linwise.ops.linear_system import LinearSystem
from linwise.ops.matrices import (
    are_transposes,
    diagonal,
    dominant,
    levelling,
    mirrored,
    noise,
    norm,
    probes,
    ratio,
    require_square,
    shuffled_dominant,
    symmetrised_where,
)
from linwise.ops.scipy_calls import naming_the_failure
from linwise.tasks.base import Assume, Block, Runner, Task

_ASSUMPTIONS = {
    None: Assume.NOTHING,
    "gen": Assume.GENERAL,
    "pos": Assume.POSITIVE,
    "sym": Assume.SYMMETRIC,
    "her": Assume.HERMITIAN,
}
_LONG_NAMES = {"general": "gen", "positive definite": "pos", "symmetric": "sym", "hermitian": "her"}


def _structure_flags(assume_a: Any, lower: Any, check_finite: Any) -> dict[str, Any]:
    assume_a = _LONG_NAMES.get(assume_a, assume_a)
    lower = bool(lower) and assume_a not in (None, "gen")
    return {"assume_a": assume_a, "lower": lower, "check_finite": bool(check_finite)}


def _require_dense(flags: Flags) -> None:
    if flags["assume_a"] not in _ASSUMPTIONS:
        raise Unplanned(f"assume_a={flags['assume_a']!r} goes to SciPy")


def _structure_task(name: str, flags: Flags, **rest: Any) -> Task:
    assume = _ASSUMPTIONS[flags["assume_a"]]
    # A library's general solver would not notice that a matrix is indefinite.
    primitive = None if assume is Assume.POSITIVE else name
    lower, check = flags["lower"], flags["check_finite"]
    return Task(
        kernel=name, primitive=primitive, assume=assume, lower=lower, check_finite=check, **rest
    )


def _written_out(a: Array, assume: Assume, lower: bool) -> Array:
    return a if assume <= Assume.GENERAL else mirrored(a, lower, assume is not Assume.SYMMETRIC)


def _sample_matrix(call: Call, random: Random) -> Array:
    general = _ASSUMPTIONS[call.flags["assume_a"]] <= Assume.GENERAL
    return (shuffled_dominant if general else dominant)(call.operands[0], random)


def _may_be_triangular(a: Array, task: Task) -> bool:
    """A look at the first row and column. SciPy exploits triangles, and keeps their zeros."""
    if task.assume is not Assume.NOTHING or (a[..., 0, -1] * a[..., -1, 0]).all():
        return False
    return not (a[..., 0, 1:].any(axis=-1) & a[..., 1:, 0].any(axis=-1)).all()


def _row_scales(a: Array, task: Task) -> Array | None:
    """A library's pivoting is misled by rows of unequal scale. SciPy escapes that when it solves a
    transposed system, or goes by Cholesky; in those cases these powers of two level the rows.
    """
    if task.transpose:
        sizes = np.abs(a).max(axis=-1, keepdims=True)
    elif (hermitian := are_transposes(a, a, True)).any():
        roots = np.sqrt(diagonal(a).real)[..., None]
        may_be_definite = hermitian & (np.abs(a) <= 2 * roots * roots.mT).all(axis=(-2, -1))
        sizes = np.where(may_be_definite[..., None, None], roots, 1)
    else:
        return None
    return levelling(sizes)


def _surely_well_conditioned(a: Array, inverse_norm: Array) -> bool:
    """By the 1-norm, with the margin of `kConditionLimit` in condition.hpp."""
    return bool((norm(a.mT) * inverse_norm < 1 / (4 * np.finfo(a.dtype).eps)).all())


@functools.lru_cache(16)
def _riders(n: int, dtype: DType) -> Array:
    return np.random.default_rng(0).standard_normal((n, 4)).astype(dtype)


class Solve(LinearSystem):
    name = "solve"
    result_by_columns = False
    defaults: ClassVar = {
        "lower": False,
        "check_finite": True,
        "assume_a": None,
        "transposed": False,
    }

    @staticmethod
    def bind(
        a: Any,
        b: Any,
        lower: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        assume_a: str | None = None,
        transposed: bool = False,
    ) -> Call:
        """Solve `a x = b` for a square `a`, like `scipy.linalg.solve`.

        `assume_a` may name the structure: "gen", "pos", "sym" or "her", the last three read from
        the triangle that `lower` selects; SciPy's other values go to SciPy. Raises `LinAlgError`
        if `a` is singular and gives a `LinAlgWarning` if it is ill conditioned.
        """
        flags = _structure_flags(assume_a, lower, check_finite)
        return Call((a, b), flags | {"transposed": bool(transposed)})

    def dtypes(self, given: Sequence[DType]) -> Sequence[DType]:
        common = np.result_type(*given)
        return [lapack_dtype(common) if common.kind in "fc" else np.dtype(np.float64)] * 2

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        _require_dense(flags)
        super().validate(operands, flags)
        if flags["transposed"] and operands[0].dtype.kind == "c":
            raise Unplanned("SciPy refuses transposed=True for complex matrices")

    def system_task(self, call: Call, columns: int, count: int, **shapes: Any) -> Task:
        n = call.operands[0].shape[-1]
        flops = count * 2 * n**2 * (n / 3 + columns)
        # One triangle stands for a matrix that is its own transpose.
        is_general = _ASSUMPTIONS[call.flags["assume_a"]] <= Assume.GENERAL
        transpose = call.flags["transposed"] and is_general
        return _structure_task("solve", call.flags, flops=flops, transpose=transpose, **shapes)

    def reference(self, *operands: Any, **flags: Any) -> Any:
        return naming_the_failure(scipy_linalg("solve"), operands, **flags)

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        a, b = _written_out(matrices[0], task.assume, task.lower), matrices[1]
        if _may_be_triangular(a, task):
            return None
        # Libraries return no factors to estimate from, so random columns ride along with b. The
        # chance that four all understate the inverse's norm 30 times over is about 1e-6.
        a, n, columns = a.mT if task.transpose else a, a.shape[-1], b.shape[-1]
        riders = _riders(n, a.dtype)
        both = np.empty((*task.stack, n, columns + 4), a.dtype)
        both[..., :columns], both[..., columns:] = b, riders
        scales = _row_scales(a, task)
        solved = primitive(a, both) if scales is None else primitive(scales * a, scales * both)
        if solved is None:
            return None
        x, images = solved[..., :columns], solved[..., columns:]
        # For a singular matrix XLA returns modest numbers that solve nothing.
        is_solution = ratio(a @ images - riders, norm(a) * norm(images), n) < self.tolerance
        return [x] if is_solution and _surely_well_conditioned(a, 30 * norm(images.mT)) else None

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        return _sample_matrix(call, random), noise(call.operands[1], random)

    def factors(self, *operands: Array, **flags: Any) -> Sequence[Array]:
        a = _written_out(operands[0], _ASSUMPTIONS[flags["assume_a"]], flags["lower"])
        return [a.mT if flags["transposed"] else a]


class Inv(Op):
    name = "inv"
    defaults: ClassVar = {"check_finite": True, "assume_a": None, "lower": False}

    @staticmethod
    def bind(
        a: Any,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        assume_a: str | None = None,
        lower: bool = False,
    ) -> Call:
        """The inverse of a square matrix, like `scipy.linalg.inv`.

        `assume_a` and `lower` are as in `solve`. Raises `LinAlgError` if `a` is singular and gives
        a `LinAlgWarning` if it is ill conditioned.
        """
        return Call((a,), _structure_flags(assume_a, lower, check_finite))

    def validate(self, operands: Sequence[Operand], flags: Flags) -> None:
        _require_dense(flags)
        require_square(operands[0])

    def task(self, call: Call) -> Task:
        (a,) = call.operands
        blocks = (Block(a.dtype, a.shape),)
        flops = 2 * a.size * a.shape[-1]
        return _structure_task(
            "inv", call.flags, stack=a.shape[:-2], inputs=blocks, results=blocks, flops=flops
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        # SciPy works in place on a matrix it had to convert, and can then crash.
        if isinstance(a := operands[0], np.ndarray) and a.dtype.kind in "biufc":
            a = a.astype(lapack_dtype(a.dtype), copy=False, subok=True)
        return naming_the_failure(scipy_linalg("inv"), [a], **flags)

    def compute(self, task: Task, primitive: Runner, *matrices: Array) -> Computed:
        a = _written_out(matrices[0], task.assume, task.lower)
        if _may_be_triangular(a, task):
            return None
        scales = _row_scales(a, task)
        if (x := primitive(a if scales is None else scales * a)) is None:
            return None
        x = x if scales is None else x * scales.mT
        trusted = _surely_well_conditioned(a, norm(x.mT)) and _inverse_error(a, x) < self.tolerance
        return [symmetrised_where(x, a, a)] if trusted else None

    def sample(self, call: Call, random: Random) -> Sequence[Array]:
        return [_sample_matrix(call, random)]

    def error(self, result: Any, *operands: Array, **flags: Any) -> float:
        a = _written_out(operands[0], _ASSUMPTIONS[flags["assume_a"]], flags["lower"])
        return _inverse_error(a, result)


def _inverse_error(a: Array, x: Array) -> float:
    columns = probes(a.shape[-1], a.dtype)
    return ratio(a @ (x @ columns) - columns, norm(a) * norm(x), a.shape[-1])
