from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

_Errors: TypeAlias = Literal["raise", "nan"]

def name_of_routine(function: object) -> str | None: ...

# Results are `Any` because they are of the kind given: NumPy arrays or a framework's tensors.
class Routines:
    def solve_triangular(
        self,
        a: ArrayLike,
        b: ArrayLike,
        trans: int | str = 0,
        lower: bool = False,
        unit_diagonal: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """Solve `a x = b` for a triangular `a`, like `scipy.linalg.solve_triangular`."""

    def matmul(self, x1: ArrayLike, x2: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
        """The matrix product, like `numpy.matmul`."""

    def cholesky(
        self,
        a: ArrayLike,
        lower: bool = False,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """The Cholesky factor of a positive definite matrix, like `scipy.linalg.cholesky`."""

    def cho_factor(
        self,
        a: ArrayLike,
        lower: bool = False,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> tuple[Any, Any]:
        """The pair `(factor, lower)` for `cho_solve`, like `scipy.linalg.cho_factor`."""

    def cho_solve(
        self,
        c_and_lower: tuple[ArrayLike, Any],
        b: ArrayLike,
        overwrite_b: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """Solve `a x = b` given `cho_factor(a)`, like `scipy.linalg.cho_solve`."""

    def lu_factor(
        self,
        a: ArrayLike,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> tuple[Any, Any]:
        """The pair `(lu, piv)` of a pivoted LU factorisation, like `scipy.linalg.lu_factor`."""

    def lu(
        self,
        a: ArrayLike,
        permute_l: bool = False,
        overwrite_a: bool = False,
        check_finite: bool = True,
        p_indices: bool = False,
        *,
        errors: _Errors = "raise",
    ) -> tuple[Any, ...]:
        """The factors `(P, L, U)` of `a = P @ L @ U`, like `scipy.linalg.lu`."""

    def lu_solve(
        self,
        lu_and_piv: tuple[ArrayLike, ArrayLike],
        b: ArrayLike,
        trans: int = 0,
        overwrite_b: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """Solve `a x = b` given `lu_factor(a)`, like `scipy.linalg.lu_solve`."""

    def solve(
        self,
        a: ArrayLike,
        b: ArrayLike,
        lower: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        assume_a: str | None = None,
        transposed: bool = False,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """Solve `a x = b` for a square `a`, like `scipy.linalg.solve`."""

    def inv(
        self,
        a: ArrayLike,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        assume_a: str | None = None,
        lower: bool = False,
        errors: _Errors = "raise",
    ) -> Any:
        """The inverse of a square matrix, like `scipy.linalg.inv`."""

    def det(
        self,
        a: ArrayLike,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """The determinant, in double precision whatever the input, like `scipy.linalg.det`."""

    def slogdet(self, a: ArrayLike, *, errors: _Errors = "raise") -> Any:
        """The determinant as `(sign, logabsdet)`, like `numpy.linalg.slogdet`."""

    def eigh(
        self,
        a: ArrayLike,
        b: ArrayLike | None = None,
        *,
        lower: bool = True,
        eigvals_only: bool = False,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        type: int = 1,
        check_finite: bool = True,
        subset_by_index: Any = None,
        subset_by_value: Any = None,
        driver: str | None = None,
        errors: _Errors = "raise",
    ) -> Any:
        """Eigenvalues (ascending) and vectors of a Hermitian matrix, like `scipy.linalg.eigh`."""

    def eigvalsh(
        self,
        a: ArrayLike,
        b: ArrayLike | None = None,
        *,
        lower: bool = True,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        type: int = 1,
        check_finite: bool = True,
        subset_by_index: Any = None,
        subset_by_value: Any = None,
        driver: str | None = None,
        errors: _Errors = "raise",
    ) -> Any:
        """The eigenvalues of a Hermitian matrix, ascending, like `scipy.linalg.eigvalsh`."""

    def qr(
        self,
        a: ArrayLike,
        overwrite_a: bool = False,
        lwork: int | None = None,
        mode: str = "full",
        pivoting: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """The factors `(Q, R)` of `a = Q @ R`, with LAPACK's signs, like `scipy.linalg.qr`."""

    def svd(
        self,
        a: ArrayLike,
        full_matrices: bool = True,
        compute_uv: bool = True,
        overwrite_a: bool = False,
        check_finite: bool = True,
        lapack_driver: str = "gesdd",
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """The singular value decomposition `(U, s, Vh)`, like `scipy.linalg.svd`."""

    def svdvals(
        self,
        a: ArrayLike,
        overwrite_a: bool = False,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """The singular values, descending, like `scipy.linalg.svdvals`."""

    def lstsq(
        self,
        a: ArrayLike,
        b: ArrayLike,
        cond: float | None = None,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        lapack_driver: str | None = None,
        *,
        errors: _Errors = "raise",
    ) -> tuple[Any, Any, Any, Any]:
        """`(x, residues, rank, s)` for the least `|a x - b|`, like `scipy.linalg.lstsq`."""

    def pinv(
        self,
        a: ArrayLike,
        *,
        atol: float | None = None,
        rtol: float | None = None,
        return_rank: bool = False,
        check_finite: bool = True,
        errors: _Errors = "raise",
    ) -> Any:
        """The pseudo-inverse, like `scipy.linalg.pinv`."""

    def eig(
        self,
        a: ArrayLike,
        b: ArrayLike | None = None,
        left: bool = False,
        right: bool = True,
        overwrite_a: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = True,
        homogeneous_eigvals: bool = False,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """Eigenvalues, in no set order, and vectors of a square matrix, like `scipy.linalg.eig`."""

    def eigvals(
        self,
        a: ArrayLike,
        b: ArrayLike | None = None,
        overwrite_a: bool = False,
        check_finite: bool = True,
        homogeneous_eigvals: bool = False,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """The eigenvalues of a square matrix, in no set order, like `scipy.linalg.eigvals`."""

    def schur(
        self,
        a: ArrayLike,
        output: str = "real",
        lwork: int | None = None,
        overwrite_a: bool = False,
        sort: Any = None,
        check_finite: bool = True,
        *,
        errors: _Errors = "raise",
    ) -> Any:
        """`(T, Z)` with `a = Z @ T @ Z.conj().T` and a unitary `Z`, like `scipy.linalg.schur`."""

    def expm(self, A: ArrayLike, *, errors: _Errors = "raise") -> Any:  # noqa: N803
        """The exponential of a square matrix, like `scipy.linalg.expm`."""

    def einsum(self, *operands: Any, **kwargs: Any) -> Any:
        """A sum of products over labelled axes, like `numpy.einsum`."""
