// The singular values and vectors of one bidiagonal matrix.
#pragma once

#include "signs.hpp"
#include "support/matrix.hpp"

namespace linwise {

template <class R>
struct BidiagonalProblem {
  double *d, *e;   // The diagonal, which becomes the values, and above it. Near 1 at most.
  Matrix<R> u, v;  // Squares of any layout, whose columns become the vectors.
  Signs signs;
  bool is_turned;  // LAPACK would have its transpose, as it does for a wide matrix.
  double noise;    // Entries that differ by less are tied.
};

// The values are descending. False if an iteration fails, or for a tie.
template <class R>
bool find_bidiagonal_vectors(const BidiagonalProblem<R>& problem, int threads);

// Whether LAPACK reduces a matrix with these longer and shorter sides to a triangle first.
constexpr bool is_reduced_by_qr(Index longer, Index shorter, bool is_complex, Signs signs) {
  if (signs == Signs::kIterate) return longer > shorter && longer >= shorter * 8 / 5;
  return longer > shorter && longer >= (is_complex ? shorter * 17 / 9 : shorter * 11 / 6);
}

}  // namespace linwise
