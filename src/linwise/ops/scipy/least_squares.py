"""`lstsq` and `pinv`."""

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Shape
from linwise.ops.base import Call, ResultAdapter
from linwise.ops.scipy.base import ScipyOp, by_columns, refuse_unless_finite, with_shape, without
from linwise.ops.translation import Translation
from linwise.tasks import lstsq, pinv
from linwise.tasks.base import Task
from linwise.tasks.truncation import RANK


def _tolerances(**given: Any) -> dict[str, float]:
    for name, value in given.items():
        is_real = isinstance(value, numbers.Real) or (hasattr(value, "shape") and not value.shape)
        if value is not None and not is_real:
            raise TypeError(f"{name} must be a real number or None, not {value!r}")
    return {name: float(value) for name, value in given.items() if value is not None}


class Lstsq(ScipyOp):
    name = "lstsq"
    is_routed = True
    defaults: ClassVar = {"check_finite": True}
    tolerances = ("cond",)

    @staticmethod
    def bind(
        a: Any,
        b: Any,
        cond: float | None = None,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        lapack_driver: str | None = None,
    ) -> Call:
        """`(x, residues, rank, s)` for the least `|a x - b|`, like `scipy.linalg.lstsq`.

        Singular values up to `cond` times the largest count as zero, and `x` has the least norm.
        In a stack each matrix has its own rank, and a tall one without full rank has NaN for its
        residues. Calls with a `lapack_driver` other than "gelsd" go to SciPy.
        """
        flags: dict[str, Any] = {"check_finite": bool(check_finite), **_tolerances(cond=cond)}
        if lapack_driver not in (None, "gelsd"):
            flags["lapack_driver"] = lapack_driver
        return Call((a, b), flags)

    def task(self, call: Call) -> Task:
        if "lapack_driver" in call.flags:
            raise Unplanned("lstsq with `lapack_driver` goes to SciPy")
        a, b = call.operands
        epsilon = float(np.finfo(a.dtype).eps)
        if math.isnan(cond := call.flags.get("cond", epsilon)):
            raise ValueError("cond must not be NaN")
        is_usable = 0 < cond < 1 - epsilon / 4  # gelsd rounds the cutoff to the dtype.
        rtol = cond if is_usable else epsilon / 2
        # NumPy's default grows with the longer side, which a size class leaves open.
        rtol_a_row = call.flags.get("cond_a_row", 0.0)
        limits = {"rtol": 0.0 if rtol_a_row else rtol, "rtol_a_row": rtol_a_row}
        return lstsq.Lstsq(a, b, **limits, check_finite=call.flags["check_finite"])

    def reference(self, *operands: Any, **flags: Any) -> Any:
        def with_residues(a: Any, b: Any) -> tuple[Any, ...]:
            x, residues, rank, values = super(Lstsq, self).reference(with_shape(a), b, **flags)
            if values is not None and np.shape(b)[0] > len(x) > rank:
                residues = np.full(x.shape[1:], np.nan, values.dtype)[()]
            elif residues.size:
                residues = residues.real[()]  # SciPy 1.18's are complex.
            return np.array(x, order="F"), residues, RANK.type(rank), values

        refuse_unless_finite(operands[0], flags)
        return self.matrix_by_matrix(with_residues, operands)

    def placeholder_shapes(self, shapes: Sequence[tuple[Any, ...]]) -> list[Shape]:
        """A matrix that may be tall has residues, which are NaN if it turns out not to be."""
        sides = shapes[0][-2:]
        is_known = len(sides) == 2 and all(isinstance(side, int) for side in sides)
        rows = 1 if is_known and sides[0] <= sides[1] else 2
        return [
            (*x[:-2], rows, 1) if x[1:] else (rows,) * len(x)
            for x in super().placeholder_shapes(shapes)
        ]

    def decisive(self, results: Sequence[Any]) -> Sequence[Any]:
        return results[:1] if results[3] is None else (results[0], results[3])

    def result_adapter(self, call: Call, for_tensors: bool = False) -> ResultAdapter | None:
        return None if for_tensors else _as_scipy_gives_one

    def translation(self, call: Call) -> Translation:
        driver, cond = call.flags.get("lapack_driver"), call.flags.get("cond")
        # The drivers differ in what they make of any other cutoff.
        is_alike = driver in ("gelss", "gelsy") and (cond is None or 0 < cond < 1 / 4)
        plain = super().translation(without(call, "lapack_driver") if is_alike else call)
        if driver != "gelsy":
            return plain._replace(adapter=_unless_rank_is_low)
        if not lstsq.is_ahead_of_gelsy(np.shape(call.operands[0])):
            raise Unplanned("gelsy is quicker, since it finds no singular values")
        return plain._replace(adapter=functools.partial(_as_gelsy_gives_one, cond or 0))


def _as_gelsy_gives_one(cond: float, results: tuple[Any, ...]) -> Any:
    """It only estimates the condition, so its rank is known only where that is clearly full."""
    x, _, rank, values = results
    least_share = 2 * cond + 100 * float(np.finfo(x.dtype).eps)
    if rank.ndim or not float(values[-1]) > least_share * float(values[0]):
        return NotImplemented
    return x, np.empty(0, x.dtype), rank, None


def _unless_rank_is_low(results: tuple[Any, ...]) -> Any:
    """Only then does the form of the residues depend on values, and on SciPy's version."""
    _, residues, rank, values = results
    is_low = rank < values.shape[-1]
    return NotImplemented if residues.size and (is_low.any() if rank.ndim else is_low) else results


def _as_scipy_gives_one(results: tuple[Any, ...]) -> tuple[Any, ...]:
    x, residues, rank, values = results
    if rank.ndim:
        return results
    if 0 <= (rank := int(rank)) < len(x):
        residues = np.empty(0, x.dtype)
    return x, residues, rank, values


class Pinv(ScipyOp):
    name = "pinv"
    is_routed = True
    defaults: ClassVar = {"return_rank": False, "check_finite": True}
    tolerances = ("atol", "rtol")

    @staticmethod
    def bind(
        a: Any,
        *,
        atol: float | None = None,
        rtol: float | None = None,
        return_rank: bool = False,
        check_finite: bool = True,
    ) -> Call:
        """The pseudo-inverse, like `scipy.linalg.pinv`.

        Singular values up to `atol + rtol * largest` count as zero. By default `atol` is 0, and
        `rtol` is epsilon times the longer side.
        """
        tolerances = _tolerances(atol=atol, rtol=rtol)
        if not all(value >= 0 for value in tolerances.values()):
            raise ValueError("atol and rtol values must be positive.")
        flags = {"return_rank": bool(return_rank), "check_finite": bool(check_finite)}
        return Call((a,), flags | tolerances)

    def task(self, call: Call) -> Task:
        flags = call.flags
        return pinv.Pinv(
            *call.operands,
            atol=flags.get("atol", 0.0),
            rtol=flags.get("rtol"),
            with_rank=flags["return_rank"],
            check_finite=flags["check_finite"],
        )

    def reference(self, *operands: Any, **flags: Any) -> Any:
        refuse_unless_finite(operands[0], flags)
        result = super().reference(*operands, **flags)
        return (by_columns(result[0]), result[1]) if flags["return_rank"] else by_columns(result)
