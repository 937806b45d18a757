"""A x = value B x, for a Hermitian A and a positive definite B. Each vector has x^H B x = 1."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from linwise.core.errors import Invalid
from linwise.core.problem import Array
from linwise.core.references import numpy_linalg
from linwise.tasks.base import Random, Task
from linwise.tasks.blocks import Block, Shaped, common_stack, square
from linwise.tasks.eigh import Eigh, Eigvalsh
from linwise.tasks.matrices import adjoint, norm, probes, ratio
from linwise.tasks.numpy_library import NUMPY
from linwise.tasks.samples import dominant, with_real_diagonal


class GeneralisedEigh(Task):
    """`lower` selects the triangle of both."""

    name = kernel = "generalised_eigh"
    primitive, beyond_formula, has_c_plan = None, "eigh with `b`", False
    takes_any_order: ClassVar = True

    def __init__(self, a: Shaped, b: Shaped, *, has_vectors: bool, **options: bool) -> None:
        first, second = square(a), square(b)
        if first.rows != second.rows:
            raise Invalid(f"{a} and {b} differ in size")
        both = Block(a.dtype, (*common_stack(first.stack, second.stack), *a.shape[-2:]))
        reduced = (Eigh if has_vectors else Eigvalsh)(both, **options)
        self.iteration_seconds = reduced.iteration_seconds
        flops = reduced.flops + 3 * both.size * both.rows
        super().__init__([first, second], reduced.results, flops, **reduced.options)

    def sample(self, random: Random) -> Sequence[Array]:
        return [with_real_diagonal(self.inputs[0], random), dominant(self.inputs[1], random)]

    def error(self, results: Sequence[Array], *matrices: Array) -> float:
        (values, *vectors), (a, b) = results, (NUMPY.mirrored(x, self.lower) for x in matrices)
        n, inverse = a.shape[-1], numpy_linalg.inv(numpy_linalg.cholesky(b))
        exact = numpy_linalg.eigvalsh(inverse @ a @ adjoint(inverse))
        errors = [ratio((values - exact)[..., None], norm(a), n)]
        for x in vectors:
            mixed = x @ (columns := probes(n, a.dtype))
            errors.append(ratio(a @ mixed - b @ (x @ (values[..., None] * columns)), norm(a), n))
            errors.append(ratio(adjoint(x) @ (b @ mixed) - columns, np.ones(()), n))
        return max(errors)
