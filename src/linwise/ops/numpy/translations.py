"""The functions of `numpy.linalg` that an op can serve.

NumPy computes in double precision whatever it is given, rounds its results to the precision of
the input, returns them in C order, and checks nothing for being finite.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linwise.core.errors import Invalid, Unplanned
from linwise.core.problem import Array, DType
from linwise.core.references import numpy_linalg
from linwise.ops import OPS
from linwise.ops.base import Call, ResultAdapter
from linwise.ops.signs import Signs
from linwise.ops.translation import Translate, Translation, plain
from linwise.tasks.base import Runner
from linwise.tasks.matrices import adjoint, real_dtype
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.phase import with_fixed_phase, with_fixed_phases
from linwise.tasks.truncation import noise_level

_EPSILON = float(np.finfo(np.float64).eps)
_TINY = float(np.finfo(np.float64).tiny)
_USUAL_RCOND = 1e-15
_MOST_ROWS_TO_MIND_TIES = 32  # As in signs.hpp.
_NOT_GIVEN: Any = object()


class _Types(NamedTuple):
    wide: DType
    result: DType

    @classmethod
    def of(cls, *operands: Any) -> "_Types":
        arrays = [np.asarray(plain(operand)) for operand in operands]
        for array in arrays:
            if array.dtype.kind not in "biufc" or array.dtype.char in "egG":
                raise Unplanned(f"NumPy does not take {array.dtype}")
        if arrays[0].ndim < 2:
            raise Invalid("the operand is not a matrix")
        is_complex = any(array.dtype.kind == "c" for array in arrays)
        is_single = all(array.dtype.char in "fF" for array in arrays)
        return cls(np.dtype("dD"[is_complex]), np.dtype("dfDF"[2 * is_complex + is_single]))

    def one(self, part: Array) -> Array:
        dtype = self.result if part.dtype.kind == "c" else _REAL[self.result.char]
        return part.astype(dtype, "C", copy=False)

    def several(self, result_type: Any) -> ResultAdapter:
        each = self.in_c_order
        return lambda parts: tuple.__new__(result_type, map(each, parts))

    @property
    def narrowing(self) -> ResultAdapter | None:
        """For a result that is in C order already."""
        return None if self.wide == self.result else self.one

    @property
    def in_c_order(self) -> ResultAdapter:
        """`one` for an array, without its Python frame where there is nothing to narrow."""
        return self.narrowing or np.ascontiguousarray

    def several_by_rows(self, result_type: Any) -> ResultAdapter:
        """For results that are in C order already."""
        if self.narrowing:
            return self.several(result_type)
        return functools.partial(tuple.__new__, result_type)

    def translation(
        self, op: str, adapter: ResultAdapter | None, reference: Runner, *args: Any, **flags: Any
    ) -> Translation:
        checks = {"check_finite": False} if "check_finite" in OPS[op].defaults else {}
        call = OPS[op].bound(args, flags | checks)
        return Translation(OPS[op], call, adapter, reference, self.wide)


_REAL = {char: real_dtype(np.dtype(char)) for char in "fdFD"}


def with_our_signs(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result of NumPy's `eig`, `eigh` or `svd`, under the rule of tasks/phase.py."""
    result = function(*args, **kwargs)
    is_pair = isinstance(result, numpy_linalg.EighResult | numpy_linalg.EigResult)
    if not is_pair and not isinstance(result, numpy_linalg.SVDResult):
        return result
    factors = result[1:] if is_pair else result[::2]
    if all(isinstance(x, np.ndarray) and x.size and np.isfinite(x).all() for x in factors):
        u, *vh = map(np.asarray, factors)
        if is_pair:
            u[...] = with_fixed_phase(NUMPY, u)
        else:
            u[...], vh[0][...] = with_fixed_phases(NUMPY, u, vh[0])
    return result


def _signed(translation: Translation, is_tied: Callable[[Any], Any] | None = None) -> Translation:
    """For one whose reference is NumPy's function as it is."""
    signs = Signs("numpy", "divide", translation.reference, is_tied)
    reference = functools.partial(with_our_signs, translation.reference)
    return translation._replace(signs=signs, reference=reference, by_rows=True)


def solve(a: Any, b: Any) -> Translation:
    types = _Types.of(a, b)
    return types.translation("solve", types.narrowing, numpy_linalg.solve, a, b)


def inv(a: Any) -> Translation:
    types = _Types.of(a)
    return types.translation("inv", types.narrowing, numpy_linalg.inv, a)


def det(a: Any) -> Translation:
    types = _Types.of(a)
    narrowing = types.narrowing

    def adapter(result: Any) -> Any:
        """Alone among these functions, it lets `np.errstate` hear of underflow."""
        if (result.ndim or abs(result) < _TINY) and np.geterr()["under"] != "ignore":
            return NotImplemented
        return narrowing(result) if narrowing else result

    return types.translation("det", adapter, numpy_linalg.det, a)


def slogdet(a: Any) -> Translation:
    types = _Types.of(a)
    adapter = types.narrowing and types.several(numpy_linalg.SlogdetResult)
    return types.translation(
        "slogdet", adapter or OPS["slogdet"].result_adapter(Call((a,), {})), numpy_linalg.slogdet, a
    )


def cholesky(a: Any, /, *, upper: bool = False) -> Translation:
    """Transposing twice gives the other triangle, and C order."""
    types, reference = _Types.of(a), functools.partial(numpy_linalg.cholesky, upper=upper)
    adapter = (
        (lambda factor: types.one(factor.mT)) if types.narrowing else operator.attrgetter("mT")
    )
    translation = types.translation("cholesky", adapter, reference, a, lower=upper)
    return translation._replace(is_transposed=True)


def _is_lower(triangle: str) -> bool:
    return ("U", "L").index(triangle.upper()) == 1


def eigvalsh(a: Any, UPLO: str = "L") -> Translation:  # noqa: N803
    types, reference = _Types.of(a), functools.partial(numpy_linalg.eigvalsh, UPLO=UPLO)
    return types.translation("eigvalsh", types.narrowing, reference, a, lower=_is_lower(UPLO))


def eigh(a: Any, UPLO: str = "L") -> Translation:  # noqa: N803
    types, reference = _Types.of(a), functools.partial(numpy_linalg.eigh, UPLO=UPLO)
    adapter = types.several_by_rows(numpy_linalg.EighResult)
    return _signed(types.translation("eigh", adapter, reference, a, lower=_is_lower(UPLO)))


def _general(name: str, a: Any) -> Translation:
    """A real matrix's results are real if all its eigenvalues are."""
    types, function = _Types.of(a), getattr(numpy_linalg, name)
    may_be_real, has_vectors = types.wide.kind == "f", name == "eig"
    narrow = np.promote_types(types.result, "F") if types.narrowing else None

    def one(part: Array, is_real: bool) -> Array:
        part = part.real if is_real else part
        return part.astype(types.result if is_real else narrow) if narrow else part

    def adapter(result: Any) -> Any:
        values = result[0] if has_vectors else result
        is_real = may_be_real and not np.count_nonzero(values.imag)
        if not has_vectors:
            return one(values, is_real)
        return tuple.__new__(
            numpy_linalg.EigResult, (one(values, is_real), one(result[1], is_real))
        )

    def reference(operand: Array) -> Any:
        return with_our_signs(function, operand)

    signs = Signs("numpy", "iterate", function)
    translation = types.translation(name, adapter, reference, a)
    return translation._replace(signs=signs, by_rows=True, reference_is_adapted=False)


def eig(a: Any) -> Translation:
    return _general("eig", a)


def eigvals(a: Any) -> Translation:
    return _general("eigvals", a)


def qr(a: Any, mode: str = "reduced") -> Translation:
    types, reference = _Types.of(a), functools.partial(numpy_linalg.qr, mode=mode)
    if mode == "r":

        def without_zero_rows(r: Array) -> Array:
            return np.array(r[..., : r.shape[-1], :], types.result, order="C")

        return types.translation("qr", without_zero_rows, reference, a, mode="r")
    if not (theirs := {"reduced": "economic", "complete": "full"}.get(mode)):
        raise Unplanned(f"qr in the mode {mode!r} goes to NumPy")
    return types.translation("qr", types.several(numpy_linalg.QRResult), reference, a, mode=theirs)


def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Translation:
    types = _Types.of(a)
    flags = {"full_matrices": bool(full_matrices), "compute_uv": bool(compute_uv)}
    reference = functools.partial(numpy_linalg.svd, **flags, hermitian=hermitian)

    def of_eigenvalues(values: Array) -> Array:
        return np.sort(abs(types.one(values)))[..., ::-1]

    def of_eigenvectors(pairs: tuple[Array, Array]) -> Any:
        order = np.argsort(abs(pairs[0]))[..., ::-1]
        values = np.take_along_axis(pairs[0], order, -1)
        u = np.take_along_axis(pairs[1], order[..., None, :], -1)
        vh = adjoint(u) * np.copysign(1, values)[..., None]
        return types.several(numpy_linalg.SVDResult)((u, abs(values), vh))

    if hermitian and compute_uv:
        return _signed(types.translation("eigh", of_eigenvectors, reference, a), _has_tied_sizes)
    if hermitian:
        return types.translation("eigvalsh", of_eigenvalues, reference, a)
    if compute_uv:
        adapter = types.several_by_rows(numpy_linalg.SVDResult)
        return _signed(types.translation("svd", adapter, reference, a, **flags))
    return types.translation("svd", types.narrowing, reference, a, **flags)


@np.errstate(all="ignore")
def _has_tied_sizes(pairs: tuple[Array, Array]) -> Any:
    """Rounding orders a value and its opposite, and decides the sign of a zero."""
    sizes = np.sort(abs(pairs[0]))
    is_tied = np.diff(sizes, prepend=0) <= _EPSILON ** (2 / 3) * sizes[..., -1:]
    return sizes.shape[-1] <= _MOST_ROWS_TO_MIND_TIES and is_tied.any()


def pinv(
    a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN
) -> Translation:
    types = _Types.of(a)
    if rtol is _NOT_GIVEN:
        rtol = _USUAL_RCOND if rcond is None else rcond
    elif rcond is not None:
        raise Invalid("it has both rcond and rtol")
    if np.ndim(rtol):
        raise Unplanned("each matrix has its own tolerance")
    if rtol is None and (hermitian or np.asarray(a).dtype != types.wide):
        raise Unplanned("rtol=None is planned only in double precision, and without `hermitian`")
    reference = functools.partial(numpy_linalg.pinv, hermitian=hermitian, rtol=rtol)
    if not hermitian:
        return types.translation("pinv", types.in_c_order, reference, a, rtol=rtol)

    def of_eigenvectors(pairs: tuple[Array, Array]) -> Any:
        (values, vectors), sizes = pairs, abs(pairs[0])
        largest = sizes.max(axis=-1, keepdims=True)
        is_kept = sizes > rtol * largest
        if (is_kept & (sizes <= noise_level(types.wide) * largest)).any():
            return NotImplemented  # Rounding would decide the rank, so let it be NumPy's.
        inverses = np.divide(1, values, np.zeros_like(values), where=is_kept)
        return types.one((vectors * inverses[..., None, :]) @ adjoint(vectors))

    return types.translation("eigh", of_eigenvectors, reference, a)


def lstsq(a: Any, b: Any, rcond: float | None = None) -> Translation:
    types = _Types.of(a, b)
    if np.ndim(a) > 2 or np.ndim(b) > 2:
        raise Invalid("NumPy's lstsq takes no stack")

    def adapter(results: tuple[Array, ...]) -> tuple[Any, ...]:
        x, residues, rank, values = results
        residues = residues.real.reshape(-1) if rank == len(x) else np.empty(0)
        return types.one(x), types.one(residues), np.int32(rank), types.one(values)

    translation = types.translation("lstsq", adapter, numpy_linalg.lstsq, a, b, cond=rcond)
    return translation._replace(tolerances=(("cond_a_row", _EPSILON),) * (rcond is None))


def matmul(x1: Any, x2: Any, /) -> Translation:
    return Translation(OPS["matmul"], Call((x1, x2), {}), None, numpy_linalg.matmul)


# Not `matmul`, which reaches the ufunc's loop.
TRANSLATIONS: dict[str, Translate] = {
    translate.__name__: translate
    for translate in (
        solve,
        inv,
        det,
        slogdet,
        cholesky,
        eigvalsh,
        eigh,
        qr,
        svd,
        pinv,
        lstsq,
        eig,
        eigvals,
    )
}
