"""`eig`, `eigvals` and `schur`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from linwise.core.errors import Unplanned
from linwise.core.problem import Array, DType
from linwise.ops.base import Call, Flags, ResultAdapter, lapack_dtype
from linwise.ops.scipy.base import ScipyOp, by_columns, refuse_unless_finite
from linwise.ops.signs import Signs
from linwise.ops.translation import Translation
from linwise.tasks import eig
from linwise.tasks.base import Task, parts
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.phase import with_fixed_phase


class _General(ScipyOp):
    is_routed = True

    def translation(self, call: Call) -> Translation:
        original = self.original(call.flags)
        return super().translation(call)._replace(signs=Signs("scipy", "iterate", original))

    def _planned_flags(self, call: Call) -> dict[str, Any]:
        if rare := [name for name in call.flags if name not in self.defaults]:
            raise Unplanned(f"{self.name} with `{rare[0]}` goes to SciPy")
        if call.operands[1:]:
            raise Unplanned(f"{self.name} with `b` goes to SciPy")
        return {"check_finite": call.flags["check_finite"]}

    def reference(self, *operands: Any, **flags: Any) -> Any:
        for operand in operands:
            refuse_unless_finite(operand, flags)
        return super().reference(*operands, **flags)


def _bound(a: Any, b: Any, check_finite: bool, **departures: Any) -> Call:
    rare = {name: value for name, value in departures.items() if value is not None}
    return Call((a,) if b is None else (a, b), {"check_finite": bool(check_finite), **rare})


class Eigvals(_General):
    name = "eigvals"
    defaults: ClassVar = {"check_finite": True}

    @staticmethod
    def bind(
        a: Any,
        b: Any = None,
        overwrite_a: bool = False,
        check_finite: bool = True,
        homogeneous_eigvals: bool = False,
    ) -> Call:
        """The eigenvalues of a square matrix, in no set order, like `scipy.linalg.eigvals`.

        Calls with `b` or `homogeneous_eigvals` go to SciPy.
        """
        return _bound(a, b, check_finite, homogeneous_eigvals=bool(homogeneous_eigvals) or None)

    def task(self, call: Call) -> Task:
        return eig.Eigvals(call.operands[0], **self._planned_flags(call))

    def reference(self, *operands: Any, **flags: Any) -> Any:
        a = operands[0]
        is_usual = not operands[1:] and flags.keys() == self.defaults.keys()
        if not (is_usual and type(a) in (np.ndarray, list, tuple)):
            return super().reference(*operands, **flags)
        if (a := np.asarray(a)).dtype.char not in "fdFD" or a.ndim < 2:
            return self._finished(super().reference(a, **flags))
        with np.errstate(all="ignore"):
            scales = eig.scales_into_range(a)[..., None]
            scaled = a * scales[..., None] if (scales != 1).any() else a
        result = self._finished(super().reference(scaled, **flags))
        parts(result)[0].view(scales.dtype)[...] /= scales
        return result

    def _finished(self, result: Any) -> Any:
        return result


def real_if_possible(pair: tuple[Array, Array]) -> tuple[Array, Array]:
    """Of a real matrix's values and vectors."""
    values, vectors = pair
    return pair if np.count_nonzero(values.imag) else (values, vectors.real.copy("K"))


class Eig(Eigvals):
    name = "eig"
    defaults: ClassVar = {"right": True, "check_finite": True}

    @staticmethod
    def bind(  # type: ignore[override]
        a: Any,
        b: Any = None,
        left: bool = False,
        right: bool = True,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        homogeneous_eigvals: bool = False,
    ) -> Call:
        """Eigenvalues, in no set order, and vectors of a square matrix, like `scipy.linalg.eig`.

        In each eigenvector, the first entry that is at least 0.37 of the largest in magnitude is
        real and positive. Calls with `b`, `left` or `homogeneous_eigvals` go to SciPy.
        """
        rare = {
            "left": bool(left) or None,
            "homogeneous_eigvals": bool(homogeneous_eigvals) or None,
        }
        return _bound(a, b, check_finite, right=bool(right), **rare)

    def task(self, call: Call) -> Task:
        flags = self._planned_flags(call)
        return (eig.Eig if call.flags["right"] else eig.Eigvals)(call.operands[0], **flags)

    def result_adapter(self, call: Call, for_tensors: bool = False) -> ResultAdapter | None:
        is_usual = call.flags.keys() == self.defaults.keys() and len(call.operands) == 1
        if for_tensors or not (is_usual and call.flags["right"]):
            return None
        return None if np.iscomplexobj(call.operands[0]) else real_if_possible

    def _finished(self, result: Any) -> Any:
        """With complex vectors, as the task has them."""
        if isinstance(result, np.ndarray):
            return result
        values, vectors = result
        with np.errstate(all="ignore"):
            vectors = with_fixed_phase(NUMPY, vectors) if vectors.size else vectors
        return values, by_columns(vectors.astype(values.dtype, copy=False))


class Schur(_General):
    name = "schur"
    defaults: ClassVar = {"output": "real", "check_finite": True}

    @staticmethod
    def bind(
        a: Any,
        output: str = "real",
        lwork: int | None = None,
        overwrite_a: bool = False,
        sort: Any = None,
        check_finite: bool = True,
    ) -> Call:
        """`(T, Z)` with `a = Z @ T @ Z.conj().T` and a unitary `Z`, like `scipy.linalg.schur`.

        `T` is upper triangular, but for a real one's blocks of two rows. Calls with `lwork` or
        `sort` go to SciPy.
        """
        if output not in ("real", "complex", "r", "c"):
            raise ValueError("argument must be 'real', or 'complex'")
        flags = {"output": "real" if output[0] == "r" else "complex"}
        rare = {"lwork": None if lwork == -1 else lwork, "sort": sort}
        return _bound(a, None, check_finite, **flags, **rare)

    def translation(self, call: Call) -> Translation:
        if call.flags["output"] == "complex" and not np.iscomplexobj(call.operands[0]):
            raise Unplanned("the signs of zeros order a real matrix's complex Schur form")
        return super().translation(call)

    def dtypes(self, given: Sequence[DType], flags: Flags) -> Sequence[DType]:
        (dtype,) = given
        dtype = np.dtype(float) if dtype.kind in "iu" else dtype
        if flags["output"] == "complex" and dtype.char not in "FD":
            return [np.dtype("D" if dtype.char == "d" else "F")]
        return [lapack_dtype(dtype)]

    def task(self, call: Call) -> Task:
        return eig.Schur(call.operands[0], **self._planned_flags(call))
