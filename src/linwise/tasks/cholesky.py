"""A = L L^H or U^H U for a positive definite A, and solving with such a factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.algebra import Algebra, Point
from linwise.tasks.base import Random, Screened, Task
from linwise.tasks.blocks import Block, Shaped, square
from linwise.tasks.library import Library
from linwise.tasks.linear_system import LinearSystem
from linwise.tasks.matrices import adjoint, diagonal, norm, probes, ratio, triangle
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.pivot_screen import cholesky_suspects
from linwise.tasks.samples import dominant, noise

# Up to this size a product takes a fraction of the time of a substitution or a transpose.
_LARGEST_INVERTED = 16


def surely_indefinite(a: Array, lower: bool) -> Any:
    """A mask over the stack: those on which Cholesky must fail, whatever its rounding errors.

    With its diagonal scaled to ones, it succeeds if the least eigenvalue is above n gamma(n + 1),
    and fails if that is below the negative (Higham, theorem 10.7). These fail even when eased.
    """
    n = a.shape[-1]
    easing = 1 - min(8 * n * (n + 1) * float(np.finfo(a.dtype).eps), 1)
    eased = np.where(NUMPY.off_diagonal(a), easing * a, a)
    return NUMPY.is_indefinite(eased if lower else eased.mT)


class Cholesky(Task):
    """`lower` selects the triangle that is read, and the factor."""

    name = kernel = primitive = "cholesky"
    takes_any_order = True

    def __init__(self, a: Shaped, *, lower: bool, check_finite: bool) -> None:
        given, factor = square(a), Block(a.dtype, a.shape, by_columns=True)
        flops = given.size * given.rows / 3
        super().__init__([given], [factor], flops, lower=lower, check_finite=check_finite)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        # A = U^H U transposes to U^T (U^T)^H, a lower factorisation.
        factor = library.primitive("cholesky", library.turned(matrices[0], not self.lower, False))
        return [library.turned(factor, not self.lower, False)]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        """Murray, Differentiation of the Cholesky decomposition (2016). As in the frameworks, the
        gradient is Hermitian: it is with respect to the whole matrix that a triangle stands for.
        """
        (factor,), (gradient,), lower = point.results, point.gradients, self.lower
        half = algebra.inner(factor, gradient) if lower else algebra.outer(gradient, factor)
        identity = algebra.library.identity(factor)
        half *= algebra.triangle(0.5 - 0.25 * identity, lower)
        # The middle is `half` plus its adjoint, and has the factor's inverse on either side.
        if factor.shape[-1] > _LARGEST_INVERTED:
            left = algebra.substitute(factor, half + algebra.adjoint(half), lower, adjoint=lower)
            return [algebra.substitute(factor, algebra.adjoint(left), lower, adjoint=lower)]
        inverse = algebra.substitute(factor, identity, lower, adjoint=not lower)
        right = algebra.matmul(half, inverse)
        right += algebra.inner(half, inverse)
        return [algebra.inner(inverse, right)]

    def screened(self, library: Library, *matrices: Array) -> Screened:
        (factor,) = self.formula(library, *matrices)
        is_positive = (diagonal(factor).real > 0).all(axis=-1)
        return [factor], ~is_positive | cholesky_suspects(matrices[0], factor)

    def sample(self, random: Random) -> Sequence[Array]:
        return [dominant(self.inputs[0], random)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        a = NUMPY.mirrored(matrices[0], self.lower)
        lower = results[0] if self.lower else adjoint(results[0])
        columns = probes(a.shape[-1], a.dtype)
        return ratio(lower @ (adjoint(lower) @ columns) - a @ columns, norm(a), a.shape[-1])


class ChoSolve(LinearSystem):
    name = kernel = "cho_solve"
    primitive = "solve_triangular"

    def __init__(self, factor: Shaped, b: Shaped, *, lower: bool, check_finite: bool) -> None:
        super().__init__([square(factor)], b, lower=lower, check_finite=check_finite)
        self.recalled_inputs = 2

    def flops_of_one(self, n: int, columns: int) -> float:
        return 2 * columns * n**2

    def _triangles(self, library: Library, factor: Any) -> tuple[Any, Any]:
        image = library.turned(factor, True, True)
        return (factor, image) if self.lower else (image, factor)

    def formula(self, library: Library, *matrices: Any) -> Sequence[Any]:
        lower, upper = self._triangles(library, matrices[0])
        return [library.substitute(upper, library.substitute(lower, matrices[1], True), False)]

    def pullback(self, algebra: Algebra, point: Point) -> Sequence[Any]:
        (factor, b), (x,), lower = point.inputs, point.results, self.lower
        of_y = algebra.substitute(factor, point.gradients[0], lower, adjoint=not lower)
        of_b = algebra.substitute(factor, of_y, lower, adjoint=lower)
        if not point.wanted[0]:
            return None, of_b
        # With L y = b and L^H x = y, each substitution adds an outer product to L's gradient.
        y = algebra.substitute(factor, b, lower, adjoint=not lower)  # L^H x would cancel.
        pairs = [(-of_b, y), (x, -of_y)] if lower else [(y, -of_b), (-of_y, x)]
        whole = algebra.total(*(algebra.outer(*pair, point.is_shared[0]) for pair in pairs))
        return algebra.triangle(whole, lower), of_b

    def screened(self, library: Library, *matrices: Array) -> Screened:
        return self.formula(library, *matrices), library.has_zero_on_diagonal(matrices[0])

    def sample(self, random: Random) -> Sequence[Array]:
        factor, b = self.inputs
        return dominant(factor, random), noise(b, random)

    def factors(self, *matrices: Array) -> Sequence[Array]:
        return self._triangles(NUMPY, triangle(matrices[0], self.lower))
