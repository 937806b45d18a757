"""The least-squares solution of least norm."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from linwise.core.errors import Invalid
from linwise.core.problem import Array
from linwise.core.references import numpy_linalg
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random, Screened
from linwise.tasks.blocks import Block, Shaped, common_stack, matrix
from linwise.tasks.folding import Fold, Folding
from linwise.tasks.library import Library
from linwise.tasks.matrices import norm, ratio, real_dtype
from linwise.tasks.samples import dominant, noise
from linwise.tasks.svd import iteration_seconds, through_values, values_error, values_of
from linwise.tasks.truncation import RANK, Complements, Truncating, noise_level, rank_of

# Rearranging the right-hand sides takes as long as a handful of small problems.
_FEWEST_FOLDED = 8
_LARGEST_FOR_GELSY, _LEAST_ASPECT_FOR_GELSY = 40, 4


def is_ahead_of_gelsy(sides: Sequence[int]) -> bool:
    """Unlike our kernels, it finds no singular values."""
    return min(sides) <= _LARGEST_FOR_GELSY or max(sides) >= _LEAST_ASPECT_FOR_GELSY * min(sides)


class Lstsq(Truncating, Folding):
    """The results are x, the squared residuals, the rank and the singular values.

    Only a tall matrix has residuals, and they are NaN unless it has full rank.
    """

    name = kernel = "lstsq"
    recalled_inputs = 2

    def __init__(
        self, a: Shaped, b: Shaped, *, rtol: float, rtol_a_row: float, check_finite: bool
    ) -> None:
        given, rhs = matrix(a), Block(b.dtype, b.shape, has_cols=len(b.shape) > 1)
        if not b.shape or rhs.rows != given.rows:
            raise Invalid(f"a matrix of {given.rows} rows and {b} are incompatible")
        stack, sides = common_stack(given.stack, rhs.stack), rhs.shape[len(rhs.stack) + 1 :]
        x = Block(a.dtype, (*stack, given.cols, *sides), has_cols=rhs.has_cols, by_columns=True)
        residues = Block(a.dtype, (*stack, 0), has_cols=False)
        if given.rows > given.cols:
            shape = (*stack, *sides)
            residues = Block(real_dtype(a.dtype), shape, rhs.has_cols, False, may_be_nan=True)
        values = values_of(Block(a.dtype, stack + a.shape[-2:]))
        self.iteration_seconds = iteration_seconds(values, with_vectors=False)
        super().__init__(
            [given, rhs],
            [x, residues, Block(RANK, stack, False, False), values],
            math.prod(stack) * given.rows * given.cols * (3 * values.rows + 4 * rhs.cols),
            atol=0.0,
            rtol=rtol,
            rtol_a_row=rtol_a_row,
            noise=noise_level(a.dtype),
            check_finite=check_finite,
        )

    def _solved(self, library: Library, *matrices: Any) -> tuple[Sequence[Any], Any, Any]:
        (a, b), xp = matrices, library.xp
        factors, values, is_kept = self._inverse(library, a)
        x = b
        for factor in reversed(factors):
            x = factor @ x
        misfit = b - a @ x
        squares = xp.sum(xp.real(misfit * library.turned(misfit, False, True)), axis=-2)
        is_full = xp.all(is_kept, axis=-1)[..., None] & library.is_tall(a)
        residues = xp.where(is_full, squares, np.nan)
        if self.results[1].may_be_nan:
            residues = residues if self.inputs[1].has_cols else residues[..., 0]
        else:
            residues = library.cast(residues[..., :0], self.dtype)
        # These spread the matrix's own results over b's stack.
        zeros = xp.sum(squares[..., :0], axis=-1)
        rank = rank_of(library, is_kept) + library.cast(zeros, RANK)
        return [x, residues, rank, values + zeros[..., None]], values, is_kept

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (a, b), (x, residues, *_), xp = point.inputs, point.results, algebra.xp
        of_x, of_residues, _, of_values = point.gradients
        of_a, of_b = [], []
        if of_x is not None:
            inverse = algebra.pinv(a, self.atol, self._share)
            of_b.append(algebra.inner(inverse, of_x))
            if point.wanted[0] and not self._drops_only_noise:
                of_a.append(self._through_truncation(algebra, a, algebra.outer(of_x, b)))
            elif point.wanted[0]:
                # Golub and Pereyra (1973). By way of the inverse's own gradient, the error would
                # grow with the condition number squared.
                beyond, (y,) = Complements(algebra, a, inverse), of_b
                misfit = b - algebra.matmul(a, x)
                of_a += [
                    algebra.outer(-y, x),
                    algebra.outer(beyond.of_columns(misfit), algebra.matmul(inverse, y)),
                    algebra.outer(algebra.inner(inverse, x), beyond.of_rows(of_x)),
                ]
        if of_residues is not None and self.results[1].may_be_nan:
            # The residual is stationary in x at the minimum.
            weights = algebra.row(xp.where(residues == residues, 2 * of_residues, 0))
            of_b.append((b - algebra.matmul(a, x)) * algebra.like(weights, b))
            of_a.append(algebra.outer(-of_b[-1], x))
        if of_values is not None and point.wanted[0]:
            of_a.append(through_values(algebra, a, of_values))
        return algebra.total(*of_a), algebra.total(*of_b)

    def screened(self, library: Library, *matrices: Array) -> Screened:
        """Subnormal numbers have too few digits to solve with, or to find residues from."""
        results, is_doubtful = super().screened(library, *matrices)
        (x, _, rank, _), given = results, np.abs(matrices[1]).max(axis=-2)
        least = np.minimum(np.abs(x).max(axis=-2), given)
        is_lost = (least < np.finfo(self.dtype).tiny) & (given > 0)
        return results, is_doubtful | (is_lost.any(axis=-1) & (rank > 0))

    def sample(self, random: Random) -> Sequence[Array]:
        return dominant(self.inputs[0], random), noise(self.inputs[1], random)

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (a, b), (x, residues, rank, values) = matrices, results
        x, size = self.results[0].as_matrices(x), max(a.shape[-2:])
        if (rank != values.shape[-1]).any():
            return np.inf
        exact = numpy_linalg.pinv(a) @ b
        errors = [values_error(values, a), ratio(x - exact, norm(exact) + norm(b), size)]
        if residues.size:
            squares, whole = ((abs(y) ** 2).sum(axis=-2) for y in (b - a @ exact, b))
            errors.append(
                ratio((residues.reshape(squares.shape) - squares)[..., None], whole.max(), size)
            )
        return max(errors)

    def _is_worth_folding(self) -> bool:
        repeats = self.count - math.prod(self._own)
        return repeats >= _FEWEST_FOLDED or (repeats > 0 and self.rough_seconds > 2e-5)

    def _on(self, *operands: Any) -> Self:
        kept = {name: self.options[name] for name in ("rtol", "rtol_a_row", "check_finite")}
        return type(self)(*operands, **kept)

    def _unfolded(self, fold: Fold, result: Any) -> Any:
        x, residues, rank, values = result
        stack = (x := fold.unfolded(x)).shape[:-2]
        if self.results[1].may_be_nan:
            residues = fold.unfolded(residues[..., None, :])[..., 0, :]
        else:
            residues = np.empty((*stack, 0), x.dtype)
        values = np.broadcast_to(values, stack + values.shape[-1:])
        return x, residues, np.broadcast_to(rank, stack).copy(), values.copy()
